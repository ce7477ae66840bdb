//! The way in for a process that holds the store itself.

use std::sync::Arc;

use fitstore_core::error::Result;
use fitstore_registry::Registry;
use fitstore_registry::serving::local_caller;
use http::HeaderMap;

use super::admission::{Capacity, Gate, NoTokens, Peer, PeerKind, Presence, Ticket};
use super::admitted::{Admitted, Work};
use super::health::Health;
use super::table::{Purpose, UseCase};

/// The store's owner, who passes the same gate as any caller, with every role and no limit.
pub struct Owner {
    gate: Gate,
    presence: Presence,
}

impl Owner {
    /// The owner of an open store.
    pub fn of(registry: Arc<Registry>) -> Self {
        let gate = Gate::new(registry, Health::default(), Box::new(NoTokens), Capacity::UNLIMITED);
        let presence = gate.room.enter(Peer { name: local_caller(), kind: PeerKind::Local });
        Self { gate, presence }
    }

    /// A ticket for a door within this process.
    pub fn ticket(&self, use_case: UseCase) -> Result<Arc<Ticket>> {
        self.gate.admit(use_case, &self.presence.connection, &HeaderMap::new())
    }

    /// The use case `P`, to be run on this thread.
    pub fn work<P: Purpose>(&self) -> Result<Work<P>> {
        Admitted::by(self.ticket(P::USE_CASE)?).map(Admitted::here)
    }

    /// Puts on disk what is still only in memory. No transform is answered after this.
    pub fn close(&self) -> Result<()> {
        self.gate.resources.registry.close()
    }
}
