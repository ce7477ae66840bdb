//! Checks, repairs and copies the whole store.

use crate::error::Result;
use crate::registry::{Findings, Past};
use crate::service::{Work, to};
use crate::store::Entry;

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
        let _room = self.registry().room_to_check(&self.job())?;
        self.registry().check()
    }
}

impl Work<to::RepairStore> {
    /// Mends what can be mended, and then checks.
    pub fn repair(&self, past: Past) -> Result<Repaired> {
        let registry = self.registry();
        let _room = registry.room_to_check(&self.job())?;
        Ok(Repaired { repairs: registry.repair(past)?, findings: registry.check()? })
    }
}

impl Work<to::BackUpStore> {
    /// Gives `send` a consistent copy of the store, an entry at a time.
    pub fn back_up(&self, send: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let _room = self.registry().room_to_back_up(&self.job())?;
        self.registry().back_up(send)
    }
}
