//! `lasso`: drops the features whose coefficient is zero at the minimum of RSS/(2n) + alpha·Σ|β|.

mod cholesky;
mod problem;
mod search;
mod selection;
mod solver;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use selection::{PathPoint, Selection};

use super::fitted::Selects;
use super::step::{Context, Needs, Step, require};
use crate::error::Result;
use crate::stats::{FoldComoments, Layout, TargetType};

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lasso {
    alpha: Alpha,
    /// Whether the penalty applies to unit-variance features, so that units cannot decide.
    standardize: bool,
    /// Only alphas that keep at most this many features are chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_features: Option<usize>,
}

impl Default for Lasso {
    fn default() -> Self {
        Self { alpha: Alpha::CrossValidated, standardize: true, max_features: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
enum Alpha {
    CrossValidated,
    Fixed(f64),
}

impl TryFrom<Value> for Alpha {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_str(), value.as_f64()) {
            (Some("cv"), _) => Ok(Self::CrossValidated),
            (_, Some(alpha)) if alpha > 0.0 => Ok(Self::Fixed(alpha)),
            _ => Err("expected \"cv\" or a number above 0"),
        }
    }
}

impl From<Alpha> for Value {
    fn from(alpha: Alpha) -> Self {
        match alpha {
            Alpha::CrossValidated => "cv".into(),
            Alpha::Fixed(alpha) => alpha.into(),
        }
    }
}

impl Lasso {
    fn folds(&self, context: &Context<'_>) -> usize {
        if self.alpha == Alpha::CrossValidated || context.out_of_fold { context.folds } else { 1 }
    }

    /// Whichever layout is smaller. One alpha usually needs few of the cross products, so it
    /// keeps the rows of many features while they are small enough.
    fn layout(&self, context: &Context<'_>) -> Layout {
        let (rows, width) = (context.rows, context.names.len());
        let on_demand = self.alpha != Alpha::CrossValidated && width > 256 && rows * width <= 1 << 25;
        if !context.is_distributed && (on_demand || rows < self.folds(context) * width) {
            Layout::Rows
        } else {
            Layout::Products
        }
    }
}

impl Step for Lasso {
    type Role = Selects;
    type Stats = FoldComoments;
    type State = Selection;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        require(self.max_features != Some(0), "`max_features` must be at least 1")?;
        Ok(Needs { labels: true, folds: self.alpha == Alpha::CrossValidated, ..Needs::default() })
    }

    fn bytes(&self, context: &Context<'_>) -> usize {
        let width = context.names.len() + context.outcome().width();
        let held = match self.layout(context) {
            Layout::Products => self.folds(context) * width,
            Layout::Rows => context.rows,
        };
        (held + 2 * width.min(context.rows)) * width * size_of::<f64>()
    }

    fn start(&self, context: &Context<'_>) -> FoldComoments {
        FoldComoments::new(context.names, context.outcome(), self.folds(context), self.layout(context))
    }

    fn finish(&self, comoments: &FoldComoments, context: &Context<'_>) -> Result<Selection> {
        search::select(self, &comoments.folds(), context)
    }

    fn is_sound(state: &Selection) -> bool {
        state
            .path
            .iter()
            .flat_map(|point| point.coefficients.iter().flatten())
            .all(|&(feature, _)| feature < state.scales.len())
    }
}
