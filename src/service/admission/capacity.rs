//! How much a server takes on at once, and the count of what is in use. Nothing ever queues.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fitstore_core::error::{Error, Reason};
use fitstore_core::limits;

use super::stopwatch::Stopwatch;

/// What the store's socket can always have, however much TCP is using.
const OWNER_CALLS: usize = 16;
const OWNER_FITS: usize = 1;
const OWNER_BYTES: usize = 2 * limits::MESSAGE_BYTES.most;
/// Each connection may watch the server's health, and this many more checks may be in progress.
const SPARE_PROBES: usize = 256;

/// The most of each thing that may be in use together.
#[derive(Debug, Clone, Copy)]
pub struct Capacity {
    /// TCP connections that have made a call.
    pub connections: usize,
    /// Calls and streams.
    pub calls: usize,
    /// Fits, observations, re-smoothings and imports.
    pub fits: usize,
    /// The bytes of requests being handled and of transforms' replies.
    pub bytes: usize,
}

impl Capacity {
    /// For a process that has no caller but itself.
    pub const UNLIMITED: Self =
        Self { connections: usize::MAX, calls: usize::MAX, fits: usize::MAX, bytes: usize::MAX };
}

pub(super) struct Quotas {
    pub connections: Arc<Quota>,
    pub calls: Arc<Quota>,
    pub fits: Arc<Quota>,
    pub bytes: Arc<Quota>,
    /// Anyone may check health, so those calls must take nothing from the others.
    pub probes: Arc<Quota>,
}

impl From<Capacity> for Quotas {
    fn from(capacity: Capacity) -> Self {
        Self {
            connections: Quota::new(capacity.connections, 0, "connections (`--max-connections`)"),
            calls: Quota::new(capacity.calls, OWNER_CALLS, "calls in progress (`--max-calls`)"),
            fits: Quota::new(capacity.fits, OWNER_FITS, "fits in progress (`--max-fits`)"),
            bytes: Quota::new(capacity.bytes, OWNER_BYTES, "bytes in flight (`--max-in-flight`)"),
            probes: Quota::new(capacity.connections.saturating_add(SPARE_PROBES), OWNER_CALLS, "health checks"),
        }
    }
}

/// A counted resource.
#[derive(Debug)]
pub(super) struct Quota {
    pub most: usize,
    what: &'static str,
    used: AtomicUsize,
    /// The store's socket may go beyond `most` while it has no more than this.
    reserve: usize,
    used_locally: AtomicUsize,
    /// Since a search last found nothing idle that holds any of it.
    pub searched: Stopwatch,
}

/// Part of a quota, which is given back when this is dropped.
#[derive(Debug)]
pub(super) struct Share {
    pub quota: Arc<Quota>,
    held: AtomicUsize,
    is_local: bool,
}

impl Quota {
    fn new(most: usize, reserve: usize, what: &'static str) -> Arc<Self> {
        let reserve = reserve.min(most);
        Arc::new(Self { most, what, used: 0.into(), reserve, used_locally: 0.into(), searched: Stopwatch::default() })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn refusal(&self) -> Error {
        Reason::Overloaded
            .because(format_args!("the server is at its limit of {} {}", self.most, self.what))
            .remedy("Try again shortly")
    }

    /// What a call is told when it gives way to another.
    pub fn eviction(&self) -> Error {
        Reason::Overloaded
            .because(format_args!(
                "the server reached its limit of {} {}, and ended this call, which had been idle the longest",
                self.most, self.what
            ))
            .remedy("Make the call again")
    }
}

impl Share {
    /// A share that holds nothing yet.
    pub fn of(quota: &Arc<Quota>, is_local: bool) -> Self {
        Self { quota: quota.clone(), held: 0.into(), is_local }
    }

    pub fn holds_any_of(&self, quota: &Arc<Quota>) -> bool {
        Arc::ptr_eq(&self.quota, quota) && self.held.load(Relaxed) > 0
    }

    /// Gives back what it held, and says how much that was.
    pub fn release(&self) -> usize {
        let held = self.held.swap(0, Relaxed);
        if held > 0 {
            self.quota.used.fetch_sub(held, Relaxed);
            if self.is_local {
                self.quota.used_locally.fetch_sub(held, Relaxed);
            }
        }
        held
    }

    /// Holds `amount` in place of what it held. If there is no room, it holds nothing.
    #[must_use]
    pub fn try_resize(&self, amount: usize) -> bool {
        self.release();
        let quota = &self.quota;
        if amount == 0 || amount > quota.most {
            return amount == 0;
        }
        let is_reserved = self.is_local && quota.used_locally.fetch_add(amount, Relaxed) + amount <= quota.reserve;
        let fits = |used: usize| used.checked_add(amount).filter(|&total| total <= quota.most || is_reserved);
        let has_room = quota.used.fetch_update(Relaxed, Relaxed, fits).is_ok();
        if has_room {
            self.held.fetch_add(amount, Relaxed);
        } else if self.is_local {
            quota.used_locally.fetch_sub(amount, Relaxed);
        }
        has_room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.release();
    }
}
