//! The work that a server does between requests.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, Sender};
use fitstore_core::error::Result;
use jiff::Timestamp;

use crate::fleet::{Following, Hub};
use crate::splits::Traffic;
use crate::store::journal::{Retention, SteadyClock};
use crate::supervise;

const COUNT_EVERY: Duration = Duration::from_millis(10);
const MAINTAIN_JOURNAL_EVERY: Duration = Duration::from_secs(2);
/// A crash loses at most this much of the traffic statistics.
const SAVE_TRAFFIC_EVERY: Duration = Duration::from_secs(30);
/// Removing updates writes the catalog again, so it is done this often, or once in `--retain-for` if that is shorter.
const FORGET_UPDATES_EVERY: Duration = Duration::from_hours(1);
/// Traffic is saved early once it is spread over this many versions, which bounds its memory.
const MOST_UNSAVED_WINDOWS: usize = 64;

/// A thread that counts and saves traffic, packs the journal and applies retention.
pub struct Housekeeper {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

struct Chores {
    traffic: Arc<Traffic>,
    following: Arc<Following>,
    hub: Hub,
    retention: Retention,
    /// It runs with no retention too, so that it knows the true time if one is given later.
    clock: SteadyClock,
    has_warned: bool,
    maintained: Instant,
    saved: Instant,
    updates_forgotten: Option<Instant>,
}

impl Housekeeper {
    pub(crate) fn start(
        traffic: Arc<Traffic>,
        following: Arc<Following>,
        hub: Hub,
        retention: Retention,
    ) -> Result<Self> {
        let (stop, stopped) = crossbeam_channel::bounded(0);
        let clock = SteadyClock::start(&traffic.versions.store.journal);
        let mut chores = Chores {
            traffic,
            following,
            hub,
            retention,
            clock,
            has_warned: false,
            maintained: Instant::now(),
            saved: Instant::now(),
            updates_forgotten: None,
        };
        let thread = supervise::spawn("housekeeper", move || {
            while stopped.recv_timeout(COUNT_EVERY) == Err(RecvTimeoutError::Timeout) {
                chores.do_those_due();
            }
            chores.clock.stop(&chores.traffic.versions.store.journal);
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
        self.traffic.versions.catalog().flush();
        if self.traffic.count() > MOST_UNSAVED_WINDOWS || self.saved.elapsed() >= SAVE_TRAFFIC_EVERY {
            report(self.forget_traffic());
            report(self.traffic.save());
            report(self.hub.forget_the_silent());
            self.saved = Instant::now();
        }
        if self.maintained.elapsed() >= MAINTAIN_JOURNAL_EVERY {
            // Packing comes first so that sizes are final, but on a full disk only retention can make it room.
            report(self.traffic.versions.store.journal.pack());
            report(self.retain_journal());
            report(self.forget_updates());
            self.maintained = Instant::now();
        }
    }

    fn forget_traffic(&mut self) -> Result<()> {
        let now = self.now()?;
        let Some(cutoff) = self.retention.age.and_then(|age| now.checked_sub(age).ok()) else { return Ok(()) };
        let keep_from = self.following.standing().map_or(i64::MAX, |standing| standing.traffic_sent_before);
        self.traffic.forget_before(cutoff, keep_from)
    }

    fn forget_updates(&mut self) -> Result<()> {
        let is_due =
            |age: &Duration| self.updates_forgotten.is_none_or(|last| last.elapsed() >= FORGET_UPDATES_EVERY.min(*age));
        let Some(age) = self.retention.age.filter(is_due) else { return Ok(()) };
        self.updates_forgotten = Some(Instant::now());
        // A follower that is cut off goes on serving what it has, and its records are still to come.
        let silence = self.hub.followers().iter().map(|heard| heard.time.elapsed()).max().unwrap_or_default();
        let Ok(cutoff) = self.now()?.checked_sub(age.saturating_add(silence)) else { return Ok(()) };
        self.traffic.versions.forget_updates_before(cutoff)
    }

    fn retain_journal(&mut self) -> Result<()> {
        let now = self.now()?;
        let keep_from = self.following.standing().map_or(u64::MAX, |standing| standing.journal_sent);
        self.traffic.versions.store.journal.retain(self.retention, now, keep_from)
    }

    fn now(&mut self) -> Result<Timestamp> {
        let now = self.clock.now(&self.traffic.versions.store.journal)?;
        let is_in_doubt = self.retention.age.is_some() && self.clock.is_in_doubt();
        if is_in_doubt && !self.has_warned {
            tracing::warn!(
                "the clock has jumped, or the server has been off, so retention goes by {now:.0} and catches up gradually"
            );
        }
        self.has_warned = is_in_doubt;
        Ok(now)
    }
}

fn report(result: Result<()>) {
    if let Err(error) = result {
        tracing::error!(%error, "housekeeping failed, and will be tried again");
        std::thread::sleep(Duration::from_secs(1));
    }
}
