//! `impute`: fills missing numbers.

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::refusals::{no_values, require, require_finite};
use super::step::Step;
use super::wiring::{Scope, Wiring};
use crate::error::Result;
use crate::frame::map_each;
use crate::register;
use crate::stats::{Moments, Quantiles};
use crate::stored::Stored;

/// The options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Impute {
    strategy: FillRule,
    /// The fill for `strategy = "constant"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FillRule {
    #[default]
    Mean,
    Median,
    Constant,
}

/// The state.
#[derive(Debug, Serialize)]
pub struct Filling {
    fill: f64,
}

register!(Impute);

impl Step for Impute {
    const NAME: &'static str = "impute";

    type Summary = (Option<Moments>, Option<Quantiles>);
    type State = Filling;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let paired = (self.strategy == FillRule::Constant) == self.value.is_some();
        require(paired, "`strategy = \"constant\"` and `value` go together; give both or neither")?;
        Ok(scope.maps())
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        if self.strategy == FillRule::Median { Quantiles::bytes(context.rows) } else { 0 }
    }

    fn start(&self, _: &NodeContext<'_>) -> Self::Summary {
        (
            (self.strategy == FillRule::Mean).then(Moments::default),
            (self.strategy == FillRule::Median).then(Quantiles::default),
        )
    }

    fn finish(&self, summary: &Self::Summary, _: &NodeContext<'_>) -> Result<Filling> {
        let fill = match summary {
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

    fn moments_after(&self, mut moments: Moments, rows: u64) -> Option<Moments> {
        moments.absorb(Moments::repeated(self.fill, rows - moments.count));
        Some(moments)
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FillingMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) fill: f64,
}

impl Stored for Filling {
    type Message = FillingMessage;

    fn to_message(&self) -> FillingMessage {
        FillingMessage { fill: self.fill }
    }

    fn from_message(FillingMessage { fill }: FillingMessage) -> Option<Self> {
        Some(Self { fill })
    }
}
