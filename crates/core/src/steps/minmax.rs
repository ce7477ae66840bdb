//! `minmax`: (x − min) / (max − min), mapped to a range.

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::refusals::{no_values, require, require_finite};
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
pub struct MinMax {
    /// Where the training minimum and maximum go.
    range: [f64; 2],
    /// Whether values beyond the training range are held inside `range`.
    clip: bool,
}

impl Default for MinMax {
    fn default() -> Self {
        Self { range: [0.0, 1.0], clip: false }
    }
}

/// The state.
#[derive(Debug, Serialize)]
pub struct Rescaling {
    min: f64,
    /// max − min, or 1 for a constant column.
    scale: f64,
    range: [f64; 2],
    clip: bool,
}

register!(MinMax);

impl Step for MinMax {
    const NAME: &'static str = "minmax";

    type Summary = Moments;
    type State = Rescaling;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let [low, high] = self.range;
        require(low < high && (high - low).is_finite(), "`range` must be two rising numbers")?;
        Ok(scope.maps())
    }

    fn start(&self, _: &NodeContext<'_>) -> Moments {
        Moments::default()
    }

    fn finish(&self, moments: &Moments, _: &NodeContext<'_>) -> Result<Rescaling> {
        if moments.count == 0 {
            return Err(no_values());
        }
        let scale = if moments.is_constant() { 1.0 } else { moments.max - moments.min };
        require_finite(scale.is_finite())?;
        Ok(Rescaling { min: moments.min, scale, range: self.range, clip: self.clip })
    }
}

impl Map for Rescaling {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        let [low, high] = self.range;
        map_each(values, |x| (x - self.min) / self.scale * (high - low) + low);
        if self.clip {
            map_each(values, |x| x.clamp(low, high));
        }
        Ok(())
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RescalingMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) min: f64,
    #[prost(double, required, tag = 2)]
    pub(crate) scale: f64,
    #[prost(double, required, tag = 3)]
    pub(crate) low: f64,
    #[prost(double, required, tag = 4)]
    pub(crate) high: f64,
    #[prost(bool, tag = 5)]
    pub(crate) clip: bool,
}

impl Stored for Rescaling {
    type Message = RescalingMessage;

    fn to_message(&self) -> RescalingMessage {
        let Self { min, scale, range: [low, high], clip } = *self;
        RescalingMessage { min, scale, low, high, clip }
    }

    fn from_message(RescalingMessage { min, scale, low, high, clip }: RescalingMessage) -> Option<Self> {
        (low < high).then_some(Self { min, scale, range: [low, high], clip })
    }
}
