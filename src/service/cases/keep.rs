//! Keeps a new fit, as a version or as a draft.

use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::error::Result;
use fitstore_registry::Registry;
use fitstore_registry::versions::Added;

use super::describe::Description;

/// How a new fit is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    /// On disk, under the pipeline's next number.
    Version,
    /// In memory, with a digest and no number.
    Draft,
}

/// A fit that the store now has.
pub struct Kept {
    /// Its version or draft.
    pub description: Description,
    /// False if the pipeline already had this digest.
    pub is_new: bool,
}

impl Keeping {
    pub(super) fn store(self, registry: &Registry, pipeline: &str, fit: Artifact, lineage: Lineage) -> Result<Added> {
        match self {
            Self::Version => registry.versions.store(pipeline, fit, lineage),
            Self::Draft => registry.versions.store_draft(pipeline, fit, lineage),
        }
    }
}

impl Kept {
    pub(super) fn of(registry: &Registry, stored: Added) -> Result<Self> {
        Ok(Self { description: Description::of(registry, stored.version)?, is_new: stored.is_new })
    }
}
