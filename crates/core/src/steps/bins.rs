//! `bins`: the number of the bin that a value falls in, from 0.

use serde::{Deserialize, Serialize};

use super::fitted::{Map, Maps};
use super::step::{Context, Needs, Step, no_values, require, require_finite};
use crate::error::Result;
use crate::limits;
use crate::stats::{Moments, Quantiles, TargetType, is_rounding_noise};

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bins {
    /// How many bins, before those with equal edges merge.
    count: usize,
    strategy: Strategy,
}

impl Default for Bins {
    fn default() -> Self {
        Self { count: 10, strategy: Strategy::Quantile }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    Quantile,
    Uniform,
}

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Binning {
    /// The edges between bins. A value on an edge belongs to the bin above.
    edges: Vec<f64>,
}

impl Step for Bins {
    type Role = Maps;
    type Stats = (Moments, Option<Quantiles>);
    type State = Binning;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        require(self.count >= 2, "`count` must be at least 2")?;
        limits::BINS.check(self.count).map(|()| Needs::default())
    }

    fn bytes(&self, context: &Context<'_>) -> usize {
        if self.strategy == Strategy::Quantile { Quantiles::bytes(context.rows) } else { 0 }
    }

    fn start(&self, _: &Context<'_>) -> Self::Stats {
        (Moments::default(), (self.strategy == Strategy::Quantile).then(Quantiles::default))
    }

    fn finish(&self, (moments, quantiles): &Self::Stats, _: &Context<'_>) -> Result<Binning> {
        if moments.count == 0 {
            return Err(no_values());
        }
        let (places, count) = ((0..=self.count).map(|at| at as f64), self.count as f64);
        let mut edges = match quantiles {
            Some(quantiles) => quantiles.at(&places.map(|at| at / count).collect::<Vec<_>>()).ok_or_else(no_values)?,
            None => places.map(|at| at * ((moments.max - moments.min) / count) + moments.min).collect(),
        };
        require_finite(edges.iter().all(|edge| edge.is_finite()))?;
        edges.dedup_by(|later, earlier| is_rounding_noise(*later - *earlier, *later));
        // The outer edges go, so that values beyond the training range join the end bins.
        edges.pop();
        Ok(Binning { edges: edges.into_iter().skip(1).collect() })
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
