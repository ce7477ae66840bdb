//! The split `traffic`: what each version has been asked to transform, in hourly windows.
//!
//! A request only queues what it has already read. Counting happens behind it, into tables whose
//! size the version fixes, so callers cannot make memory grow.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender};
use fitstore_core::error::{Result, unless_damaged};
use fitstore_core::memory::{Job, Leased};
use fitstore_core::stats::Distribution;
use fitstore_core::transform::{Inputs, Plan};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::stored::read_distribution;
use crate::keys;
use crate::store::Edit;
use crate::versions::{Version, VersionRecord, Versions};

/// Once this many bytes are queued, a request counts them itself, so that none is ever dropped.
const QUEUE_BYTES: usize = 32 << 20;

/// Shorter batches are joined until they have this many rows.
const GATHERED_ROWS: usize = 128;

/// What a window is of: a pipeline, a family's number and an hour.
type WindowKey = (String, u64, i64);

struct Queued {
    version: Arc<Version>,
    plan: Arc<Plan>,
    hour: i64,
    inputs: Inputs,
}

impl Queued {
    fn takes(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.version, &other.version) && self.hour == other.hour && self.inputs.rows() < GATHERED_ROWS
    }
}

/// The traffic of one store.
pub struct Traffic {
    pub(crate) versions: Arc<Versions>,
    queue: (Sender<Queued>, Receiver<Queued>),
    queued_bytes: AtomicUsize,
    /// The latest short batches, joined. One row is far too little to hand to another thread.
    gathering: Mutex<Option<Queued>>,
    /// Counted, but not yet saved.
    unsaved: Mutex<HashMap<WindowKey, Distribution>>,
    /// Held for a whole save, which adds to what is stored.
    saving: Mutex<()>,
}

impl Traffic {
    pub(crate) fn new(versions: Arc<Versions>) -> Self {
        Self {
            versions,
            queue: crossbeam_channel::unbounded(),
            queued_bytes: 0.into(),
            gathering: Mutex::default(),
            unsaved: Mutex::default(),
            saving: Mutex::default(),
        }
    }

    /// Queues an answered batch. No thread waits on the queue, so this wakes none.
    pub(crate) fn offer(&self, version: Arc<Version>, plan: Arc<Plan>, time: Timestamp, inputs: Inputs) {
        let mut full = Some(Queued { version, plan, hour: hour(time), inputs });
        if let Some(mut gathering) = self.gathering.try_lock()
            && let Some(short) = full.take_if(|batch| batch.inputs.rows() < GATHERED_ROWS)
        {
            match &mut *gathering {
                Some(open) if open.takes(&short) => open.inputs.append(short.inputs),
                other => full = other.replace(short),
            }
        }
        let Some(full) = full else { return };
        let queued = full.inputs.bytes() + self.queued_bytes.fetch_add(full.inputs.bytes(), Relaxed);
        self.queue.0.send(full).expect("the queue holds its own receiver");
        if queued > QUEUE_BYTES {
            self.count();
        }
    }

    /// Counts what is queued, and returns how many windows are unsaved.
    pub fn count(&self) -> usize {
        let mut unsaved = self.unsaved.lock();
        let gathered = self.gathering.lock().take();
        let queued = self.queue.1.try_iter().take(self.queue.1.len());
        let queued = queued.inspect(|batch| _ = self.queued_bytes.fetch_sub(batch.inputs.bytes(), Relaxed));
        for Queued { version, plan, hour, inputs } in queued.chain(gathered) {
            let window = (version.record.pipeline.clone(), version.record.family(), hour);
            unsaved.entry(window).or_insert_with(|| plan.fit().training().blank()).add(&inputs);
        }
        unsaved.len()
    }

    /// Adds the unsaved traffic to the stored windows. What cannot be saved stays in memory.
    ///
    /// This takes the writer's lock, so that it cannot cross a deletion.
    pub fn save(&self) -> Result<()> {
        let _saving = self.saving.lock();
        self.count();
        let windows = std::mem::take(&mut *self.unsaved.lock());
        let saved = self.add_to_stored(&windows);
        if saved.is_err() {
            let mut unsaved = self.unsaved.lock();
            for (window, distribution) in windows {
                unsaved.entry(window).or_insert_with(|| distribution.blank()).absorb(&distribution)?;
            }
        }
        saved
    }

    /// A version's saved traffic in the hour of `since` and later, or `None` if there was none.
    /// This waits for no job, so that metrics go on during a large fit.
    pub fn saved(&self, record: &VersionRecord, since: Option<Timestamp>) -> Result<Option<Distribution>> {
        let _room = self.versions.pool.urgent(traffic_bytes(record))?;
        self.add_up_windows(record, since)
    }

    /// As [`Self::saved`], with the latest traffic too, for a job to hold.
    pub(super) fn for_job(
        &self,
        job: &Job,
        record: &VersionRecord,
        since: Option<Timestamp>,
    ) -> Result<Option<Leased<Distribution>>> {
        self.save()?;
        let mut lease = job.estimate(traffic_bytes(record))?;
        let Some(total) = self.add_up_windows(record, since)? else { return Ok(None) };
        lease.resize(total.bytes(), 0)?;
        Ok(Some(lease.of(total)))
    }

    fn add_up_windows(&self, record: &VersionRecord, since: Option<Timestamp>) -> Result<Option<Distribution>> {
        let mut total: Option<Distribution> = None;
        let windows = self.versions.catalog().keys(&keys::traffic(&record.pipeline, record.family()))?;
        for key in windows.iter().filter(|key| since.is_none_or(|since| keys::hour_of(key) >= hour(since))) {
            if let Some(window) = read_distribution(self.versions.catalog(), key)? {
                total.get_or_insert_with(|| window.blank()).absorb(&window)?;
            }
        }
        Ok(total)
    }

    /// Removes the windows that ended before `time`, but none from the hour `keep_from` on.
    pub(crate) fn forget_before(&self, time: Timestamp, keep_from: i64) -> Result<()> {
        let first_kept = hour(time).min(keep_from);
        let old =
            self.versions.catalog().keys(keys::TRAFFIC)?.into_iter().filter(|key| keys::hour_of(key) < first_kept);
        let removals: Vec<_> = old.map(Edit::Remove).collect();
        if !removals.is_empty() {
            self.versions.catalog().commit_urgently(&removals)?;
            tracing::info!("`--retain-for` removed {} traffic windows from before {time:.0}", removals.len());
        }
        Ok(())
    }

    fn add_to_stored(&self, windows: &HashMap<WindowKey, Distribution>) -> Result<()> {
        let Some(largest) = windows.values().map(Distribution::bytes).max() else { return Ok(()) };
        let _writing = self.versions.writing();
        let _room = self.versions.pool.urgent(2 * largest)?;
        let run = self.versions.store.journal.run().map(|run| run.id);
        let mut values = Vec::new();
        for ((pipeline, number, hour), counted) in windows {
            if self.versions.pipeline(pipeline)?.latest_of(*number).is_some() {
                let key = keys::traffic_window(pipeline, *number, run, *hour);
                let mut total = unless_damaged(read_distribution(self.versions.catalog(), &key))?
                    .flatten()
                    .unwrap_or_else(|| counted.blank());
                total.absorb(counted)?;
                values.push((key, total.to_bytes()));
            }
        }
        self.versions
            .catalog()
            .commit(&values.iter().map(|(key, bytes)| Edit::Put(key.clone(), bytes)).collect::<Vec<_>>())
    }
}

/// About the memory that adding up a version's windows takes: a total and one window, each of
/// which is smaller than the stored fit.
pub(super) fn traffic_bytes(record: &VersionRecord) -> usize {
    2 * record.fit_bytes()
}

pub(crate) fn hour(time: Timestamp) -> i64 {
    time.as_second().div_euclid(3600)
}
