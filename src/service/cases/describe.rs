//! A version as callers are told of it.

use std::sync::Arc;

use fitstore_core::error::Result;
use fitstore_core::transform::Plan;
use fitstore_registry::Registry;
use fitstore_registry::splits::SplitRecord;
use fitstore_registry::versions::{Pipeline, Version};

/// What is known of a version without loading its fit.
pub struct Listing {
    /// The version, draft or tombstone.
    pub version: Arc<Version>,
    /// Its pipeline as it is now, which knows its aliases and children. A draft's may be empty.
    pub pipeline: Arc<Pipeline>,
}

/// Everything about a version.
pub struct Description {
    /// What a list would show.
    pub listing: Listing,
    /// The rest.
    pub substance: Substance,
}

/// What a version holds.
pub enum Substance {
    /// It can transform.
    Live {
        /// Its fit.
        plan: Arc<Plan>,
        /// The splits that have been observed for it.
        splits: Vec<SplitRecord>,
    },
    /// It has been deleted.
    Tombstone {
        /// The spec that it was fitted from.
        spec: serde_json::Value,
    },
}

impl Listing {
    pub(super) fn of(registry: &Registry, version: Arc<Version>) -> Self {
        Self { pipeline: registry.versions.pipeline(&version.record.pipeline).unwrap_or_default(), version }
    }
}

impl Description {
    pub(super) fn of(registry: &Registry, version: Arc<Version>) -> Result<Self> {
        let substance = match version.record.deleted {
            Some(_) => Substance::Tombstone { spec: registry.versions.tombstone_spec(&version.record)? },
            None => Substance::Live {
                plan: registry.versions.plan(&version)?,
                splits: registry.splits.named(&version.record)?,
            },
        };
        Ok(Self { listing: Listing::of(registry, version), substance })
    }
}
