//! How long something has been so, kept without a lock.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The microsecond, from 1, at which it was started. Zero while it is stopped.
#[derive(Debug, Default)]
pub(super) struct Stopwatch(AtomicU64);

impl Stopwatch {
    pub fn started() -> Self {
        Self(now().into())
    }

    /// Starts it, unless it is running.
    pub fn start(&self) {
        if self.0.load(Relaxed) == 0 {
            self.restart();
        }
    }

    pub fn restart(&self) {
        self.0.store(now(), Relaxed);
    }

    pub fn stop(&self) {
        self.0.store(0, Relaxed);
    }

    /// `None` if it is stopped.
    pub fn elapsed(&self) -> Option<Duration> {
        let start = self.0.load(Relaxed);
        (start > 0).then(|| Duration::from_micros(now().saturating_sub(start)))
    }
}

fn now() -> u64 {
    EPOCH.elapsed().as_micros() as u64 + 1
}
