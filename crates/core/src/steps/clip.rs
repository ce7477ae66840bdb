//! `clip`: limits numbers to a learned or given range.

use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::refusals::{no_values, require, require_finite, require_quantiles};
use super::step::Step;
use super::wiring::{Scope, Wiring};
use crate::error::Result;
use crate::frame::map_each;
use crate::register;
use crate::stats::{Moments, Quantiles, is_rounding_noise};
use crate::stored::Stored;

/// The options: one of the two, and by default the quantiles 0.01 and 0.99.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenClip")]
pub struct Clip {
    #[serde(skip_serializing_if = "Option::is_none")]
    quantiles: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range: Option<[f64; 2]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenClip {
    quantiles: Option<[f64; 2]>,
    range: Option<[f64; 2]>,
}

impl From<WrittenClip> for Clip {
    fn from(WrittenClip { quantiles, range }: WrittenClip) -> Self {
        Self { quantiles: quantiles.or(range.is_none().then_some([0.01, 0.99])), range }
    }
}

/// The state.
#[derive(Debug, Serialize)]
pub struct Bounds {
    low: f64,
    high: f64,
    #[serde(skip)]
    flattens: bool,
}

register!(Clip);

impl Step for Clip {
    const NAME: &'static str = "clip";

    type Summary = (Moments, Option<Quantiles>);
    type State = Bounds;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(self.quantiles.is_none() || self.range.is_none(), "give `quantiles` or `range`, not both")?;
        require(self.range.is_none_or(|[low, high]| low <= high), "`range` must be two rising numbers")?;
        self.quantiles.map_or(Ok(()), require_quantiles).map(|()| scope.maps())
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        self.quantiles.map_or(0, |_| Quantiles::bytes(context.rows))
    }

    fn start(&self, _: &NodeContext<'_>) -> Self::Summary {
        (Moments::default(), self.quantiles.map(|_| Quantiles::default()))
    }

    fn finish(&self, (moments, quantiles): &Self::Summary, _: &NodeContext<'_>) -> Result<Bounds> {
        let learned = || quantiles.as_ref()?.at(&self.quantiles?)?.try_into().ok();
        let [low, high]: [f64; 2] = self.range.or_else(learned).ok_or_else(no_values)?;
        require_finite(low.is_finite() && high.is_finite())?;
        let least = moments.min.clamp(low, high);
        let flattens = !moments.is_constant() && is_rounding_noise(moments.max.clamp(low, high) - least, least);
        let Some(quantiles) = quantiles.as_ref().filter(|_| flattens) else {
            return Ok(Bounds { low, high, flattens });
        };
        // Both quantiles fall on one common value, so the limits move out to its neighbours.
        let [below, above] = quantiles.neighbours(low);
        Ok(Bounds { low: below.unwrap_or(moments.min), high: above.unwrap_or(moments.max), flattens: false })
    }
}

impl Map for Bounds {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        map_each(values, |x| x.clamp(self.low, self.high));
        Ok(())
    }

    fn flattens(&self) -> bool {
        self.flattens
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct BoundsMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) low: f64,
    #[prost(double, required, tag = 2)]
    pub(crate) high: f64,
    #[prost(bool, tag = 3)]
    pub(crate) flattens: bool,
}

impl Stored for Bounds {
    type Message = BoundsMessage;

    fn to_message(&self) -> BoundsMessage {
        BoundsMessage { low: self.low, high: self.high, flattens: self.flattens }
    }

    fn from_message(BoundsMessage { low, high, flattens }: BoundsMessage) -> Option<Self> {
        (low <= high).then_some(Self { low, high, flattens })
    }
}
