//! `date_diff`. A time with an offset is taken in UTC.

use crate::error::{Reason, Result};
use crate::frame::Time;

pub const DAY_SECONDS: i64 = 86_400;

/// What `date_diff` counts.
#[derive(Debug, Clone, Copy)]
pub enum Unit {
    /// Spans of so many months, from the year 0.
    Months(i64),
    /// Whole weeks between the two dates, whichever day they start on.
    Weeks,
    /// Spans of so many seconds, from 1970.
    Seconds(i64),
    /// Spans of which a second has so many.
    Fractions(i64),
}

impl Unit {
    /// The one that DuckDB calls `name`, in any case.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "millennium" | "millennia" => Self::Months(12_000),
            "century" | "centuries" => Self::Months(1200),
            "decade" | "decades" => Self::Months(120),
            "year" | "years" | "yr" | "y" => Self::Months(12),
            "quarter" | "quarters" => Self::Months(3),
            "month" | "months" | "mon" => Self::Months(1),
            "week" | "weeks" | "w" => Self::Weeks,
            "day" | "days" | "d" => Self::Seconds(DAY_SECONDS),
            "hour" | "hours" | "hr" | "h" => Self::Seconds(3600),
            "minute" | "minutes" | "min" | "m" => Self::Seconds(60),
            "second" | "seconds" | "sec" | "s" => Self::Seconds(1),
            "millisecond" | "milliseconds" | "ms" => Self::Fractions(1000),
            "microsecond" | "microseconds" | "us" => Self::Fractions(1_000_000),
            _ => {
                return Err(Reason::InvalidSpec
                    .because("there is no such unit")
                    .remedy("Use 'year', 'quarter', 'month', 'week', 'day', 'hour', 'minute' or 'second'"));
            }
        })
    }

    /// How many of its boundaries lie between two times.
    #[inline]
    pub fn between(self, start: Time, end: Time) -> Option<f64> {
        let crossed = self.count(end)? - self.count(start)?;
        Some(if let Self::Weeks = self { crossed / 7 } else { crossed } as f64)
    }

    /// The number of the span that `time` is in. For weeks, that of its day.
    #[inline]
    fn count(self, time: Time) -> Option<i64> {
        Some(match self {
            Self::Months(span) => {
                let clock = time.clock()?;
                (12 * i64::from(clock.year()) + i64::from(clock.month()) - 1).div_euclid(span)
            }
            // A division by a constant is several times as quick.
            Self::Weeks | Self::Seconds(DAY_SECONDS) => time.second()?.div_euclid(DAY_SECONDS),
            Self::Seconds(span) => time.second()?.div_euclid(span),
            Self::Fractions(parts) => time.since_epoch()?.as_nanos().div_euclid((1_000_000_000 / parts).into()) as i64,
        })
    }
}
