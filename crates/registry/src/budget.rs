//! The memory that a registry may use.

use std::ffi::c_long;
use std::sync::LazyLock;

use fitstore_core::memory::{Pool, Pressure};
use mimalloc::sys::mi_option_purge_delay;
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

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
    pub work: usize,
    /// For versions that no alias points to, counted as the bytes of their stored fits. A plan
    /// takes two to four times that.
    pub cache: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { work: *CEILING / 2, cache: (*CEILING / 32).min(256 << 20) }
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

    pub(crate) fn pool(self) -> Pool {
        Pool::watched(self.work, tune_allocator)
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
