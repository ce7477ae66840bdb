//! Keeps a new fit, as a version or as a draft.

use super::describe::Description;
use crate::error::Result;
use crate::registry::{Candidate, Lineage, Registry, Stored};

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
    pub(super) fn store(self, registry: &Registry, pipeline: &str, fit: Candidate, lineage: Lineage) -> Result<Stored> {
        match self {
            Self::Version => registry.store(pipeline, fit, lineage),
            Self::Draft => registry.store_draft(pipeline, fit, lineage),
        }
    }
}

impl Kept {
    pub(super) fn of(registry: &Registry, stored: Stored) -> Result<Self> {
        Ok(Self { description: Description::of(registry, stored.version)?, is_new: stored.is_new })
    }
}
