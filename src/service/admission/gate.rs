//! Admits calls, and ends those that should no longer be in.

use std::sync::Arc;
use std::time::Duration;

use fitstore_core::error::Result;
use fitstore_registry::Registry;
use http::HeaderMap;

use super::access::{Tokens, authorise, authorise_again};
use super::capacity::Capacity;
use super::connection::Connection;
use super::room::Room;
use super::ticket::Ticket;
use crate::service::health::Health;
use crate::service::resources::Resources;
use crate::service::table::UseCase;

const REVIEW_EVERY: Duration = Duration::from_millis(500);

/// Stands in front of the use cases. All the doors of a server share one, and so share its limits.
pub struct Gate {
    /// The limits, and everything that holds part of one.
    pub room: Arc<Room>,
    pub(in crate::service) resources: Arc<Resources>,
    tokens: Box<dyn Tokens>,
}

impl Gate {
    /// The gate to `registry`.
    pub fn new(registry: Arc<Registry>, health: Health, tokens: Box<dyn Tokens>, capacity: Capacity) -> Self {
        Self { room: Arc::new(Room::new(capacity)), resources: Arc::new(Resources { registry, health }), tokens }
    }

    /// Admits or refuses a request with these `headers`, at once and before any of its body is read.
    pub fn admit(&self, use_case: UseCase, connection: &Arc<Connection>, headers: &HeaderMap) -> Result<Arc<Ticket>> {
        let caller = authorise(&*self.tokens, connection, headers, use_case.role())?;
        Ticket::issue(use_case, caller, connection, &self.room, &self.resources).map(Arc::new)
    }

    /// Ends the calls whose token or certificate has been revoked since they began, and the idle
    /// ones that keep memory from other work. This never ends.
    pub async fn keep_reviewing(&self) {
        loop {
            tokio::time::sleep(REVIEW_EVERY).await;
            self.room.connections().iter().for_each(|connection| self.review(connection));
            if self.resources.registry.pool().waiting() > 0 {
                self.room.free_memory();
            }
        }
    }

    fn review(&self, connection: &Connection) {
        if let Some(Err(error)) = connection.certificate.get().map(|certificate| certificate.check()) {
            connection.end(&error);
        }
        for call in connection.calls() {
            if let Some((token, needs)) = call.token.zip(call.use_case.role())
                && let Err(error) = authorise_again(&*self.tokens, &token, needs)
            {
                call.end(error);
            }
            call.reset_if_overdue();
        }
    }
}
