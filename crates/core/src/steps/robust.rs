//! `robust`: (x − median) / the range between two quantiles.

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::refusals::{no_values, require_finite, require_quantiles};
use super::step::Step;
use super::wiring::{Scope, Wiring};
use crate::error::Result;
use crate::frame::map_each;
use crate::register;
use crate::stats::{Quantiles, is_rounding_noise};
use crate::stored::Stored;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Robust {
    /// The shares whose quantiles give the scale.
    quantiles: [f64; 2],
}

impl Default for Robust {
    fn default() -> Self {
        Self { quantiles: [0.25, 0.75] }
    }
}

/// The state.
#[derive(Debug, Serialize)]
pub struct RobustScaling {
    median: f64,
    /// One where the quantiles are equal.
    scale: f64,
}

register!(Robust);

impl Step for Robust {
    const NAME: &'static str = "robust";

    type Summary = Quantiles;
    type State = RobustScaling;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require_quantiles(self.quantiles).map(|()| scope.maps())
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        Quantiles::bytes(context.rows)
    }

    fn start(&self, _: &NodeContext<'_>) -> Quantiles {
        Quantiles::default()
    }

    fn finish(&self, quantiles: &Quantiles, _: &NodeContext<'_>) -> Result<RobustScaling> {
        let found = quantiles.at(&[self.quantiles[0], 0.5, self.quantiles[1]]).ok_or_else(no_values)?;
        let median = found[1];
        let range = found[2] - found[0];
        require_finite(median.is_finite() && range.is_finite())?;
        Ok(RobustScaling { median, scale: if is_rounding_noise(range, found[2]) { 1.0 } else { range } })
    }
}

impl Map for RobustScaling {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        map_each(values, |x| (x - self.median) / self.scale);
        Ok(())
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RobustScalingMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) median: f64,
    #[prost(double, required, tag = 2)]
    pub(crate) scale: f64,
}

impl Stored for RobustScaling {
    type Message = RobustScalingMessage;

    fn to_message(&self) -> RobustScalingMessage {
        RobustScalingMessage { median: self.median, scale: self.scale }
    }

    fn from_message(RobustScalingMessage { median, scale }: RobustScalingMessage) -> Option<Self> {
        Some(Self { median, scale })
    }
}
