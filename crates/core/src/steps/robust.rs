//! `robust`: (x − median) / the range between two quantiles.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Needs, Step, no_values, require_finite, require_quantiles};
use crate::error::Result;
use crate::frame::map_each;
use crate::stats::{Quantiles, TargetType, is_rounding_noise};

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

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct RobustScaling {
    median: f64,
    /// One where the quantiles are equal.
    scale: f64,
}

impl Step for Robust {
    type Role = Maps;
    type Stats = Quantiles;
    type State = RobustScaling;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        require_quantiles(self.quantiles).map(|()| Needs::default())
    }

    fn bytes(&self, context: &Context<'_>) -> usize {
        Quantiles::bytes(context.rows)
    }

    fn start(&self, _: &Context<'_>) -> Quantiles {
        Quantiles::default()
    }

    fn finish(&self, quantiles: &Quantiles, _: &Context<'_>) -> Result<RobustScaling> {
        let found = quantiles.at(&[self.quantiles[0], 0.5, self.quantiles[1]]).ok_or_else(no_values)?;
        let (median, range) = (found[1], found[2] - found[0]);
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
