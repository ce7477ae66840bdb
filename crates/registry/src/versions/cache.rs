//! Keeps the plans of recently used versions in memory.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use fitstore_core::digest::Digest;
use fitstore_core::transform::Plan;
use parking_lot::Mutex;

use super::version::{Version, VersionRecord};

/// The digest and stored size of each part of a version.
pub(super) type PartSizes = Vec<(Digest, usize)>;

/// Plans are dropped, least recently used first, to stay within a capacity. A part that several share counts once.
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
    versions: Vec<(Weak<Version>, PartSizes)>,
    /// The parts of those.
    parts: HashSet<Digest>,
    /// The bytes of those added since they were last weighed together.
    added: usize,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, loaded: Mutex::default(), clock: 0.into() }
    }

    pub fn count(&self) -> usize {
        self.loaded.lock().versions.iter().filter(|(version, _)| version.strong_count() > 0).count()
    }

    pub fn touch(&self, version: &Version) {
        version.last_used.store(self.clock.load(Relaxed), Relaxed);
    }

    /// How many of a version's stored bytes are not in memory as the `parts` of its relatives.
    pub fn unshared(&self, record: &VersionRecord, parts: &PartSizes) -> usize {
        self.loaded.lock().unshared(record, parts)
    }

    /// Puts a version's plan in memory, and makes room for it. A version that `is_pinned` stays, and takes no room.
    pub fn keep(
        &self,
        version: &Arc<Version>,
        plan: Arc<Plan>,
        parts: PartSizes,
        is_pinned: impl Fn(&VersionRecord) -> bool,
    ) {
        version.plan.store(Some(plan));
        version.last_used.store(self.clock.fetch_add(1, Relaxed) + 1, Relaxed);

        let mut loaded = self.loaded.lock();
        let bytes = loaded.unshared(&version.record, &parts);
        loaded.added += bytes;
        // Weighing visits every version, so it leaves room for a run of loads.
        let slack = self.capacity / 16;
        if loaded.added > slack {
            let room = (self.capacity - slack).saturating_sub(bytes);
            *loaded = std::mem::take(&mut *loaded).evict(room, is_pinned);
        }
        loaded.push(version, parts);
    }
}

impl Loaded {
    fn unshared(&self, record: &VersionRecord, parts: &PartSizes) -> usize {
        let shared = parts.iter().filter(|(part, _)| self.parts.contains(part)).map(|(_, bytes)| bytes);
        record.bytes.saturating_sub(shared.sum())
    }

    fn push(&mut self, version: &Arc<Version>, parts: PartSizes) {
        self.parts.extend(parts.iter().map(|&(part, _)| part));
        self.versions.push((Arc::downgrade(version), parts));
    }

    /// Drops plans until those that are not pinned fit in `room`, and gives the versions that keep theirs.
    fn evict(self, mut room: usize, is_pinned: impl Fn(&VersionRecord) -> bool) -> Self {
        let upgrade = |(version, parts): (Weak<Version>, _)| Some((version.upgrade()?, parts));
        let mut versions: Vec<_> = self.versions.into_iter().filter_map(upgrade).collect();
        versions.sort_by_cached_key(|(it, _)| Reverse((is_pinned(&it.record), it.last_used.load(Relaxed))));
        let mut kept = Self::default();
        for (version, parts) in versions {
            let bytes = if is_pinned(&version.record) { 0 } else { kept.unshared(&version.record, &parts) };
            match room.checked_sub(bytes) {
                Some(left) => {
                    room = left;
                    kept.push(&version, parts);
                }
                None => version.plan.store(None),
            }
        }
        kept
    }
}
