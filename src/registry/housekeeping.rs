//! The work that a server does between requests.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, Sender};

use super::Registry;
use crate::error::Result;
use crate::store::journal::{Retention, SteadyClock};
use crate::supervise;

const COUNT_EVERY: Duration = Duration::from_millis(10);
const MAINTAIN_JOURNAL_EVERY: Duration = Duration::from_secs(2);
/// A crash loses at most this much of the traffic statistics.
const SAVE_TRAFFIC_EVERY: Duration = Duration::from_secs(30);
/// Traffic is saved early once it is spread over this many versions, which bounds its memory.
const MOST_UNSAVED_WINDOWS: usize = 64;

/// A thread that counts and saves traffic, packs the journal and applies retention.
pub struct Housekeeper {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

struct Chores {
    registry: Arc<Registry>,
    retention: Retention,
    /// Only a retention by age needs one.
    clock: Option<SteadyClock>,
    maintained: Instant,
    saved: Instant,
}

impl Housekeeper {
    /// Starts the thread.
    pub fn start(registry: Arc<Registry>, retention: Retention) -> Result<Self> {
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let clock = retention.age.map(|_| SteadyClock::resume(&registry.journal)).transpose()?;
        let mut chores = Chores { registry, retention, clock, maintained: Instant::now(), saved: Instant::now() };
        let thread = supervise::spawn("housekeeper", move || {
            while stopped.recv_timeout(COUNT_EVERY) == Err(RecvTimeoutError::Timeout) {
                chores.do_those_due();
            }
        })?;
        Ok(Self { stop, thread })
    }

    /// Stops the thread and waits for it.
    pub fn stop(self) {
        drop(self.stop);
        if self.thread.join().is_err() {
            tracing::error!("housekeeping had stopped early");
        }
    }
}

impl Chores {
    fn do_those_due(&mut self) {
        if self.registry.traffic.count() > MOST_UNSAVED_WINDOWS || self.saved.elapsed() >= SAVE_TRAFFIC_EVERY {
            report(self.forget_traffic());
            report(self.registry.save_traffic());
            report(self.registry.roster.forget_the_silent(&self.registry.catalog));
            self.saved = Instant::now();
        }
        if self.maintained.elapsed() >= MAINTAIN_JOURNAL_EVERY {
            // Packing comes first so that sizes are final, but on a full disk only retention can make it room.
            report(self.registry.journal.pack());
            report(self.retain_journal());
            self.maintained = Instant::now();
        }
    }

    fn forget_traffic(&mut self) -> Result<()> {
        let now = self.clock.as_mut().map(|clock| clock.now(&self.registry.journal));
        let Some(cutoff) = now.zip(self.retention.age).and_then(|(now, age)| now.checked_sub(age).ok()) else {
            return Ok(());
        };
        let following = *self.registry.following.lock();
        self.registry.forget_traffic_before(cutoff, following)
    }

    fn retain_journal(&mut self) -> Result<()> {
        let journal = &self.registry.journal;
        let now = self.clock.as_mut().map(|clock| clock.now(journal)).unwrap_or_default();
        let keep_from = self.registry.following.lock().map_or(u64::MAX, |state| state.journal_sent);
        journal.retain(self.retention, now, keep_from)
    }
}

fn report(result: Result<()>) {
    if let Err(error) = result {
        tracing::error!(%error, "housekeeping failed, and will be tried again");
        std::thread::sleep(Duration::from_secs(1));
    }
}
