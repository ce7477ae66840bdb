//! Keeps the plans of recently used versions in memory.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::version::{Version, VersionRecord};
use super::{Registry, keys};
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::memory::{Job, Leased};
use crate::pipeline::{Fit, Plan};

/// About how many times its stored size a fit or distribution takes while it is loaded.
pub(super) const LOADING: usize = 4;

/// Versions without an alias are dropped, least recently used first, to stay within the budget.
#[derive(Debug, Default)]
pub(super) struct Cache {
    loaded: Mutex<Loaded>,
    /// Ticks at each load, which is the only time that recency matters.
    clock: AtomicU64,
}

#[derive(Debug, Default)]
struct Loaded {
    versions: Vec<Weak<Version>>,
    /// The bytes of those added since they were last weighed together.
    added: usize,
}

impl Version {
    /// The least memory that it takes to have its plan: none if that is loaded, and otherwise its
    /// stored bytes and as many again.
    pub fn least_to_load(&self) -> usize {
        if self.plan.load().is_some() { 0 } else { 2 * self.record.bytes }
    }
}

impl Registry {
    /// A version's plan. If it is not in memory, this reads the disk, and waits for no job.
    pub fn plan(&self, version: &Arc<Version>) -> Result<Arc<Plan>> {
        self.load(version, || self.pool().urgent(version.record.bytes * LOADING))
    }

    /// A version's plan, for a job to hold. See [`Self::plan_bytes`].
    pub fn plan_for(&self, job: &Job, version: &Arc<Version>) -> Result<Leased<Arc<Plan>>> {
        let mut lease = job.lease();
        let bytes = self.plan_bytes(version);
        let needed = version.least_to_load().min(bytes);
        lease.resize(needed, bytes - needed)?;
        // The wait may have outlasted the version.
        self.require_live(&version.record)?;
        let plan = self.load(version, || Ok(()))?;
        lease.resize(0, bytes)?;
        Ok(lease.of(plan))
    }

    /// About what a version's plan costs a job, which keeps it in memory even if the cache drops it.
    /// One that an alias points to is there anyway.
    pub fn plan_bytes(&self, version: &Version) -> usize {
        let stays = self.has_alias(&version.record) && version.plan.load().is_some();
        if stays { 0 } else { version.record.bytes * LOADING }
    }

    fn has_alias(&self, record: &VersionRecord) -> bool {
        self.pipeline(&record.pipeline).is_ok_and(|pipeline| pipeline.aliases_of(record.number).next().is_some())
    }

    /// Gives the plan. If it must be read, that is done while holding what `make_room` gives.
    fn load<T>(&self, version: &Arc<Version>, make_room: impl FnOnce() -> Result<T>) -> Result<Arc<Plan>> {
        self.touch(version);
        if let Some(plan) = version.plan.load_full() {
            return Ok(plan);
        }
        let _loading = version.loading.lock();
        if let Some(plan) = version.plan.load_full() {
            return Ok(plan);
        }
        let _room = make_room()?;
        let load = || Plan::new(Fit::from_bytes(&self.fit_bytes(version)?)?);
        let plan = Arc::new(
            load().map_err(|error| error.reason().because(format_args!("cannot load {}: {error}", version.record)))?,
        );
        self.keep(version, plan.clone());
        Ok(plan)
    }

    /// A version's fit in its stored form, whose hash is its digest.
    pub fn fit_bytes(&self, version: &Version) -> Result<Vec<u8>> {
        let record = &version.record;
        let bytes = match version.plan.load_full().filter(|_| version.is_draft()) {
            Some(plan) => Some(plan.fit().to_bytes()),
            None => self.catalog.get(&keys::fit(&record.pipeline, record.number))?,
        };
        bytes.filter(|bytes| Digest::of(bytes) == record.digest).ok_or_else(|| {
            Reason::Damaged.because(format_args!("the store has no fit with the digest {}", record.digest))
        })
    }

    /// Loads every version that an alias points to. A damaged one is logged and left to refuse
    /// its own requests.
    pub fn warm(&self) {
        for pipeline in self.pipelines().values() {
            let aliased = pipeline.aliases().filter_map(|(_, number)| pipeline.versions().get(&number));
            for error in aliased.filter_map(|version| self.plan(version).err()) {
                tracing::error!(%error);
            }
        }
    }

    /// How many stored versions are in memory.
    pub fn loaded_versions(&self) -> usize {
        self.cache.loaded.lock().versions.iter().filter(|version| version.strong_count() > 0).count()
    }

    /// Notes that a version is in use.
    pub(super) fn touch(&self, version: &Version) {
        version.last_used.store(self.cache.clock.load(Relaxed), Relaxed);
    }

    /// Puts a stored version's plan in memory, and makes room for it.
    pub(super) fn keep(&self, version: &Arc<Version>, plan: Arc<Plan>) {
        version.plan.store(Some(plan));
        version.last_used.store(self.cache.clock.fetch_add(1, Relaxed) + 1, Relaxed);

        let mut loaded = self.cache.loaded.lock();
        loaded.added += version.record.bytes;
        // Weighing visits every version, so it leaves room for a run of loads.
        let slack = self.memory.budget.cache / 16;
        if loaded.added > slack {
            let kept =
                self.evict(&loaded.versions, (self.memory.budget.cache - slack).saturating_sub(version.record.bytes));
            *loaded = Loaded { versions: kept, added: 0 };
        }
        loaded.versions.push(Arc::downgrade(version));
    }

    /// Drops plans until those without an alias fit in `room`, and gives the versions that keep theirs.
    fn evict(&self, loaded: &[Weak<Version>], mut room: usize) -> Vec<Weak<Version>> {
        let mut versions: Vec<Arc<Version>> = loaded.iter().filter_map(Weak::upgrade).collect();
        versions.sort_by_cached_key(|version| Reverse(version.last_used.load(Relaxed)));
        let mut stays = |record: &VersionRecord| {
            self.has_alias(record) || room.checked_sub(record.bytes).map(|left| room = left).is_some()
        };
        versions.extract_if(.., |version| !stays(&version.record)).for_each(|version| version.plan.store(None));
        versions.iter().map(Arc::downgrade).collect()
    }
}
