//! `bins`: the number of the bin that a value falls in, from 0.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::context::NodeContext;
use super::map::Map;
use super::refusals::{no_values, require, require_finite};
use super::step::Step;
use super::wiring::{Scope, Signature, Wiring};
use crate::error::Result;
use crate::limits;
use crate::register;
use crate::stats::{Moments, Quantiles, is_rounding_noise};
use crate::stored::{Stored, pack_floats, unpack_floats};

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bins {
    /// How many bins, before those with equal edges merge.
    count: usize,
    strategy: Spacing,
}

impl Default for Bins {
    fn default() -> Self {
        Self { count: 10, strategy: Spacing::Quantile }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Spacing {
    Quantile,
    Uniform,
}

/// The state.
#[derive(Debug, Serialize)]
pub struct Binning {
    /// The edges between bins. A value on an edge belongs to the bin above.
    edges: Vec<f64>,
}

register!(Bins);

impl Step for Bins {
    const NAME: &'static str = "bins";

    type Summary = (Moments, Option<Quantiles>);
    type State = Binning;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(self.count >= 2, "`count` must be at least 2")?;
        limits::BINS.check(self.count)?;
        Ok(Wiring::of(scope.maps().signatures.into_iter().map(|each| Signature { groups: true, ..each })))
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        if self.strategy == Spacing::Quantile { Quantiles::bytes(context.rows) } else { 0 }
    }

    fn start(&self, _: &NodeContext<'_>) -> Self::Summary {
        (Moments::default(), (self.strategy == Spacing::Quantile).then(Quantiles::default))
    }

    fn finish(&self, (moments, quantiles): &Self::Summary, _: &NodeContext<'_>) -> Result<Binning> {
        if moments.count == 0 {
            return Err(no_values());
        }
        let places = (0..=self.count).map(|at| at as f64);
        let count = self.count as f64;
        let mut edges = match quantiles {
            Some(quantiles) => quantiles.at(&places.map(|at| at / count).collect::<Vec<_>>()).ok_or_else(no_values)?,
            None => places.map(|at| at * ((moments.max - moments.min) / count) + moments.min).collect(),
        };
        require_finite(edges.iter().all(|edge| edge.is_finite()))?;
        edges.dedup_by(|later, earlier| is_rounding_noise(*later - *earlier, *later));
        // The outer edges go, so that values beyond the training range join the end bins.
        edges.pop();
        let mut edges: Vec<f64> = edges.into_iter().skip(1).collect();
        if edges.is_empty() && !moments.is_constant() {
            edges.push(beside_the_commonest(moments, quantiles.as_ref()));
        }
        Ok(Binning { edges })
    }
}

/// An edge for a column whose quantiles all fall on its least and greatest values, as a flag's do. It lies
/// halfway from the median to the next value.
fn beside_the_commonest(moments: &Moments, quantiles: Option<&Quantiles>) -> f64 {
    let median = quantiles.and_then(|quantiles| quantiles.at(&[0.5])).map_or(moments.min, |found| found[0]);
    let [below, above] = quantiles.map_or([None; 2], |quantiles| quantiles.neighbours(median));
    match moments.max - median < median - moments.min {
        true => median.midpoint(below.unwrap_or(moments.min)),
        false => median.midpoint(above.unwrap_or(moments.max)),
    }
}

impl Map for Binning {
    fn apply(&self, values: &mut [f64]) -> Result<()> {
        for x in values.iter_mut().filter(|x| !x.is_nan()) {
            *x = self.edges.partition_point(|edge| edge <= x) as f64;
        }
        Ok(())
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct BinningMessage {
    /// Packed floats.
    #[prost(bytes = "bytes", tag = 1)]
    pub(crate) edges: Bytes,
}

impl Stored for Binning {
    type Message = BinningMessage;

    fn to_message(&self) -> BinningMessage {
        BinningMessage { edges: pack_floats(&self.edges) }
    }

    fn from_message(message: BinningMessage) -> Option<Self> {
        Some(Self { edges: unpack_floats(&message.edges)? })
    }
}
