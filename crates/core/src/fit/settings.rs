//! How a fit may use the machine. None of this changes its result, `partition_rows` aside.

use std::path::PathBuf;

use crate::cancel::Cancel;
use crate::memory::{Job, Pool};

/// The resources of one fit or observation.
#[derive(Debug, Clone)]
pub struct Settings {
    /// Where its memory comes from, and what stops it early.
    pub job: Job,
    /// Where rows go when there is no memory to spare for them.
    pub spill_dir: PathBuf,
    /// Summarises this many rows at a time and merges the parts, as a distributed fit does.
    /// The result then differs by rounding.
    pub partition_rows: Option<usize>,
    /// Runs each stretch of computation once, on the threads of its choice. Waits for memory come
    /// between the stretches, since a thread that waited could hold up the job that it waits for.
    pub runner: fn(&mut (dyn FnMut() + Send)),
}

impl Default for Settings {
    fn default() -> Self {
        Self::alone(4 << 30)
    }
}

impl Settings {
    /// For the work of `job`.
    pub fn new(job: Job) -> Self {
        Self { job, spill_dir: std::env::temp_dir(), partition_rows: None, runner: |work| work() }
    }

    /// For work that shares its `memory` with no other.
    pub fn alone(memory: usize) -> Self {
        Self::new(Pool::new(memory).job(Cancel::default()))
    }

    /// Gives `work` to the runner. It must not wait for memory.
    pub(crate) fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let mut work = Some(work);
        let mut result = None;
        (self.runner)(&mut || result = work.take().map(|work| work()));
        result.expect("a runner runs its work once")
    }
}
