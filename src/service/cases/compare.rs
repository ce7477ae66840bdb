//! Compares two versions.

use std::sync::Arc;

use fitstore_core::error::Result;
use fitstore_core::memory::Job;
use fitstore_core::monitor::{Diff, diff};
use fitstore_registry::Registry;
use fitstore_registry::versions::Version;

use super::describe::Listing;
use crate::service::{Work, to};

/// Two versions, and what differs between them.
pub struct Differences {
    /// The first.
    pub before: Listing,
    /// The second.
    pub after: Listing,
    /// From the first to the second.
    pub diff: Diff,
}

impl Work<to::DiffVersions> {
    /// The differences from one version to another.
    pub fn diff(&self, before: &str, after: &str) -> Result<Differences> {
        let registry = self.registry();
        let before = self.resolve(before)?;
        let after = self.resolve(after)?;
        let diff = compare(registry, &self.job(), &before, &after)?;
        Ok(Differences { before: Listing::of(registry, before), after: Listing::of(registry, after), diff })
    }
}

/// The differences from one version to another, once `job` has room for both.
pub(super) fn compare(registry: &Registry, job: &Job, before: &Arc<Version>, after: &Arc<Version>) -> Result<Diff> {
    job.check(before.least_to_load() + after.least_to_load())?;
    // Each category gets a pair of codes, which is less than it takes in a stored fit.
    let pairs = before.record.bytes.max(after.record.bytes);
    // What the job had reserved for earlier work is not held while it waits.
    job.reserve(0)?;
    job.reserve(registry.versions.plan_bytes(before) + registry.versions.plan_bytes(after) + pairs)?;
    let before = registry.versions.plan_for(job, before)?;
    let after = registry.versions.plan_for(job, after)?;
    Ok(diff(&before, &after))
}
