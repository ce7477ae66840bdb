//! One version: what is recorded about it, and its compiled plan while that is in memory.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwapOption;
use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::digest::Digest;
use fitstore_core::error::{Reason, Result};
use fitstore_core::stats::Period;
use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::Plan;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// What is known of a version without loading its fit. It outlives deletion.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VersionRecord {
    /// The pipeline's name.
    pub pipeline: String,
    /// From 1; zero for a draft.
    pub number: u64,
    /// The hash of the fit.
    pub digest: Digest,
    /// When it was stored.
    pub created: Timestamp,
    /// When it was deleted, if it was.
    pub deleted: Option<Timestamp>,
    /// The training rows.
    pub rows: u64,
    /// How many features it has.
    pub features: usize,
    /// The size of the stored fit, with any parts that it shares.
    pub bytes: usize,
    /// How it was re-smoothed from another, if it was.
    pub parent: Option<Parent>,
    /// Where it came from.
    pub lineage: Lineage,
    /// How far its windows reach, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub windows: Option<Windows>,
}

/// What is recorded of a version with windows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Windows {
    /// Where its rows end.
    pub rows_until: Timestamp,
    /// Where its labels end, if any window reads them.
    pub labels_until: Option<Timestamp>,
    /// The version that it is an update of, if it is one.
    pub predecessor: Option<Predecessor>,
    /// See [`VersionRecord::family`].
    pub(super) family: u64,
    /// The size of its own bytes, which only name its parts.
    pub(super) root_bytes: usize,
    /// The size of the part that is its fit.
    pub(super) fit_bytes: usize,
}

/// The version that an update was made from.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Predecessor {
    /// Its number, unless this store never had it.
    pub number: Option<u64>,
    /// Its digest.
    pub digest: Digest,
    /// The digest of the fit that read the training rows.
    pub origin: Digest,
}

/// The version that a child was re-smoothed from, and how.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parent {
    /// Its number, unless this store never had it.
    pub number: Option<u64>,
    /// Its digest.
    pub digest: Digest,
    /// The digest of the fit that read the training rows.
    pub origin: Digest,
    /// What the latest splits changed.
    pub method: Method,
    /// The names of the splits used.
    pub splits: Vec<String>,
    /// What each changed. In a record of format 1 it is empty, and all have `method`.
    #[serde(default)]
    pub(super) methods: Vec<Method>,
}

impl Parent {
    /// Each split's name, and what it changed.
    pub fn uses(&self) -> impl Iterator<Item = (&String, Method)> {
        self.splits.iter().zip(self.methods.iter().copied().chain(std::iter::repeat(self.method)))
    }
}

impl VersionRecord {
    /// The fit that its named splits belong to.
    pub fn origin(&self) -> Digest {
        let resmoothed = self.parent.as_ref().map(|parent| parent.origin);
        resmoothed.or(self.predecessor().map(|predecessor| predecessor.origin)).unwrap_or(self.digest)
    }

    /// The version that it is an update of, if it is one.
    pub fn predecessor(&self) -> Option<Predecessor> {
        self.windows.as_ref()?.predecessor
    }

    /// The number that its traffic and metrics go by. A fit and its updates share that of the first to be stored.
    pub fn family(&self) -> u64 {
        self.windows.as_ref().map_or(self.number, |windows| windows.family)
    }

    /// The size of the bytes that its digest is the hash of.
    pub fn own_bytes(&self) -> usize {
        self.windows.as_ref().map_or(self.bytes, |windows| windows.root_bytes)
    }

    /// The size of its stored fit, without any history.
    pub(crate) fn fit_bytes(&self) -> usize {
        self.windows.as_ref().map_or(self.bytes, |windows| windows.fit_bytes)
    }

    /// The splits whose labels it learned from, which are no longer a fair test of it.
    pub fn labels_used(&self) -> Vec<String> {
        let uses = self.parent.iter().flat_map(Parent::uses);
        uses.filter(|(_, method)| method.uses_labels()).map(|(name, _)| name.clone()).collect()
    }
}

/// Its pinned reference.
impl fmt::Display for VersionRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            0 => write!(f, "{}@{}", self.pipeline, self.digest),
            number => write!(f, "{}@{number}", self.pipeline),
        }
    }
}

/// A version or a draft.
#[derive(Debug)]
pub struct Version {
    /// What is recorded about it.
    pub record: VersionRecord,
    /// A draft's fit, exactly as it came. A version's is in the store.
    pub(super) draft: Option<Artifact>,
    pub(super) plan: ArcSwapOption<Plan>,
    /// Held while the plan is being loaded, so that callers share one load.
    pub(super) loading: Mutex<()>,
    /// The cache's clock when the plan was last asked for.
    pub(super) last_used: AtomicU64,
    /// What it has done in this process. Its tombstone keeps this, so that its family's counts never fall.
    pub usage: Arc<Usage>,
}

/// What a version has done in this process.
#[derive(Debug, Default)]
pub struct Usage {
    rows: AtomicU64,
    /// When it last answered, in microseconds.
    answered: AtomicI64,
    stale_by: AtomicI32,
}

impl Usage {
    pub(crate) fn note(&self, rows: usize, time: Timestamp, stale_by: Period) {
        self.rows.fetch_add(rows as u64, Relaxed);
        self.answered.store(time.as_microsecond(), Relaxed);
        self.stale_by.store(stale_by, Relaxed);
    }

    /// The rows that it has transformed.
    pub fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    /// By how many periods the latest answer of any of `usages` was stale.
    pub fn latest_staleness<'a>(usages: impl Iterator<Item = &'a Self>) -> Period {
        usages.max_by_key(|usage| usage.answered.load(Relaxed)).map_or(0, |usage| usage.stale_by.load(Relaxed))
    }
}

impl Version {
    pub(super) fn new(record: VersionRecord) -> Arc<Self> {
        Self::with(record, None, Arc::default())
    }

    pub(super) fn with(record: VersionRecord, draft: Option<Artifact>, usage: Arc<Usage>) -> Arc<Self> {
        let plan = ArcSwapOption::new(draft.as_ref().map(|draft| draft.plan().clone()));
        Arc::new(Self { record, draft, plan, loading: Mutex::default(), last_used: 0.into(), usage })
    }

    /// Its plan, if that is in memory.
    pub fn loaded_plan(&self) -> Option<Arc<Plan>> {
        self.plan.load_full()
    }

    /// The least memory that it takes to have its plan: none if that is loaded, and otherwise its
    /// stored bytes and as many again.
    pub fn least_to_load(&self) -> usize {
        if self.plan.load().is_some() { 0 } else { 2 * self.record.bytes }
    }

    pub(super) fn is_same_fit(&self, other: &Self) -> bool {
        self.record.digest == other.record.digest && self.record.pipeline == other.record.pipeline
    }

    /// Whether it has no number, and lives only in memory.
    pub fn is_draft(&self) -> bool {
        self.record.number == 0
    }

    /// Refuses to let a draft, which may vanish, be the subject of something stored.
    pub(crate) fn require_published(&self) -> Result<()> {
        if !self.is_draft() {
            return Ok(());
        }
        Err(Reason::InvalidRequest.because(format_args!("{} is a draft", self.record)).remedy("Publish it first"))
    }
}
