//! `impute`: fills missing numbers.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Needs, Step, no_values, require, require_finite};
use crate::error::Result;
use crate::frame::map_each;
use crate::stats::{Moments, Quantiles, Summary, TargetType};

/// The options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Impute {
    strategy: Strategy,
    /// The fill for `strategy = "constant"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    #[default]
    Mean,
    Median,
    Constant,
}

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Filling {
    fill: f64,
}

impl Step for Impute {
    type Role = Maps;
    type Stats = (Option<Moments>, Option<Quantiles>);
    type State = Filling;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        let paired = (self.strategy == Strategy::Constant) == self.value.is_some();
        require(paired, "`strategy = \"constant\"` and `value` go together; give both or neither")?;
        Ok(Needs::default())
    }

    fn bytes(&self, context: &Context<'_>) -> usize {
        if self.strategy == Strategy::Median { Quantiles::bytes(context.rows) } else { 0 }
    }

    fn start(&self, _: &Context<'_>) -> Self::Stats {
        (
            (self.strategy == Strategy::Mean).then(Moments::default),
            (self.strategy == Strategy::Median).then(Quantiles::default),
        )
    }

    fn finish(&self, stats: &Self::Stats, _: &Context<'_>) -> Result<Filling> {
        let fill = match stats {
            (Some(moments), _) => (moments.count > 0).then_some(moments.mean),
            (_, Some(quantiles)) => quantiles.at(&[0.5]).map(|median| median[0]),
            (None, None) => self.value,
        };
        let fill = fill.ok_or_else(no_values)?;
        require_finite(fill.is_finite())?;
        Ok(Filling { fill })
    }
}

impl Map for Filling {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        map_each(values, |x| if x.is_nan() { self.fill } else { x });
        Ok(())
    }

    fn moments(&self, mut input: Moments, rows: u64) -> Option<Moments> {
        input.merge(Moments::repeated(self.fill, rows - input.count));
        Some(input)
    }
}
