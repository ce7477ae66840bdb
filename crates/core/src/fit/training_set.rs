//! A fit that still has its training rows.

use std::sync::Arc;

use super::table::Table;
use crate::error::Result;
use crate::frame::Features;
use crate::transform::{Fit, Plan, Schedule, cut};

/// The result of a [`Fitter`](super::Fitter): the training rows, and the fit that they gave.
pub struct TrainingSet {
    plan: Arc<Plan>,
    table: Table,
    schedule: Schedule,
}

impl TrainingSet {
    pub(super) fn new(fit: Fit, table: Table) -> Result<Self> {
        Ok(Self { plan: Arc::new(Plan::new(fit)?), table, schedule: Schedule::default() })
    }

    /// The fit, ready to serve.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The training rows' features, in order, in batches of at most `cells` values. Target
    /// encodings follow their scheme, so these are what a model should be trained on.
    pub fn features(&self, cells: usize) -> impl Iterator<Item = Result<Features>> + Send {
        let names = self.plan.names();
        let size = 1 << (cells / names.count()).max(1).ilog2();
        cut(0..self.table.rows, size).map(move |rows| {
            let values = self.schedule.compute(self.plan.fit().evaluator(&self.table), rows)?;
            Ok(Features::new(names.clone(), values))
        })
    }
}
