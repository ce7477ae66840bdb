//! One open store, with each of its parts.

use std::sync::Arc;

use fitstore_core::cancel::Cancel;
use fitstore_core::error::Result;
use fitstore_core::fit::Settings;
use fitstore_core::memory::{Job, Pool};

use crate::budget::Budget;
use crate::fleet::{Following, Hub, Mirror};
use crate::serving::{Call, Session};
use crate::splits::{Splits, Traffic};
use crate::store::journal::{Journal, Retention};
use crate::store::{self, Directory, Entry, Lock, Store};
use crate::upkeep::Housekeeper;
use crate::versions::Versions;

/// One open store.
pub struct Registry {
    /// Its pipelines, versions and aliases.
    pub versions: Arc<Versions>,
    /// What each version has been asked to transform.
    pub traffic: Arc<Traffic>,
    /// Every kind of split.
    pub splits: Splits,
    /// What it does for its followers.
    pub hub: Hub,
    following: Arc<Following>,
}

impl Registry {
    /// Opens a held store.
    pub fn open(lock: Lock, budget: Budget) -> Result<Arc<Self>> {
        let versions = Arc::new(Versions::open(Store::open(lock)?, budget)?);
        let traffic = Arc::new(Traffic::new(versions.clone()));
        Ok(Arc::new(Self {
            splits: Splits::new(versions.clone(), traffic.clone()),
            hub: Hub::open(versions.clone())?,
            following: Arc::new(Following::open(versions.clone())?),
            versions,
            traffic,
        }))
    }

    /// Where the store is.
    pub fn directory(&self) -> &Directory {
        self.versions.store.lock.directory()
    }

    /// The audit log.
    pub fn journal(&self) -> &Journal {
        &self.versions.store.journal
    }

    /// The memory that heavy work shares.
    pub fn pool(&self) -> &Pool {
        &self.versions.pool
    }

    /// The resources for one fit or observation, which `cancel` can stop.
    pub fn settings(&self, cancel: Cancel) -> Settings {
        Settings { spill_dir: self.directory().scratch(), ..Settings::new(self.pool().job(cancel)) }
    }

    /// Starts to answer a call or stream. This takes no lock and reads no disk.
    pub fn begin(&self, call: Call) -> Result<Session> {
        Session::begin(self.traffic.clone(), call)
    }

    /// Makes this store a follower for good, of the hub at `address`, unless it has versions of its own. It mirrors the
    /// pipelines `wanted`, or all if none is named.
    pub fn follow(&self, address: &str, wanted: &[String]) -> Result<Mirror> {
        Mirror::new(self.traffic.clone(), self.following.clone(), address, wanted)
    }

    /// Starts the work that a server does between requests.
    pub fn keep_house(&self, retention: Retention) -> Result<Housekeeper> {
        Housekeeper::start(self.traffic.clone(), self.following.clone(), self.hub.clone(), retention)
    }

    /// Gives `send` a consistent copy of the store, as entries for a [`Restore`](store::Restore).
    pub fn back_up(&self, job: &Job, send: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let _room = job.estimate(self.versions.largest_value())?;
        // A full disk is when a backup is most wanted.
        if let Err(error) = self.traffic.save() {
            tracing::warn!(%error, "the backup lacks the latest traffic statistics");
        }
        store::back_up(&self.versions.store, send)
    }

    /// Puts on disk what is still only in memory. No transform is answered after this.
    pub fn close(&self) -> Result<()> {
        self.journal().close()?;
        self.traffic.save()
    }

    /// Spares the next process from building the catalog again, if nothing more is done with it.
    /// Dropping the registry does the same.
    pub fn seal(&self) {
        self.versions.store.catalog.seal();
    }
}
