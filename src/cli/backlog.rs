//! Writes features that come only once all their rows have been read, as those of `fit` and `update` do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;
use fitstore_core::error::Result;
use parking_lot::Mutex;

use super::output;
use super::progress::ProgressMeter;
use crate::files::{FileRows, Metadata, Output, Spool};
use crate::grpc::pb;

/// The rows that have been read, whose features are still to be written.
#[derive(Default)]
pub(super) struct Backlog {
    rows: AtomicUsize,
    kept: Mutex<Spool>,
}

/// Writes their features beside their kept columns.
pub(super) struct BacklogSink {
    output: Output,
    backlog: Arc<Backlog>,
    written: usize,
    progress: ProgressMeter,
}

impl Backlog {
    /// Passes `rows` on, and notes each on the way. After the last, `progress` shows the `next_stage`.
    pub fn record(
        self: Arc<Self>,
        rows: impl Iterator<Item = Result<FileRows>>,
        progress: ProgressMeter,
        next_stage: &'static str,
    ) -> impl Iterator<Item = Result<FileRows>> {
        let note = move |rows: Result<FileRows>| {
            let rows = rows?;
            self.rows.fetch_add(rows.batch.num_rows(), Relaxed);
            rows.kept.iter().try_for_each(|kept| self.kept.lock().push(kept)).map(|()| rows)
        };
        let at_the_end = std::iter::from_fn(move || {
            progress.spin(next_stage);
            None
        });
        rows.map(note).chain(at_the_end)
    }
}

impl BacklogSink {
    pub fn new(output: Output, backlog: Arc<Backlog>, progress: ProgressMeter) -> Self {
        Self { output, backlog, written: 0, progress }
    }

    /// Completes the output, which `version` made.
    pub fn finish(self, version: &pb::Version) -> Result<()> {
        output::finish(self.output, &output::metadata(&version.pipeline, version.version, &version.digest))
    }

    pub fn write(&mut self, features: &RecordBatch) -> Result<()> {
        if self.written == 0 {
            self.progress.start("writing");
        }
        let kept = self.backlog.kept.lock().take(features.num_rows())?;
        self.output.write(kept.as_ref(), features, &Metadata::new())?;
        self.written += features.num_rows();
        self.progress.set(self.written as f64 / self.backlog.rows.load(Relaxed) as f64);
        Ok(())
    }
}
