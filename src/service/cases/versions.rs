//! Lists, describes, deletes, publishes, exports and imports versions.

use std::sync::Arc;

use bytes::Bytes;
use fitstore_core::artifact::Export;
use fitstore_core::error::Result;
use fitstore_core::memory::Leased;
use fitstore_core::transform::LearnedTable;
use fitstore_registry::versions::{Pipeline, Protection, Reference, Version, VersionRecord};

use super::describe::{Description, Listing};
use super::keep::{Keeping, Kept};
use crate::service::payload::join;
use crate::service::{Work, to};

impl Work<to::ListPipelines> {
    /// Every pipeline, by name.
    pub fn pipelines(&self) -> Vec<(String, Arc<Pipeline>)> {
        self.registry().versions.pipelines().into_iter().collect()
    }
}

impl Work<to::ListVersions> {
    /// Up to `most` of a pipeline's versions from the number `from` on, deleted ones included, and the number of the next.
    pub fn versions(&self, pipeline: &str, from: u64, most: usize) -> Result<(Vec<Listing>, Option<u64>)> {
        let pipeline = self.registry().versions.pipeline(pipeline)?;
        let list = |(_, version): (_, &Arc<Version>)| Listing { version: version.clone(), pipeline: pipeline.clone() };
        let mut rest = pipeline.versions().range(from..);
        let page = rest.by_ref().take(most).map(list).collect();
        Ok((page, rest.next().map(|(&number, _)| number)))
    }
}

impl Work<to::GetVersion> {
    /// A version, a draft or a tombstone.
    pub fn describe(&self, reference: &str) -> Result<Description> {
        Description::of(self.registry(), self.registry().versions.find(Reference::parse(reference)?)?)
    }
}

impl Work<to::GetTable> {
    /// Has `deliver` take what a step learned for each category of `column`. `step` chooses among several.
    pub fn table(
        &self,
        reference: &str,
        column: &str,
        step: Option<usize>,
        deliver: impl FnOnce(&VersionRecord, &LearnedTable<'_>) -> Result<()>,
    ) -> Result<()> {
        let version = self.resolve(reference)?;
        let job = self.job();
        let plan = self.registry().versions.plan_for(&job, &version)?;
        deliver(&version.record, &plan.fit().table(column, step, &job)?)
    }
}

impl Work<to::DeleteVersion> {
    /// Deletes a version, and describes its tombstone.
    pub fn delete(&self, reference: &str, protection: Protection) -> Result<Description> {
        Description::of(self.registry(), self.registry().versions.delete(Reference::parse(reference)?, protection)?)
    }
}

impl Work<to::PublishDraft> {
    /// Stores a draft under its pipeline's next number.
    pub fn publish(&self, reference: &str) -> Result<Kept> {
        let draft = self.resolve(reference)?;
        // A draft is encoded again, into a list that is copied as it grows.
        let _room = self.job().estimate(2 * draft.record.bytes)?;
        Kept::of(self.registry(), self.registry().versions.publish(&draft)?)
    }
}

impl Work<to::ExportVersion> {
    /// A version or draft as one file.
    pub fn export(&self, reference: &str) -> Result<Leased<Vec<u8>>> {
        self.registry().versions.export(&self.job(), &*self.resolve(reference)?)
    }
}

impl Work<to::ImportVersion> {
    /// Keeps the exported version that comes in `chunks`.
    pub fn import(&self, chunks: impl Iterator<Item = Result<Bytes>>, keeping: Keeping) -> Result<Kept> {
        let job = self.job();
        let file = join(chunks, &job)?;
        // Beside the file come a copy of its fit, and a plan of two to four times that.
        let mut lease = job.lease();
        lease.resize(3 * file.len(), 2 * file.len())?;
        let Export { pipeline, lineage, artifact } = Export::from_bytes(file)?;
        Kept::of(self.registry(), keeping.store(self.registry(), &pipeline, artifact, lineage)?)
    }
}
