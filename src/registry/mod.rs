//! The use cases: storing and finding versions, moving aliases, serving, recording and auditing.
//!
//! All version and alias records are held in an immutable snapshot, which a writer replaces once
//! its change is on disk. Serving only loads that snapshot, so it waits for no writer.

mod aliases;
mod budget;
mod cache;
mod check;
mod deletion;
mod export;
mod hand_back;
mod housekeeping;
mod hub;
mod keys;
mod mirror;
mod numbering;
mod pipeline;
mod reference;
mod repair;
mod roster;
mod serving;
mod shipment;
mod shipper;
mod snapshot;
mod splits;
mod traffic;
mod update;
mod verify;
mod version;
mod versions;

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};

pub use aliases::{AliasAction, AliasMove, FeatureCheck};
pub use budget::Budget;
pub use check::Findings;
pub use deletion::Protection;
pub use housekeeping::Housekeeper;
pub use mirror::Mirror;
pub use pipeline::Pipeline;
pub use reference::{Reference, check_alias_name, check_name};
pub use repair::Past;
pub use roster::Heard;
pub use serving::{Call, Served, Session, local_caller};
pub use shipper::Shipper;
pub use splits::{Existing, Observed, SplitRecord, TRAFFIC, TRAIN};
pub use update::{Update, Watch};
pub use verify::{Verdict, Verifier};
pub use version::{Lineage, Parent, Version, VersionRecord};
pub use versions::{Candidate, Stored};

use self::budget::Memory;
use self::cache::Cache;
use self::mirror::Following;
use self::roster::Roster;
use self::snapshot::Snapshot;
use self::traffic::Traffic;
use crate::error::{Reason, Result};
use crate::store::journal::Journal;
use crate::store::{Catalog, Directory, Entry, Lock, Store};

/// One open store.
pub struct Registry {
    snapshot: ArcSwap<Snapshot>,
    /// Held from reading the snapshot for a change until the change is in it.
    writer: Mutex<()>,
    cache: Cache,
    /// Set if this store mirrors a hub.
    following: Mutex<Option<Following>>,
    roster: Roster,
    traffic: Traffic,
    journal: Journal,
    catalog: Arc<Catalog>,
    memory: Memory,
    lock: Lock,
}

impl Registry {
    /// Opens a held store.
    pub fn open(lock: Lock, budget: Budget) -> Result<Arc<Self>> {
        let Store { catalog, journal, lock } = Store::open(lock)?;
        let registry = Self {
            snapshot: ArcSwap::from_pointee(Snapshot::read(&catalog)?),
            writer: Mutex::default(),
            cache: Cache::default(),
            following: Mutex::default(),
            roster: Roster::read(&catalog)?,
            traffic: Traffic::default(),
            journal,
            catalog,
            memory: budget.into(),
            lock,
        };
        registry.catalog.read_json(keys::FOLLOWING)?.map_or(Ok(()), |state| registry.follow(state))?;
        Ok(Arc::new(registry))
    }

    /// Where the store is.
    pub fn directory(&self) -> &Directory {
        self.lock.directory()
    }

    /// The audit log.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The followers that this hub expects to hear from.
    pub fn followers(&self) -> Vec<Heard> {
        self.roster.all()
    }

    /// Fails if this store can only be read, or mirrors a hub.
    pub fn require_writable(&self) -> Result<()> {
        self.lock.require_writable()?;
        if self.following.lock().is_none() {
            return Ok(());
        }
        Err(Reason::ReadOnly.because("this store mirrors a hub, and is read-only").remedy("Make the change on the hub"))
    }

    /// Gives `send` a consistent copy of the store, as entries for a [`Restore`](crate::store::Restore).
    pub fn back_up(&self, send: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        // A full disk is when a backup is most wanted.
        if let Err(error) = self.save_traffic() {
            tracing::warn!(%error, "the backup lacks the latest traffic statistics");
        }
        crate::store::back_up(&self.catalog, &self.journal, send)
    }

    /// Takes the writer's lock for a change that a user asked for.
    fn begin_change(&self) -> Result<MutexGuard<'_, ()>> {
        self.require_writable()?;
        let writing = self.writer.lock();
        self.notice_restore().map(|()| writing)
    }

    /// Puts on disk what is still only in memory. No transform is answered after this.
    pub fn close(&self) -> Result<()> {
        self.journal.close()?;
        self.save_traffic()?;
        self.seal();
        Ok(())
    }

    /// Spares the next process from building the catalog again, if nothing more is changed.
    pub fn seal(&self) {
        self.catalog.seal();
    }
}
