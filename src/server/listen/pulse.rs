//! Notices when no worker is free to answer calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::Handle;

const BEAT: Duration = Duration::from_millis(250);
const STUCK: Duration = Duration::from_secs(3);

/// How many beats the workers have left a trivial task waiting. Beats are counted, and not time, so
/// that a process that was paused as a whole does not look stuck.
#[derive(Clone, Default)]
pub(in crate::server) struct WorkerPulse(Arc<AtomicU32>);

impl WorkerPulse {
    /// Keeps giving `workers` such tasks. This never ends, and must run on another runtime.
    pub async fn keep_taking(&self, workers: &Handle) {
        loop {
            let task = workers.spawn(async {});
            tokio::time::sleep(BEAT).await;
            while !task.is_finished() {
                self.0.fetch_add(1, Relaxed);
                tokio::time::sleep(BEAT).await;
            }
            self.0.store(0, Relaxed);
        }
    }

    /// Why the server is not ready, if the workers are stuck.
    pub fn problem(&self) -> Option<String> {
        let waited = BEAT * self.0.load(Relaxed);
        (waited >= STUCK).then(|| {
            format!("every thread that answers calls has been stuck for {} s, as on a stalled disk", waited.as_secs())
        })
    }
}
