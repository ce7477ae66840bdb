//! The followers that a hub expects to hear from. One leaves the roster by stopping cleanly.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fitstore_core::error::Result;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::keys;
use crate::store::{Catalog, Edit};

/// A follower that stays silent for this long is taken to be gone for good.
const PATIENCE: Duration = Duration::from_hours(7 * 24);

/// A follower, as its hub knows it.
#[derive(Debug, Clone)]
pub struct Heard {
    /// Its store's id.
    pub follower: Uuid,
    /// Who it last called as.
    pub caller: String,
    /// When that was, or else when the hub started.
    pub time: Instant,
}

#[derive(Debug)]
pub(super) struct Roster(Mutex<BTreeMap<Uuid, Heard>>);

impl Roster {
    pub fn read(catalog: &Catalog) -> Result<Self> {
        let heard = |(follower, caller)| (follower, Heard { follower, caller, time: Instant::now() });
        Ok(Self(Mutex::new(catalog.read_all(keys::FOLLOWERS)?.into_iter().map(heard).collect())))
    }

    pub fn all(&self) -> Vec<Heard> {
        self.0.lock().values().cloned().collect()
    }

    pub fn note(&self, catalog: &Catalog, follower: Uuid, caller: &str) {
        let heard = Heard { follower, caller: caller.to_owned(), time: Instant::now() };
        let is_new = self.0.lock().insert(follower, heard).is_none();
        // Its records matter more than its name, which is stored at a later call if not now.
        if is_new
            && catalog.commit(&[Edit::Put(keys::follower(follower), &keys::to_json(&(follower, caller)))]).is_err()
        {
            self.0.lock().remove(&follower);
        }
    }

    pub fn forget(&self, catalog: &Catalog, follower: Uuid) -> Result<()> {
        catalog.commit_urgently(&[Edit::Remove(keys::follower(follower))])?;
        self.0.lock().remove(&follower);
        Ok(())
    }

    pub fn forget_the_silent(&self, catalog: &Catalog) -> Result<()> {
        for Heard { follower, caller, .. } in self.all().into_iter().filter(|heard| heard.time.elapsed() > PATIENCE) {
            tracing::warn!(%follower, caller, "no longer expecting a follower that has been silent for a week");
            self.forget(catalog, follower)?;
        }
        Ok(())
    }
}
