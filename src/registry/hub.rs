//! A hub's side of forwarding: taking in what its followers ship.

use uuid::Uuid;

use super::shipment::{Cargo, FORMAT, Shipment, Window};
use super::update::Update;
use super::{Registry, keys};
use crate::error::{Reason, Result, unless_damaged};
use crate::pipeline::Distribution;
use crate::store::Edit;
use crate::store::journal::Origin;

impl Registry {
    /// Takes in a follower's shipment. Once this returns, all of it is on disk exactly once.
    /// For records or an inquiry about them, it says how far this hub has got.
    pub fn receive(&self, shipment: &[u8], caller: &str) -> Result<Option<Origin>> {
        self.require_writable()?;
        let Shipment { follower, cargo } = FORMAT.decode(shipment)?;
        self.roster.note(&self.catalog, follower, caller);
        match cargo {
            Cargo::Inquiry(runs) => return self.journal.reached(&runs),
            Cargo::Records(delivery) => return self.journal.receive(delivery),
            Cargo::Window(window) => self.receive_window(follower, window)?,
            Cargo::HandBack { update, fit } => {
                self.take_back(Update::from_bytes(&update)?, fit.map(|fit| fit.into_vec()), caller)?;
            }
            Cargo::Farewell => self.roster.forget(&self.catalog, follower)?,
        }
        Ok(None)
    }

    /// The traffic of a version that is deleted or damaged here, or was never here, is of no use and is dropped.
    fn receive_window(
        &self,
        follower: Uuid,
        Window { pipeline, digest, run, hour, distribution }: Window,
    ) -> Result<()> {
        let live = || self.pipeline(&pipeline).ok()?.with_digest(digest).cloned();
        let Some(version) = live() else { return Ok(()) };
        let Some(plan) = unless_damaged(self.plan(&version))? else { return Ok(()) };
        let sent = Distribution::from_bytes(&distribution)?;
        if !sent.is_split_of(plan.fit().training()) {
            return Err(
                Reason::InvalidRequest.because(format_args!("the statistics sent are not those of {}", version.record))
            );
        }
        let _writing = self.writer.lock();
        let Some(version) = live() else { return Ok(()) };
        let key = keys::relayed_window(&pipeline, version.record.number, follower, run, hour);
        match unless_damaged(self.read_distribution(&key))?.flatten() {
            // A copy of a follower's store knows less of this hour than its original has sent.
            Some(known) if known.rows >= sent.rows => Ok(()),
            _ => self.catalog.commit(&[Edit::Put(key, &distribution)]),
        }
    }
}
