//! `minmax`: (x − min) / (max − min), mapped to a range.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Needs, Step, no_values, require, require_finite};
use crate::error::Result;
use crate::frame::map_each;
use crate::stats::{Moments, TargetType};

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

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rescaling {
    min: f64,
    /// max − min, or 1 for a constant column.
    scale: f64,
    range: [f64; 2],
    clip: bool,
}

impl Step for MinMax {
    type Role = Maps;
    type Stats = Moments;
    type State = Rescaling;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        let [low, high] = self.range;
        require(low < high && (high - low).is_finite(), "`range` must be two rising numbers")?;
        Ok(Needs::default())
    }

    fn start(&self, _: &Context<'_>) -> Moments {
        Moments::default()
    }

    fn finish(&self, moments: &Moments, _: &Context<'_>) -> Result<Rescaling> {
        if moments.count == 0 {
            return Err(no_values());
        }
        let scale = if moments.is_constant() { 1.0 } else { moments.max - moments.min };
        require_finite(scale.is_finite())?;
        Ok(Rescaling { min: moments.min, scale, range: self.range, clip: self.clip })
    }

    fn is_sound(state: &Rescaling) -> bool {
        state.range[0] < state.range[1]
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
