//! Whether a server is live and ready.
//!
//! A server is live unless only a restart can mend it. It is ready if it is live, and a call sent
//! to it now should succeed. Nothing is remembered, so it is ready again as soon as a cause is gone.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use fitstore_core::cancel::Cancel;
use fitstore_registry::supervise;

const WATCH_EVERY: Duration = Duration::from_millis(250);

/// What a health check asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    /// Whether the process should be left running.
    Liveness,
    /// Whether calls should be sent to it.
    Readiness,
}

type ReasonSource = dyn Fn() -> Vec<String> + Send + Sync;

/// Everything that can keep a server from being ready.
#[derive(Clone, Default)]
pub struct Health {
    closing: Cancel,
    sources: Vec<Arc<ReasonSource>>,
}

impl Health {
    /// The health of a server that raises `closing` when its shutdown begins.
    pub fn new(closing: Cancel) -> Self {
        Self { closing, sources: Vec::new() }
    }

    /// Makes it not ready for as long as `source` gives any reason. Anyone may read those.
    ///
    /// A source is asked several times a second, on the one thread that accepts connections. It must
    /// not touch the disk, nor take a lock that is held while the disk is used.
    pub fn unless<R: IntoIterator<Item: Display>>(mut self, source: impl Fn() -> R + Send + Sync + 'static) -> Self {
        self.sources.push(Arc::new(move || source().into_iter().map(|reason| reason.to_string()).collect()));
        self
    }

    /// Why `probe` fails. It passes if there is no reason.
    pub fn reasons(&self, probe: Probe) -> Vec<String> {
        let panicked = |name| format!("its {name} thread has panicked, so it needs a restart");
        let mut reasons: Vec<String> = supervise::panicked().into_iter().map(panicked).collect();
        if probe == Probe::Readiness {
            reasons.extend(self.is_closing().then(|| "it is shutting down".to_owned()));
            reasons.extend(self.sources.iter().flat_map(|source| source()));
        }
        reasons
    }

    /// Whether `probe` has no reason to fail.
    pub fn passes(&self, probe: Probe) -> bool {
        self.reasons(probe).is_empty()
    }

    /// Waits until `probe` no longer gives the answer `last`, and gives the new one. At shutdown, which
    /// a watch would otherwise hold up, it gives `None`.
    pub async fn next_change(&self, probe: Probe, last: Option<bool>) -> Option<bool> {
        loop {
            let is_closing = self.is_closing();
            let passes = self.passes(probe);
            if last != Some(passes) {
                return Some(passes);
            }
            if is_closing {
                return None;
            }
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }

    /// Logs each time that the server stops being ready, and is ready again. This never ends.
    pub async fn log_changes(&self) {
        let mut was_ready = true;
        loop {
            let reasons = self.reasons(Probe::Readiness);
            let is_ready = reasons.is_empty();
            if was_ready && !is_ready && !self.is_closing() {
                tracing::error!("not ready: {}", reasons.join("; "));
            } else if is_ready && !was_ready {
                tracing::info!("ready again");
            }
            was_ready = is_ready;
            tokio::time::sleep(WATCH_EVERY).await;
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing.check().is_err()
    }
}
