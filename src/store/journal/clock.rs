//! The time that retention goes by. It follows the system's clock, but never jumps ahead with it.
//!
//! A clock that is suddenly 500 days fast looks just like a server that was off for 500 days. So
//! a lead is not believed for an hour, and is then made up gradually. Removal can be late, but a
//! wrong clock must stay wrong for hours before it costs anything.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Journal;
use super::search::Filter;
use crate::error::Result;
use crate::store::catalog::Edit;

const KEY: &str = "clock";
/// How long the system's clock must stay ahead before it is followed.
const PROBATION: Duration = Duration::from_hours(1);
/// How many times faster than real time a lead is then made up: a day in an hour.
const CATCH_UP: u32 = 24;
/// A smaller lead is ordinary, after a restart, and is not worth a word.
const NOTABLE: Duration = Duration::from_hours(24);
const SAVE_EVERY: Duration = Duration::from_mins(10);

/// A clock that only moves as fast as time passes.
#[derive(Debug)]
pub struct SteadyClock {
    time: Timestamp,
    read: Instant,
    /// How long the system's clock has been ahead.
    ahead_for: Duration,
    saved: Option<Instant>,
}

impl SteadyClock {
    /// Starts where the last server's stopped, or else at the journal's latest record.
    pub fn resume(journal: &Journal) -> Result<Self> {
        let time = match journal.catalog.read_json(KEY)? {
            Some(time) => time,
            None => {
                let latest = journal.search(&Filter::default(), journal.end() - 1, 1)?.records.pop();
                latest.map_or_else(Timestamp::now, |record| record.time)
            }
        };
        let lead = Timestamp::now().duration_since(time);
        if lead.is_positive() && lead.unsigned_abs() > NOTABLE {
            tracing::warn!(
                "the clock is far ahead of {time:.0}, when this store was last used; retention follows it only gradually"
            );
        }
        Ok(Self { time, read: Instant::now(), ahead_for: Duration::ZERO, saved: None })
    }

    /// The time, which is also stored now and then.
    pub fn now(&mut self, journal: &Journal) -> Timestamp {
        let passed = std::mem::replace(&mut self.read, Instant::now()).elapsed();
        self.advance(Timestamp::now(), passed);
        if self.saved.is_none_or(|saved| saved.elapsed() >= SAVE_EVERY) {
            let time = serde_json::to_vec(&self.time).expect("a time is plain data");
            // An older time only makes retention later.
            journal.catalog.commit(&[Edit::Put(KEY.to_owned(), &time)]).ok();
            self.saved = Some(Instant::now());
        }
        self.time
    }

    fn advance(&mut self, system: Timestamp, passed: Duration) {
        let step = if self.ahead_for >= PROBATION { passed * CATCH_UP } else { passed };
        self.time = self.time.saturating_add(step).unwrap_or(self.time).min(system);
        let is_ahead = system.duration_since(self.time).unsigned_abs() > Duration::from_secs(1);
        self.ahead_for = if is_ahead { self.ahead_for + passed } else { Duration::ZERO };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);
    const DAY: Duration = Duration::from_hours(24);

    /// The clock's lead over the true time, after the system's has been ahead by `lead` for `minutes`.
    fn lead_after(lead: Duration, minutes: u32) -> Duration {
        let start = Timestamp::UNIX_EPOCH;
        let mut clock = SteadyClock { time: start, read: Instant::now(), ahead_for: Duration::ZERO, saved: None };
        (1..=minutes).for_each(|minute| clock.advance(start + MINUTE * minute + lead, MINUTE));
        clock.time.duration_since(start + MINUTE * minutes).unsigned_abs()
    }

    #[test]
    fn a_jump_counts_for_nothing_in_its_first_hour_and_is_then_made_up() {
        assert_eq!(lead_after(500 * DAY, 60), Duration::ZERO);
        assert!(lead_after(500 * DAY, 120) < DAY);
        assert_eq!(lead_after(3 * DAY, 5 * 60), 3 * DAY);
    }
}
