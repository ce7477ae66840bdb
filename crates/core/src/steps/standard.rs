//! `standard`: (x − mean) / population standard deviation.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Step, no_values, require_finite};
use crate::error::Result;
use crate::frame::map_each;
use crate::stats::Moments;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Standard {
    /// Whether to subtract the mean.
    center: bool,
    /// Whether to divide by the standard deviation.
    scale: bool,
}

impl Default for Standard {
    fn default() -> Self {
        Self { center: true, scale: true }
    }
}

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standardisation {
    /// Zero without `center`.
    mean: f64,
    /// One without `scale`, or for a constant column.
    scale: f64,
}

impl Step for Standard {
    type Role = Maps;
    type Stats = Moments;
    type State = Standardisation;

    fn start(&self, _: &Context<'_>) -> Moments {
        Moments::default()
    }

    fn finish(&self, moments: &Moments, _: &Context<'_>) -> Result<Standardisation> {
        if moments.count == 0 {
            return Err(no_values());
        }
        require_finite((moments.max - moments.min).is_finite())?;
        let varies = !moments.is_constant() && moments.deviation > 0.0;
        Ok(Standardisation {
            mean: if self.center { moments.mean } else { 0.0 },
            scale: if self.scale && varies { moments.deviation } else { 1.0 },
        })
    }
}

impl Map for Standardisation {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        map_each(values, |x| (x - self.mean) / self.scale);
        Ok(())
    }
}
