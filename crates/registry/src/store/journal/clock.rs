//! The time that retention goes by. It follows the system's clock, but never jumps with it.
//!
//! A clock that is suddenly 500 days fast looks just like a server that was off for 500 days. So a
//! large difference is not believed for an hour, and is then made up gradually. Removal can be
//! late, but a wrong clock must stay wrong for over an hour before it costs anything.

use std::time::{Duration, Instant};

use fitstore_core::error::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::search::Filter;
use super::segments::Journal;
use crate::store::catalog::Edit;

const KEY: &str = "clock";
/// A difference up to this is believed at once, since it can do little harm.
const TOLERANCE: SignedDuration = SignedDuration::from_mins(5);
/// How long the system's clock must disagree before it is followed.
const PROBATION: SignedDuration = SignedDuration::from_hours(1);
/// How many times faster than real time a difference is then made up: a day in an hour.
const CATCH_UP: i32 = 24;
const SAVE_EVERY: Duration = Duration::from_mins(10);

/// A clock that only moves as fast as time passes.
#[derive(Debug)]
pub struct SteadyClock {
    /// `None` until the time is first asked for, so that a server starts without reading it.
    belief: Option<Belief>,
    /// The number of the last record from before this process.
    latest: u64,
    read: Instant,
    saved: Option<Instant>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Belief {
    time: Timestamp,
    /// For how much of servers' running time the system's clock has disagreed.
    doubted_for: SignedDuration,
}

impl SteadyClock {
    /// Starts where the last server's stopped, or else at the journal's latest record.
    pub fn start(journal: &Journal) -> Self {
        Self { belief: None, latest: journal.end() - 1, read: Instant::now(), saved: None }
    }

    /// The time, which is never later than the system's. It is also stored now and then.
    pub fn now(&mut self, journal: &Journal) -> Result<Timestamp> {
        let last = self.belief.map_or_else(|| Belief::read(journal, self.latest), Ok)?;
        let passed = std::mem::replace(&mut self.read, Instant::now()).elapsed();
        let system = Timestamp::now();
        let belief = *self.belief.insert(last.after(passed.try_into().unwrap_or_default(), system));
        if self.saved.is_none_or(|saved| saved.elapsed() >= SAVE_EVERY) {
            let json = serde_json::to_vec(&belief).expect("a time is plain data");
            // To fail only makes retention later.
            journal.catalog.commit(&[Edit::Put(KEY.to_owned(), &json)]).ok();
            self.saved = Some(Instant::now());
        }
        Ok(belief.time.min(system))
    }

    /// Whether it disagrees with the system's clock.
    pub fn is_in_doubt(&self) -> bool {
        self.belief.is_some_and(|belief| !belief.doubted_for.is_zero())
    }

    /// Leaves the time for the next server, unless this one was too brief to have asked for it.
    pub fn stop(mut self, journal: &Journal) {
        if self.saved.take().is_some() {
            self.now(journal).ok();
        }
    }
}

impl Belief {
    fn read(journal: &Journal, latest: u64) -> Result<Self> {
        if let Some(stored) = journal.catalog.read_json(KEY)? {
            return Ok(stored);
        }
        let record =
            journal.search(&Filter::default(), latest, 1)?.records.pop().filter(|record| record.number == latest);
        Ok(Self { time: record.map_or_else(Timestamp::now, |record| record.time), doubted_for: SignedDuration::ZERO })
    }

    fn after(self, passed: SignedDuration, system: Timestamp) -> Self {
        let lead = system.duration_since(self.time) - passed;
        if lead.abs() <= TOLERANCE {
            return Self { time: system, doubted_for: SignedDuration::ZERO };
        }
        let most = if self.doubted_for >= PROBATION { passed * CATCH_UP } else { SignedDuration::ZERO };
        let time = self.time.saturating_add(passed + lead.clamp(-most, most)).unwrap_or(self.time);
        Self { time, doubted_for: self.doubted_for + passed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many hours the clock is off, after the system's has been off by each of `spells`: so many
    /// days, for so many minutes.
    fn hours_off(spells: &[(i32, u32)]) -> i64 {
        let minute = SignedDuration::from_mins(1);
        let mut truth = Timestamp::UNIX_EPOCH;
        let mut belief = Belief { time: truth, doubted_for: SignedDuration::ZERO };
        for &(days, minutes) in spells {
            for _ in 0..minutes {
                truth += minute;
                belief = belief.after(minute, truth + SignedDuration::from_hours(24) * days);
            }
        }
        belief.time.duration_since(truth).as_hours()
    }

    #[test]
    fn a_jump_either_way_counts_for_nothing_in_its_first_hour_and_is_then_made_up() {
        for sign in [1, -1] {
            assert_eq!(hours_off(&[(500 * sign, 60)]), 0);
            assert_eq!(hours_off(&[(500 * sign, 59), (0, 1), (500 * sign, 59)]), 0);
            assert_eq!(hours_off(&[(500 * sign, 120)]), 24 * i64::from(sign));
            assert_eq!(hours_off(&[(500 * sign, 120), (0, 61)]), 0);
            assert_eq!(hours_off(&[(3 * sign, 5 * 60)]), 72 * i64::from(sign));
        }
    }
}
