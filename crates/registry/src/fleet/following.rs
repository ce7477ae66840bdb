//! What a store that mirrors a hub remembers of that.

use std::sync::Arc;

use fitstore_core::error::{Reason, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::keys;
use crate::store::Edit;
use crate::store::journal::FIRST_NUMBER;
use crate::versions::Versions;

/// How far a follower has got.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// Names this store on the hub.
    pub id: Uuid,
    /// Whether it has ever had all that the hub had.
    pub has_caught_up: bool,
    /// The hub has every record before this number.
    pub journal_sent: u64,
    /// The hub has the final form of every traffic window before this hour.
    pub traffic_sent_before: i64,
}

/// A store's standing as a follower, if it is one.
pub(crate) struct Following {
    versions: Arc<Versions>,
    standing: Mutex<Option<Standing>>,
}

impl Following {
    /// If the store is a follower, this process starts a run of it.
    pub fn open(versions: Arc<Versions>) -> Result<Self> {
        let standing: Option<Standing> = versions.catalog().read_json(keys::FOLLOWING)?;
        let following = Self { versions, standing: Mutex::new(standing) };
        if let (Some(standing), Ok(())) = (standing, following.versions.store.lock.require_writable()) {
            let journal = &following.versions.store.journal;
            journal.begin_run(standing.id)?;
            // A backup's journal can end before the place that its catalog has reached.
            following.change(|standing| standing.journal_sent = standing.journal_sent.min(journal.end()))?;
        }
        Ok(following)
    }

    /// Makes the store a follower for good, unless it has versions of its own. Gives its id.
    pub fn begin(&self) -> Result<Uuid> {
        let mut standing = self.standing.lock();
        if let Some(standing) = *standing {
            return Ok(standing.id);
        }
        if !self.versions.pipelines().is_empty() {
            return Err(Reason::InvalidRequest
                .because("this store has versions of its own, so it cannot follow a hub")
                .remedy("Give the follower a new `--store`"));
        }
        let new =
            Standing { id: Uuid::now_v7(), has_caught_up: false, journal_sent: FIRST_NUMBER, traffic_sent_before: 0 };
        self.save(new)?;
        *standing = Some(new);
        self.versions.store.journal.begin_run(new.id).map(|()| new.id)
    }

    pub fn standing(&self) -> Option<Standing> {
        *self.standing.lock()
    }

    pub fn change(&self, change: impl FnOnce(&mut Standing)) -> Result<()> {
        let mut standing = self.standing.lock();
        let Some(mut changed) = *standing else { return Ok(()) };
        change(&mut changed);
        if Some(changed) != *standing {
            self.save(changed)?;
            *standing = Some(changed);
        }
        Ok(())
    }

    /// This works on a full disk, since retention frees only what the standing says that the hub has.
    fn save(&self, standing: Standing) -> Result<()> {
        self.versions.catalog().commit_urgently(&[Edit::Put(keys::FOLLOWING.to_owned(), &keys::to_json(&standing))])
    }
}
