//! Finds room for what is new. When a limit is full, whatever has been idle the longest gives way.

use std::sync::Arc;
use std::time::Duration;

use fitstore_core::error::{Reason, Result};
use parking_lot::Mutex;
use slab::Slab;

use super::call::OpenCall;
use super::capacity::{Capacity, Quota, Quotas, Share};
use super::connection::{Connection, Peer};
use crate::service::table::Role;

/// A call or a connection that has waited less than this for its caller is only between messages.
const IDLE: Duration = Duration::from_secs(2);
/// Work can wait minutes for memory, so an upload may pause for longer before it must give that up.
const IDLE_WITH_MEMORY: Duration = Duration::from_secs(30);
/// A new connection has this long to make its first call before it can be made to give way.
const NEW: Duration = Duration::from_millis(250);
/// A search that found nothing idle is not made again for this long, so that refusing stays cheap.
const SEARCH_EVERY: Duration = Duration::from_millis(100);

/// The limits, and everything that holds part of one.
pub struct Room {
    pub(super) quotas: Quotas,
    connections: Mutex<Slab<Arc<Connection>>>,
}

/// Keeps a connection listed in the room, until this is dropped.
pub struct Presence {
    /// The connection.
    pub connection: Arc<Connection>,
    room: Arc<Room>,
    key: usize,
}

impl Room {
    pub(super) fn new(capacity: Capacity) -> Self {
        Self { quotas: capacity.into(), connections: Mutex::default() }
    }

    /// Lists a connection that has just been accepted. It has no seat yet.
    pub fn enter(self: &Arc<Self>, peer: Peer) -> Presence {
        let connection = Arc::new(Connection::new(peer, Share::of(&self.quotas.connections, false)));
        let key = self.connections.lock().insert(connection.clone());
        Presence { connection, room: self.clone(), key }
    }

    /// How much of each limit is in use, by its name in the metrics.
    pub fn in_use(&self) -> [(&'static str, usize); 4] {
        let Quotas { connections, calls, fits, bytes, .. } = &self.quotas;
        [("connections", connections.used()), ("calls", calls.used()), ("fits", fits.used()), ("bytes", bytes.used())]
    }

    /// Every open connection.
    pub fn connections(&self) -> Vec<Arc<Connection>> {
        self.connections.lock().iter().map(|(_, connection)| connection.clone()).collect()
    }

    /// Closes the TCP connection without a seat that has been idle the longest. So a peer that is
    /// silent, or has no token, never takes the place of one that is being served.
    pub fn close_one_unseated(&self) {
        let is_waiting = |it: &Arc<Connection>| !it.is_seated() && !it.is_local() && !it.is_closing();
        let waiting = self.connections().into_iter().filter(is_waiting);
        if let Some(connection) = longest_idle(waiting, Connection::idle_for, NEW) {
            connection.end(&self.quotas.connections.eviction());
        }
    }

    /// Gives a connection its seat. The store's socket needs none, so that an operator can reach a
    /// server that has too many.
    pub(super) fn seat(&self, connection: &Connection) -> Result<()> {
        let quota = &self.quotas.connections;
        while !connection.is_local() && !connection.seat.try_resize(1) {
            let idle = search(quota, || {
                let seated = self.connections().into_iter().filter(|other| other.seat.holds_any_of(quota));
                longest_idle(seated, Connection::idle_for, IDLE)
            })?;
            idle.end(&quota.eviction());
            idle.seat.release();
        }
        connection.note_seated();
        Ok(())
    }

    /// Makes a call's `share` hold `amount`. If there is no room, it holds nothing.
    pub(super) fn resize(&self, share: &Share, amount: usize) -> Result<()> {
        let quota = &share.quota;
        while !share.try_resize(amount) {
            if amount > quota.most {
                return Err(quota.refusal());
            }
            // A health check must always get in, and a watch of health is only made again.
            let least = if Arc::ptr_eq(quota, &self.quotas.probes) { Duration::ZERO } else { IDLE };
            let idle = search(quota, || {
                longest_idle(self.calls().filter(|call| call.holds_any_of(quota)), OpenCall::idle_for, least)
            })?;
            idle.end(quota.eviction());
            idle.release();
        }
        Ok(())
    }

    /// Ends the call that has been idle the longest of those that can hold part of `--memory`.
    pub(super) fn free_memory(&self) {
        let may_hold = |call: &Arc<OpenCall>| call.use_case.role() == Some(Role::Admin) && call.ended().is_none();
        if let Some(idle) = longest_idle(self.calls().filter(may_hold), OpenCall::idle_for, IDLE_WITH_MEMORY) {
            let problem =
                "other work was waiting for `--memory`, so the server ended this call, which had been idle the longest";
            idle.end(Reason::Overloaded.because(problem).remedy("Make the call again"));
        }
    }

    fn calls(&self) -> impl Iterator<Item = Arc<OpenCall>> {
        self.connections().into_iter().flat_map(|connection| connection.calls())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.connection.seat.release();
        self.room.connections.lock().remove(self.key);
    }
}

/// The holder of part of `quota` that `find` gives, or else the quota's refusal.
fn search<T>(quota: &Quota, find: impl FnOnce() -> Option<T>) -> Result<T> {
    if quota.searched.elapsed().is_some_and(|since| since < SEARCH_EVERY) {
        return Err(quota.refusal());
    }
    find().ok_or_else(|| {
        quota.searched.restart();
        quota.refusal()
    })
}

fn longest_idle<T>(
    holders: impl Iterator<Item = Arc<T>>,
    idle_for: fn(&T) -> Option<Duration>,
    least: Duration,
) -> Option<Arc<T>> {
    let idle = holders.filter_map(|holder| Some((idle_for(&holder).filter(|&time| time >= least)?, holder)));
    idle.max_by_key(|(time, _)| *time).map(|(_, holder)| holder)
}
