//! A hub's side of forwarding: taking in what its followers ship.

use std::sync::Arc;

use fitstore_core::error::{Reason, Result, unless_damaged};
use fitstore_core::stats::Distribution;
use uuid::Uuid;

use super::roster::{Heard, Roster};
use super::shipment::{Cargo, Shipment, Window};
use super::take_back::take_back;
use crate::keys;
use crate::splits::read_distribution;
use crate::store::Edit;
use crate::store::journal::Origin;
use crate::versions::Versions;

/// A store as its followers' hub. Any store can be one.
#[derive(Clone)]
pub struct Hub {
    versions: Arc<Versions>,
    roster: Arc<Roster>,
}

impl Hub {
    pub(crate) fn open(versions: Arc<Versions>) -> Result<Self> {
        Ok(Self { roster: Arc::new(Roster::read(versions.catalog())?), versions })
    }

    /// The followers that it expects to hear from.
    pub fn followers(&self) -> Vec<Heard> {
        self.roster.all()
    }

    pub(crate) fn forget_the_silent(&self) -> Result<()> {
        self.roster.forget_the_silent(self.versions.catalog())
    }

    /// Takes in a follower's shipment. Once this returns, all of it is on disk exactly once.
    /// For records or an inquiry about them, it says how far this hub has got.
    pub fn receive(&self, shipment: &[u8], caller: &str) -> Result<Option<Origin>> {
        self.versions.require_writable()?;
        let Shipment { follower, cargo } = Shipment::from_bytes(shipment)?;
        self.roster.note(self.versions.catalog(), follower, caller);
        match cargo {
            Cargo::Inquiry(runs) => return self.versions.store.journal.reached(&runs),
            Cargo::Records(delivery) => return self.versions.store.journal.receive(delivery),
            Cargo::Window(window) => self.receive_window(follower, window)?,
            Cargo::HandBack(handed) => take_back(&self.versions, handed, caller)?,
            Cargo::Farewell => self.roster.forget(self.versions.catalog(), follower)?,
        }
        Ok(None)
    }

    /// The traffic of a version that is deleted or damaged here, or was never here, is of no use and is dropped.
    fn receive_window(
        &self,
        follower: Uuid,
        Window { pipeline, digest, run, hour, distribution }: Window,
    ) -> Result<()> {
        let live = || self.versions.pipeline(&pipeline).ok()?.heir_of(digest).cloned();
        let Some(version) = live() else { return Ok(()) };
        let Some(plan) = unless_damaged(self.versions.plan(&version))? else { return Ok(()) };
        let sent = Distribution::from_bytes(&distribution)?;
        if !sent.is_split_of(plan.fit().training()) {
            return Err(
                Reason::InvalidRequest.because(format_args!("the statistics sent are not those of {}", version.record))
            );
        }
        let _writing = self.versions.writing();
        let Some(version) = live() else { return Ok(()) };
        let key = keys::relayed_window(&pipeline, version.record.family(), follower, run, hour);
        match unless_damaged(read_distribution(self.versions.catalog(), &key))?.flatten() {
            // A copy of a follower's store knows less of this hour than its original has sent.
            Some(known) if known.rows >= sent.rows => Ok(()),
            _ => self.versions.catalog().commit(&[Edit::Put(key, &distribution)]),
        }
    }
}
