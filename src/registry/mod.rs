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
mod housekeeping;
mod hub;
mod keys;
mod mirror;
mod pipeline;
mod reference;
mod serving;
mod shipment;
mod snapshot;
mod splits;
mod traffic;
mod verify;
mod version;
mod versions;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

pub use aliases::{AliasAction, AliasMove, FeatureCheck};
pub use budget::Budget;
pub use check::Findings;
pub use deletion::Protection;
pub use housekeeping::Housekeeper;
pub use hub::Watch;
pub use mirror::{Mirror, Offer, Update};
pub use pipeline::Pipeline;
pub use reference::{Reference, check_alias_name, check_name};
pub use serving::{Call, Served, Session, local_caller};
pub use shipment::Shipper;
pub use splits::{Existing, Observed, SplitRecord, TRAFFIC, TRAIN};
pub use verify::{Verdict, Verifier};
pub use version::{Lineage, Parent, Version, VersionRecord};
pub use versions::{Candidate, Stored};

use self::budget::Memory;
use self::cache::Cache;
use self::mirror::Following;
use self::snapshot::Snapshot;
use self::traffic::Traffic;
use crate::error::{Reason, Result};
use crate::store::journal::{Cursor, Journal, Retention};
use crate::store::{Catalog, Directory, Entry, Lock};

/// One open store.
pub struct Registry {
    snapshot: ArcSwap<Snapshot>,
    /// Held from reading the snapshot for a change until the change is in it.
    writer: Mutex<()>,
    cache: Cache,
    /// Set if this store mirrors a hub.
    following: Mutex<Option<Following>>,
    /// On a hub, how much of each follower's journal it has. Read when the first one forwards.
    relayed: Mutex<Option<BTreeMap<Uuid, Cursor>>>,
    traffic: Traffic,
    catalog: Catalog,
    journal: Journal,
    memory: Memory,
    lock: Lock,
}

impl Registry {
    /// Opens a held store.
    pub fn open(lock: Lock, budget: Budget) -> Result<Arc<Self>> {
        let (catalog, journal) = (Catalog::open(&lock)?, Journal::open(&lock)?);
        let following: Option<Following> = keys::read_json(&catalog, keys::FOLLOWING)?;
        if following.is_some() {
            // This may be an old copy of the store, whose next places the hub has already had.
            journal.skip_ahead();
        }
        Ok(Arc::new(Self {
            snapshot: ArcSwap::from_pointee(Snapshot::read(&catalog)?),
            writer: Mutex::default(),
            cache: Cache::default(),
            following: Mutex::new(following),
            relayed: Mutex::default(),
            traffic: Traffic::default(),
            journal,
            catalog,
            memory: budget.into(),
            lock,
        }))
    }

    /// Where the store is.
    pub fn directory(&self) -> &Directory {
        self.lock.directory()
    }

    /// The audit log.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Fails if this store mirrors a hub.
    pub fn require_writable(&self) -> Result<()> {
        if self.following.lock().is_none() {
            return Ok(());
        }
        Err(Reason::ReadOnly.because("this store mirrors a hub, and is read-only").remedy("Make the change on the hub"))
    }

    /// A consistent copy of the store, as entries for a [`Restore`](crate::store::Restore).
    pub fn back_up(&self) -> Result<impl Iterator<Item = Result<Entry>> + use<>> {
        self.save_traffic()?;
        crate::store::back_up(&self.catalog, &self.journal)
    }

    /// Takes the writer's lock for a change that a user asked for.
    fn begin_change(&self) -> Result<MutexGuard<'_, ()>> {
        self.require_writable().map(|()| self.writer.lock())
    }

    /// Puts on disk what is still only in memory. No transform is answered after this.
    pub fn close(&self) -> Result<()> {
        self.journal.close()?;
        self.save_traffic()?;
        self.maintain_journal(Retention::default())
    }
}
