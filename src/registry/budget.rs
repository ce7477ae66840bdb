//! The memory that a registry may use, and how work gets its share.

use std::ffi::c_long;
use std::sync::LazyLock;

use mimalloc::sys::mi_option_purge_delay;
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Registry, keys};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::memory::{Job, Lease, Pool, Pressure};
use crate::pipeline::Settings;

/// The most memory that this process can have.
static CEILING: LazyLock<usize> = LazyLock::new(|| {
    // These count memory that is mapped and never touched, as that of stacks and growing lists is.
    let mapped = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current.map(|bytes| bytes / 2));
    let least = mapped.into_iter().chain([physical_memory()]).flatten().min();
    usize::try_from(least.unwrap_or(ASSUMED_CEILING)).unwrap_or(usize::MAX)
});

/// For a system that does not say.
const ASSUMED_CEILING: u64 = 8 << 30;

/// The machine's memory, or the least limit of the control groups that this process is in.
fn physical_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let group = sysinfo::get_current_pid().ok().and_then(|us| {
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[us]), false, nothing);
        system.process(us)?.cgroup_limits()
    });
    let group = group.or_else(|| system.cgroup_limits()).map(|limits| limits.total_memory);
    group.into_iter().chain([system.total_memory()]).filter(|&bytes| bytes > 0).min()
}

/// The memory that a registry may use. The defaults are shares of what the process can have.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// For all heavy work together.
    pub fit: usize,
    /// For versions that no alias points to, counted as the bytes of their stored fits. A plan
    /// takes two to four times that.
    pub cache: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fit: *CEILING / 2, cache: (*CEILING / 32).min(256 << 20) }
    }
}

impl Budget {
    /// For drafts, counted as the bytes of their stored fits.
    pub fn drafts() -> usize {
        Self::default().cache
    }

    /// The default for the bytes of requests being handled and of transforms' replies.
    pub fn in_flight() -> usize {
        (*CEILING / 8).min(1 << 30)
    }
}

/// A budget in use.
#[derive(Debug)]
pub(super) struct Memory {
    pub budget: Budget,
    pub pool: Pool,
}

impl From<Budget> for Memory {
    fn from(budget: Budget) -> Self {
        Self { budget, pool: Pool::watched(budget.fit, tune_allocator) }
    }
}

/// The allocator keeps freed memory for a second, which is quicker but adds up to half to a job's
/// peak. So it does that only while there is plenty.
fn tune_allocator(pressure: Pressure) {
    static USUAL_DELAY: LazyLock<c_long> = LazyLock::new(|| mimalloc::option_get(mi_option_purge_delay));
    let usual = *USUAL_DELAY;
    match pressure {
        Pressure::High => {
            mimalloc::collect(true);
            mimalloc::option_set(mi_option_purge_delay, 0);
        }
        Pressure::Low => mimalloc::option_set(mi_option_purge_delay, usual),
    }
}

impl Registry {
    /// The memory that heavy work shares.
    pub fn pool(&self) -> &Pool {
        &self.memory.pool
    }

    /// The resources for one fit or observation, which `cancel` can stop.
    pub fn settings(&self, cancel: Cancel) -> Settings {
        Settings { spill_dir: self.directory().scratch(), ..Settings::new(self.pool().job(cancel)) }
    }

    /// Waits for room to load the store's fits and distributions one at a time, as a check does.
    pub fn room_to_check(&self, job: &Job) -> Result<Lease> {
        job.estimate(self.largest_value() * super::cache::LOADING)
    }

    /// Waits for room to read the store's values one at a time, as a backup does.
    pub fn room_to_back_up(&self, job: &Job) -> Result<Lease> {
        job.estimate(self.largest_value())
    }

    /// The stored size of the value of `key`. Damage is for whoever reads it to report.
    pub(super) fn stored_size(&self, key: &str) -> usize {
        self.catalog.size(key).ok().flatten().unwrap_or(0) as usize
    }

    fn largest_value(&self) -> usize {
        let large = [keys::FITS, keys::DISTRIBUTIONS].into_iter().flat_map(|prefix| self.catalog.keys(prefix));
        large.flatten().map(|key| self.stored_size(&key)).max().unwrap_or(0)
    }
}
