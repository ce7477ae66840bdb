//! Checks, repairs and copies the whole store.

use fitstore_core::error::Result;
use fitstore_registry::store::Entry;
use fitstore_registry::upkeep::{self, Findings, Past};

use crate::service::{Work, to};

/// What a repair did, and what is still wrong after it.
pub struct Repaired {
    /// Each thing that was mended or recorded as lost.
    pub repairs: Vec<String>,
    /// What a check then found.
    pub findings: Findings,
}

impl Work<to::CheckStore> {
    /// Reads everything in the store.
    pub fn check(&self) -> Result<Findings> {
        upkeep::check(&self.registry().versions, &self.job())
    }
}

impl Work<to::RepairStore> {
    /// Mends what can be mended, and then checks.
    pub fn repair(&self, past: Past) -> Result<Repaired> {
        let versions = &self.registry().versions;
        Ok(Repaired {
            repairs: upkeep::repair(versions, &self.job(), past)?,
            findings: upkeep::check(versions, &self.job())?,
        })
    }
}

impl Work<to::BackUpStore> {
    /// Gives `send` a consistent copy of the store, an entry at a time.
    pub fn back_up(&self, send: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.registry().back_up(&self.job(), send)
    }
}
