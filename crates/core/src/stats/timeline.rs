//! Time cut into periods, and how far into them a version's knowledge goes.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Reason, Result};
use crate::frame::Time;
use crate::limits;

/// A period's number, from the one that starts with 1970 in UTC, or a count of periods.
pub type Period = i32;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// How much longer than labels take a period can be served and replaced, by default.
const GRACE: Period = 7;

/// A spec's `[time]`, in periods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeline {
    seconds: i64,
    /// How long after a row its label is known.
    pub label_delay: Period,
    /// How far back from the end of its rows a version can serve and replace periods.
    pub hold: Period,
}

/// Where a version's knowledge ends. Each is the first period that it lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Horizon {
    /// That of its rows: U.
    pub rows_until: Period,
    /// That of its labels: L.
    pub labels_until: Period,
}

/// What decides where the rows of a fit or an update end.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Cutoff {
    /// The end that the caller asks for.
    pub until: Option<Timestamp>,
    /// The time by the clock. The period that it is in is not yet whole.
    pub now: Timestamp,
}

impl Cutoff {
    /// At `until`, or else where the rows and the system's clock say.
    pub fn at(until: Option<Timestamp>) -> Self {
        Self { until, now: Timestamp::now() }
    }

    /// Refuses an end so late that the version could serve neither the present nor the `last` period with rows.
    pub fn refuse_far_future(self, timeline: &Timeline, last: Period) -> Result<()> {
        let Some(end) = self.until.map(|until| timeline.floor(until)) else { return Ok(()) };
        if end - timeline.hold <= timeline.floor(self.now).max(last + 1) {
            return Ok(());
        }
        Err(Reason::InvalidData
            .because(format_args!(
                "`--until` {} is so far past the rows and the clock that the version could serve no row before {}",
                timeline.name(end),
                timeline.name(end - timeline.hold)
            ))
            .remedy("Correct it"))
    }
}

impl Timeline {
    /// Reads the durations of a spec.
    pub fn new(every: &str, label_delay: Option<&str>, hold: Option<&str>) -> Result<Self> {
        let seconds = seconds_in(every).filter(|seconds| (HOUR..=366 * DAY).contains(seconds));
        let seconds = seconds.ok_or_else(|| invalid("every", every, "must be from an hour to a year"))?;
        let mut timeline = Self { seconds, label_delay: 0, hold: 0 };
        timeline.label_delay = label_delay.map_or(Ok(0), |text| timeline.count("label_delay", text))?;
        timeline.hold = hold.map_or(Ok(timeline.label_delay + GRACE), |text| timeline.count("hold", text))?;
        if timeline.hold < timeline.label_delay {
            return Err(invalid("hold", hold.unwrap_or_default(), "must be at least `label_delay`"));
        }
        Ok(timeline)
    }

    /// How many periods there are in the duration `text`, which is the value of this `option`.
    pub fn count(&self, option: &str, text: &str) -> Result<Period> {
        let seconds = seconds_in(text).filter(|seconds| seconds % self.seconds == 0);
        let problem = format_args!("must be a whole number of periods of {}", self.duration(1));
        let count = seconds.ok_or_else(|| invalid(option, text, problem))? / self.seconds;
        limits::PERIODS.check(count as usize).map_err(|error| error.remedy(format_args!("Shorten `{option}`")))?;
        Ok(count as Period)
    }

    /// So many periods, as a spec writes them.
    pub fn duration(&self, count: Period) -> String {
        let seconds = i64::from(count) * self.seconds;
        let units = [(DAY, "d"), (HOUR, "h"), (60, "m")];
        let (length, unit) = units.into_iter().find(|(length, _)| seconds % length == 0).unwrap_or((1, "s"));
        format!("{}{unit}", seconds / length)
    }

    /// How long so many periods are.
    pub fn length(&self, count: Period) -> SignedDuration {
        SignedDuration::from_secs(i64::from(count) * self.seconds)
    }

    /// The period of each of `times`. An error names its row by position.
    pub fn periods(&self, times: &[Time]) -> Result<Vec<Period>> {
        if let Some(row) = times.iter().position(|&time| time == Time::MISSING) {
            return Err(Reason::InvalidValue
                .because("the time is missing")
                .at_row(row)
                .remedy("Fill it in, or drop the row"));
        }
        Ok(times.iter().map(|time| self.containing(time.since_epoch().unwrap_or_default())).collect())
    }

    /// The period that `instant` is in.
    pub fn floor(&self, instant: Timestamp) -> Period {
        self.containing(instant.as_duration())
    }

    /// The first period that starts at or after `instant`.
    pub fn ceiling(&self, instant: Timestamp) -> Period {
        self.containing(instant.as_duration() - SignedDuration::from_nanos(1)) + 1
    }

    #[inline]
    fn containing(&self, since_epoch: SignedDuration) -> Period {
        let second = since_epoch.as_secs() - i64::from(since_epoch.subsec_nanos() < 0);
        second.div_euclid(self.seconds) as Period
    }

    /// When `period` starts, or the nearest instant that there is.
    pub fn start(&self, period: Period) -> Timestamp {
        let nearest = if period < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_duration(self.length(period)).unwrap_or(nearest)
    }

    /// When `period` starts, as people write it: a date if periods are whole days.
    pub fn name(&self, period: Period) -> String {
        let start = self.start(period);
        if self.seconds % DAY == 0 { start.strftime("%F").to_string() } else { start.to_string() }
    }
}

/// Months and years have no fixed length, and so none here.
fn seconds_in(text: &str) -> Option<i64> {
    let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    (duration.subsec_nanos() == 0 && !duration.is_negative()).then_some(duration.as_secs())
}

fn invalid(option: &str, text: &str, problem: impl std::fmt::Display) -> Error {
    let error = Reason::InvalidSpec.because(format_args!("for `{option}` {problem}")).with_value(text);
    error.remedy("Write hours, days or weeks, such as \"6h\", \"7d\" or \"2w\"")
}
