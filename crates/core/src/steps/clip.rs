//! `clip`: limits numbers to a learned or given range.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Needs, Step, no_values, require, require_finite, require_quantiles};
use crate::error::Result;
use crate::frame::map_each;
use crate::stats::{Quantiles, TargetType};

/// The options: one of the two, and by default the quantiles 0.01 and 0.99.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written")]
pub struct Clip {
    #[serde(skip_serializing_if = "Option::is_none")]
    quantiles: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<[f64; 2]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    quantiles: Option<[f64; 2]>,
    range: Option<[f64; 2]>,
}

impl From<Written> for Clip {
    fn from(Written { quantiles, range }: Written) -> Self {
        Self { quantiles: quantiles.or(range.is_none().then_some([0.01, 0.99])), range }
    }
}

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bounds {
    low: f64,
    high: f64,
}

impl Step for Clip {
    type Role = Maps;
    type Stats = Option<Quantiles>;
    type State = Bounds;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        require(self.quantiles.is_none() || self.range.is_none(), "give `quantiles` or `range`, not both")?;
        require(self.range.is_none_or(|[low, high]| low <= high), "`range` must be two rising numbers")?;
        self.quantiles.map_or(Ok(()), require_quantiles).map(|()| Needs::default())
    }

    fn bytes(&self, context: &Context<'_>) -> usize {
        self.quantiles.map_or(0, |_| Quantiles::bytes(context.rows))
    }

    fn start(&self, _: &Context<'_>) -> Self::Stats {
        self.quantiles.map(|_| Quantiles::default())
    }

    fn finish(&self, stats: &Self::Stats, _: &Context<'_>) -> Result<Bounds> {
        let learned = || stats.as_ref()?.at(&self.quantiles?)?.try_into().ok();
        let [low, high] = self.range.or_else(learned).ok_or_else(no_values)?;
        require_finite(low.is_finite() && high.is_finite())?;
        Ok(Bounds { low, high })
    }

    fn is_sound(state: &Bounds) -> bool {
        state.low <= state.high
    }
}

impl Map for Bounds {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        map_each(values, |x| x.clamp(self.low, self.high));
        Ok(())
    }
}
