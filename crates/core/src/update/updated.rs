//! What an update gives: the child, and its rows' features.

use arrow_array::RecordBatch;

use crate::artifact::Artifact;
use crate::error::Result;
use crate::frame::Features;
use crate::memory::Lease;
use crate::transform::{Plan, cut};

/// The result of an update.
pub struct Updated {
    /// The child, or the parent if nothing changed.
    pub artifact: Artifact,
    /// The rows, and a plan that has every period that they need.
    pub(super) backtest: Option<(Plan, Vec<RecordBatch>)>,
    pub(super) _lease: Lease,
}

impl Updated {
    /// Each row's features as of its own period, in order, in batches of at most `cells` values. There are
    /// none unless the updater was asked for them.
    pub fn features(&self, cells: usize) -> impl Iterator<Item = Result<Features>> + Send {
        let parts = self.backtest.iter().flat_map(move |(plan, batches)| {
            let most = (cells / plan.names().count()).max(1);
            batches.iter().flat_map(move |batch| {
                cut(0..batch.num_rows(), most).map(move |rows| (plan, batch.slice(rows.start, rows.len())))
            })
        });
        parts.scan(0, |earlier, (plan, batch)| {
            let features =
                plan.transform(&batch).map(|served| served.features).map_err(|error| error.after_rows(*earlier));
            *earlier += batch.num_rows();
            Some(features)
        })
    }
}
