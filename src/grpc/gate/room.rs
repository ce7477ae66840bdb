//! Finds room for what is new. When a limit is full, whatever has been idle the longest gives way.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;

use super::call::Call;
use super::capacity::{Capacity, Pool, Pools, Share};
use super::connection::{Connection, Peer};
use super::tokens::Role;
use crate::error::{Reason, Result};

/// A call or a connection that has waited less than this for its caller is only between messages.
const IDLE: Duration = Duration::from_secs(2);
/// Work can wait minutes for memory, so an upload may pause for longer before it must give that up.
const IDLE_WITH_MEMORY: Duration = Duration::from_secs(30);
/// A new connection has this long to make its first call before it can be made to give way.
const NEW: Duration = Duration::from_millis(250);
/// A search that found nothing idle is not made again for this long, so that refusing stays cheap.
const SEARCH_EVERY: Duration = Duration::from_millis(100);

/// The limits, and everything that holds part of one.
pub(in crate::grpc) struct Room {
    pub pools: Pools,
    connections: Mutex<Slab<Arc<Connection>>>,
}

/// Keeps a connection listed in the room, until this is dropped.
pub(in crate::grpc) struct Entry {
    pub connection: Arc<Connection>,
    room: Arc<Room>,
    key: usize,
}

impl Room {
    pub fn new(capacity: Capacity) -> Self {
        Self { pools: capacity.into(), connections: Mutex::default() }
    }

    /// Lists a connection that has just been accepted. It has no seat yet.
    pub fn enter(self: &Arc<Self>, peer: Peer) -> Entry {
        let connection = Arc::new(Connection::new(peer, Share::of(&self.pools.connections, false)));
        let key = self.connections.lock().insert(connection.clone());
        Entry { connection, room: self.clone(), key }
    }

    pub fn connections(&self) -> Vec<Arc<Connection>> {
        self.connections.lock().iter().map(|(_, connection)| connection.clone()).collect()
    }

    /// Closes the TCP connection without a seat that has been idle the longest. So a peer that is
    /// silent, or has no token, never takes the place of one that is being served.
    pub fn close_one_unseated(&self) {
        let is_waiting = |it: &Arc<Connection>| !it.is_seated() && !it.is_over_socket() && !it.is_closing();
        let waiting = self.connections().into_iter().filter(is_waiting);
        if let Some(connection) = longest_idle(waiting, Connection::idle_for, NEW) {
            connection.end(&self.pools.connections.eviction());
        }
    }

    /// Gives a connection its seat. The store's socket needs none, so that an operator can reach a
    /// server that has too many.
    pub(super) fn seat(&self, connection: &Connection) -> Result<()> {
        let pool = &self.pools.connections;
        while !connection.is_over_socket() && !connection.seat.try_resize(1) {
            let idle = search(pool, || {
                let seated = self.connections().into_iter().filter(|other| other.seat.holds_any_of(pool));
                longest_idle(seated, Connection::idle_for, IDLE)
            })?;
            idle.end(&pool.eviction());
            idle.seat.release();
        }
        connection.note_seated();
        Ok(())
    }

    /// Makes a call's `share` hold `amount`. If there is no room, it holds nothing.
    pub(super) fn resize(&self, share: &Share, amount: usize) -> Result<()> {
        let pool = &share.pool;
        while !share.try_resize(amount) {
            if amount > pool.most {
                return Err(pool.refusal());
            }
            // A health check must always get in, and a watch of health is only made again.
            let least = if Arc::ptr_eq(pool, &self.pools.probes) { Duration::ZERO } else { IDLE };
            let idle = search(pool, || {
                longest_idle(self.calls().filter(|call| call.holds_any_of(pool)), Call::idle_for, least)
            })?;
            idle.end(pool.eviction());
            idle.release();
        }
        Ok(())
    }

    /// Ends the call that has been idle the longest of those that can hold part of `--memory`.
    pub(super) fn free_memory(&self) {
        let may_hold = |call: &Arc<Call>| call.method.role == Some(Role::Admin) && call.ended().is_none();
        if let Some(idle) = longest_idle(self.calls().filter(may_hold), Call::idle_for, IDLE_WITH_MEMORY) {
            let problem =
                "other work was waiting for `--memory`, so the server ended this call, which had been idle the longest";
            idle.end(Reason::Overloaded.because(problem).remedy("Make the call again"));
        }
    }

    fn calls(&self) -> impl Iterator<Item = Arc<Call>> {
        self.connections().into_iter().flat_map(|connection| connection.calls())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.connection.seat.release();
        self.room.connections.lock().remove(self.key);
    }
}

/// The holder of part of `pool` that `find` gives, or else the pool's refusal.
fn search<T>(pool: &Pool, find: impl FnOnce() -> Option<T>) -> Result<T> {
    if pool.searched.elapsed().is_some_and(|since| since < SEARCH_EVERY) {
        return Err(pool.refusal());
    }
    find().ok_or_else(|| {
        pool.searched.restart();
        pool.refusal()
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
