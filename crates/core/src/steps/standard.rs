//! `standard`: (x − mean) / population standard deviation.

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::refusals::{no_values, require_finite};
use super::step::Step;
use super::wiring::{Scope, Wiring};
use crate::error::Result;
use crate::frame::map_each;
use crate::register;
use crate::stats::Moments;
use crate::stored::Stored;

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

/// The state.
#[derive(Debug, Serialize)]
pub struct Standardisation {
    /// Zero without `center`.
    mean: f64,
    /// One without `scale`, or for a constant column.
    scale: f64,
}

register!(Standard);

impl Step for Standard {
    const NAME: &'static str = "standard";

    type Summary = Moments;
    type State = Standardisation;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        Ok(scope.maps())
    }

    fn start(&self, _: &NodeContext<'_>) -> Moments {
        Moments::default()
    }

    fn finish(&self, moments: &Moments, _: &NodeContext<'_>) -> Result<Standardisation> {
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

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct StandardisationMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) mean: f64,
    #[prost(double, required, tag = 2)]
    pub(crate) scale: f64,
}

impl Stored for Standardisation {
    type Message = StandardisationMessage;

    fn to_message(&self) -> StandardisationMessage {
        StandardisationMessage { mean: self.mean, scale: self.scale }
    }

    fn from_message(StandardisationMessage { mean, scale }: StandardisationMessage) -> Option<Self> {
        Some(Self { mean, scale })
    }
}
