//! Finds versions, and loads their plans. None of this waits for a writer.

use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use fitstore_core::artifact::{Artifact, PartCache, parts_of};
use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result};
use fitstore_core::memory::{Job, Leased, Pool};
use fitstore_core::transform::Plan;
use imbl::OrdMap;
use parking_lot::Mutex;

use super::cache::{Cache, PartSizes};
use super::parts::Parts;
use super::pipeline::Pipeline;
use super::reference::Reference;
use super::snapshot::Snapshot;
use super::version::{Version, VersionRecord};
use crate::budget::Budget;
use crate::keys;
use crate::store::{Catalog, Store};

/// About how many times its stored size a fit or distribution takes while it is loaded.
pub(crate) const LOADING: usize = 4;

/// Every pipeline of one store.
pub struct Versions {
    pub(super) snapshot: ArcSwap<Snapshot>,
    /// Only a [`Writing`](super::Writing) holds this.
    pub(super) writer: Mutex<()>,
    pub(super) cache: Cache,
    pub(super) shared: PartCache,
    pub(crate) pool: Pool,
    pub(crate) store: Store,
}

impl Versions {
    pub(crate) fn open(store: Store, budget: Budget) -> Result<Self> {
        Ok(Self {
            snapshot: ArcSwap::from_pointee(Snapshot::read(&store.catalog)?),
            writer: Mutex::default(),
            cache: Cache::new(budget.cache),
            shared: PartCache::default(),
            pool: budget.pool(),
            store,
        })
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.store.catalog
    }

    pub(crate) fn parts<'a>(&'a self, pipeline: &'a str) -> Parts<'a> {
        Parts { catalog: self.catalog(), pipeline }
    }

    /// Every pipeline, by name.
    pub fn pipelines(&self) -> OrdMap<String, Arc<Pipeline>> {
        self.snapshot.load().pipelines.clone()
    }

    /// One pipeline.
    pub fn pipeline(&self, name: &str) -> Result<Arc<Pipeline>> {
        self.snapshot.load().pipeline(name).cloned()
    }

    /// The version that `reference` names, even if it is deleted.
    pub fn find(&self, reference: Reference<'_>) -> Result<Arc<Version>> {
        self.snapshot.load().find(reference).cloned()
    }

    /// The live version or draft that `reference` names. This takes no lock and reads no disk.
    pub fn resolve(&self, reference: Reference<'_>) -> Result<Arc<Version>> {
        let version = self.find(reference)?;
        match version.record.deleted {
            None => Ok(version),
            Some(time) => Err(Reason::VersionDeleted
                .because(format_args!("{} was deleted at {time:.0}", version.record))
                .remedy("`fitstore show` still gives its digest, spec and lineage")),
        }
    }

    /// Fails if a version has been deleted since it was resolved.
    pub(crate) fn require_live(&self, record: &VersionRecord) -> Result<()> {
        if record.number == 0 {
            Ok(())
        } else {
            self.resolve(Reference::pinned(&record.pipeline, record.number)).map(drop)
        }
    }

    /// A version's plan. If it is not in memory, this reads the disk, and waits for no job.
    pub fn plan(&self, version: &Arc<Version>) -> Result<Arc<Plan>> {
        self.load(version, |bytes| self.pool.urgent(bytes * LOADING))
    }

    /// A version's plan, for a job to hold. See [`Self::plan_bytes`].
    pub fn plan_for(&self, job: &Job, version: &Arc<Version>) -> Result<Leased<Arc<Plan>>> {
        let mut lease = job.lease();
        let bytes = self.plan_bytes(version);
        let needed = version.least_to_load().min(bytes);
        lease.resize(needed, bytes - needed)?;
        // The wait may have outlasted the version.
        self.require_live(&version.record)?;
        let plan = self.load(version, |_| Ok(()))?;
        lease.resize(0, bytes)?;
        Ok(lease.of(plan))
    }

    /// About what a version's plan costs a job, which keeps it in memory even if the cache drops it.
    /// One that an alias points to is there anyway.
    pub fn plan_bytes(&self, version: &Version) -> usize {
        let stays = self.has_alias(&version.record) && version.plan.load().is_some();
        if stays { 0 } else { version.record.bytes * LOADING }
    }

    /// A version's fit in its stored form, whose hash is its digest.
    pub fn fit_bytes(&self, version: &Version) -> Result<Bytes> {
        let bytes = self.stored_fit(version)?;
        if Digest::of(&bytes) == version.record.digest { Ok(bytes) } else { Err(no_fit(version)) }
    }

    /// One of the parts that those bytes name, for a job to hold.
    pub fn part_for(&self, job: &Job, version: &Version, part: Digest) -> Result<Leased<Bytes>> {
        let lease = job.estimate(self.parts(&version.record.pipeline).size(part))?;
        Ok(lease.of(self.part(version, part)?))
    }

    pub(super) fn part(&self, version: &Version, part: Digest) -> Result<Bytes> {
        let in_hand = version.draft.as_ref().and_then(|draft| draft.parts().get(&part).cloned());
        in_hand.map_or_else(|| self.parts(&version.record.pipeline).get(part), Ok)
    }

    /// Loads every version that an alias points to. One that cannot be loaded is logged, and left
    /// to refuse its own requests.
    pub fn warm(&self) {
        let pipelines = self.pipelines();
        let aliased =
            pipelines.values().flat_map(|it| it.aliases().filter_map(|(_, number)| it.versions().get(&number)));
        let aliased: Vec<_> = aliased.collect();
        let load = |versions: &[&Arc<Version>]| {
            versions.iter().filter_map(|version| self.plan(version).err()).for_each(|error| tracing::error!(%error));
        };
        // These are not rayon's threads, which could take up a second load while holding the lock of a first.
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut shares = aliased.chunks(aliased.len().div_ceil(threads).max(1));
        std::thread::scope(|scope| {
            let own = shares.next();
            shares.for_each(|share| _ = scope.spawn(|| load(share)));
            own.into_iter().for_each(load);
        });
    }

    /// How many stored versions are in memory.
    pub fn loaded(&self) -> usize {
        self.cache.count()
    }

    /// Notes that a version is in use.
    pub(crate) fn touch(&self, version: &Version) {
        self.cache.touch(version);
    }

    /// The stored size of the value of `key`. Damage is for whoever reads it to report.
    pub(crate) fn stored_size(&self, key: &str) -> usize {
        self.catalog().size(key).ok().flatten().unwrap_or(0) as usize
    }

    /// The stored size of the largest fit, part or named split.
    pub(crate) fn largest_value(&self) -> usize {
        let large =
            [keys::FITS, keys::PARTS, keys::DISTRIBUTIONS].into_iter().flat_map(|prefix| self.catalog().keys(prefix));
        large.flatten().map(|key| self.stored_size(&key)).max().unwrap_or(0)
    }

    /// Reads a version from the disk, but for the parts that are `shared`.
    pub(crate) fn read(&self, version: &Version, shared: &PartCache) -> Result<Artifact> {
        let read = || shared.load(self.stored_fit(version)?, version.record.digest, |part| self.part(version, part));
        read().map_err(|error| error.reason().because(format_args!("cannot load {}: {error}", version.record)))
    }

    /// Puts a stored version in memory.
    pub(super) fn keep(&self, version: &Arc<Version>, artifact: &Artifact) {
        self.shared.share(artifact);
        self.cache.keep(version, artifact.plan().clone(), self.part_sizes(version), |record| self.has_alias(record));
    }

    /// Damage is for whoever reads the version to report.
    fn part_sizes(&self, version: &Version) -> PartSizes {
        let root = version.record.windows.as_ref().and_then(|_| self.stored_fit(version).ok());
        let named = root.and_then(|root| parts_of(&root).ok()).unwrap_or_default();
        named.into_iter().map(|part| (part, self.parts(&version.record.pipeline).size(part))).collect()
    }

    fn stored_fit(&self, version: &Version) -> Result<Bytes> {
        let bytes = match &version.draft {
            Some(draft) => Some(draft.bytes().clone()),
            None => self.catalog().get(&keys::fit(&version.record.pipeline, version.record.number))?.map(Bytes::from),
        };
        bytes.ok_or_else(|| no_fit(version))
    }

    fn has_alias(&self, record: &VersionRecord) -> bool {
        self.pipeline(&record.pipeline).is_ok_and(|pipeline| pipeline.has_alias(record.number))
    }

    /// Gives the plan. If it must be read, that is done while holding what `make_room` gives for its bytes.
    fn load<T>(&self, version: &Arc<Version>, make_room: impl FnOnce(usize) -> Result<T>) -> Result<Arc<Plan>> {
        self.touch(version);
        if let Some(plan) = version.loaded_plan() {
            return Ok(plan);
        }
        let _loading = version.loading.lock();
        if let Some(plan) = version.loaded_plan() {
            return Ok(plan);
        }
        let parts = self.part_sizes(version);
        let _room = make_room(self.cache.unshared(&version.record, &parts))?;
        let plan = self.read(version, &self.shared)?.plan().clone();
        self.cache.keep(version, plan.clone(), parts, |record| self.has_alias(record));
        Ok(plan)
    }
}

fn no_fit(version: &Version) -> Error {
    Reason::Damaged.because(format_args!("the store has no fit with the digest {}", version.record.digest))
}
