//! A finished fit that still has its training rows.

use std::sync::Arc;

use super::fit::Fit;
use super::plan::Plan;
use super::table::Table;
use crate::error::Result;
use crate::frame::Features;

/// The result of a [`Fitter`](super::Fitter).
pub struct Trained {
    plan: Arc<Plan>,
    table: Table,
}

impl Trained {
    pub(super) fn new(fit: Fit, table: Table) -> Result<Self> {
        Ok(Self { plan: Arc::new(Plan::new(fit)?), table })
    }

    /// The fit, ready to serve.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The training rows' features, in order, in batches of at most `cells` values. Target
    /// encodings follow their scheme, so these are what a model should be trained on.
    pub fn features(&self, cells: usize) -> impl Iterator<Item = Result<Features>> + Send {
        let (names, rows) = (self.plan.names(), self.table.rows);
        let size = 1 << (cells / names.count()).max(1).ilog2();
        (0..rows).step_by(size).map(move |first| {
            let values = self.plan.fit().evaluator(&self.table).features(first..rows.min(first + size))?;
            Ok(Features::new(names.clone(), values))
        })
    }
}
