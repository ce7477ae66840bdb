//! One version: what is recorded about it, and its compiled plan while that is in memory.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwapOption;
use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::digest::Digest;
use fitstore_core::error::{Reason, Result};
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
    /// The size of the stored fit.
    pub bytes: usize,
    /// How it was re-smoothed from another, if it was.
    pub parent: Option<Parent>,
    /// Where it came from.
    pub lineage: Lineage,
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
        self.parent.as_ref().map_or(self.digest, |parent| parent.origin)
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
    /// The rows that it has transformed in this process.
    pub rows_served: AtomicU64,
}

impl Version {
    pub(super) fn new(record: VersionRecord) -> Arc<Self> {
        Self::with(record, None)
    }

    pub(super) fn with(record: VersionRecord, draft: Option<Artifact>) -> Arc<Self> {
        let plan = ArcSwapOption::new(draft.as_ref().map(|draft| draft.plan().clone()));
        Arc::new(Self { record, draft, plan, loading: Mutex::default(), last_used: 0.into(), rows_served: 0.into() })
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
