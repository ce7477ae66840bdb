//! Keeps the plans of recently used versions in memory.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use fitstore_core::transform::Plan;
use parking_lot::Mutex;

use super::version::{Version, VersionRecord};

/// Plans are dropped, least recently used first, to stay within a capacity.
#[derive(Debug)]
pub(super) struct Cache {
    /// In the bytes of stored fits.
    capacity: usize,
    loaded: Mutex<Loaded>,
    /// Ticks at each load, which is the only time that recency matters.
    clock: AtomicU64,
}

#[derive(Debug, Default)]
struct Loaded {
    versions: Vec<Weak<Version>>,
    /// The bytes of those added since they were last weighed together.
    added: usize,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, loaded: Mutex::default(), clock: 0.into() }
    }

    pub fn count(&self) -> usize {
        self.loaded.lock().versions.iter().filter(|version| version.strong_count() > 0).count()
    }

    pub fn touch(&self, version: &Version) {
        version.last_used.store(self.clock.load(Relaxed), Relaxed);
    }

    /// Puts a version's plan in memory, and makes room for it. A version that `is_pinned` stays, and takes no room.
    pub fn keep(&self, version: &Arc<Version>, plan: Arc<Plan>, is_pinned: impl Fn(&VersionRecord) -> bool) {
        version.plan.store(Some(plan));
        version.last_used.store(self.clock.fetch_add(1, Relaxed) + 1, Relaxed);

        let mut loaded = self.loaded.lock();
        loaded.added += version.record.bytes;
        // Weighing visits every version, so it leaves room for a run of loads.
        let slack = self.capacity / 16;
        if loaded.added > slack {
            let room = (self.capacity - slack).saturating_sub(version.record.bytes);
            *loaded = Loaded { versions: evict(&loaded.versions, room, is_pinned), added: 0 };
        }
        loaded.versions.push(Arc::downgrade(version));
    }
}

/// Drops plans until those that are not pinned fit in `room`, and gives the versions that keep theirs.
fn evict(loaded: &[Weak<Version>], mut room: usize, is_pinned: impl Fn(&VersionRecord) -> bool) -> Vec<Weak<Version>> {
    let mut versions: Vec<Arc<Version>> = loaded.iter().filter_map(Weak::upgrade).collect();
    versions.sort_by_cached_key(|version| Reverse(version.last_used.load(Relaxed)));
    let mut stays =
        |record: &VersionRecord| is_pinned(record) || room.checked_sub(record.bytes).map(|left| room = left).is_some();
    versions.extract_if(.., |version| !stays(&version.record)).for_each(|version| version.plan.store(None));
    versions.iter().map(Arc::downgrade).collect()
}
