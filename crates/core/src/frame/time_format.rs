//! A way to write times that is not ISO 8601.

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::time::Time;

/// Which comes first in a date that ends with its year.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// `31/12/2026`
    DayFirst,
    /// `12/31/2026`
    MonthFirst,
}

/// A `strptime` pattern that can tell a time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TimeFormat(String);

impl TimeFormat {
    /// The pattern.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The time that `text` tells. A month or day that the pattern lacks is the first.
    pub(super) fn read(&self, text: &str) -> Option<Time> {
        let mut parts = BrokenDownTime::parse(&self.0, text).ok()?;
        if let Some(instant) = parts.timestamp() {
            return Some(Time::instant(instant.as_duration()));
        }
        // Jiff's `%Y` also takes `26`, which nobody means as the year 26.
        if parts.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
            return None;
        }
        let week = parts.iso_week().or(parts.sunday_based_week()).or(parts.monday_based_week());
        if parts.day().is_none() && parts.day_of_year().is_none() && week.is_none() {
            parts.set_month(parts.month().or(Some(1))).ok()?;
            parts.set_day(Some(1)).ok()?;
        }
        Some(Time::at(parts.to_datetime().ok()?, parts.offset()))
    }
}

impl TryFrom<String> for TimeFormat {
    type Error = String;

    /// Takes a pattern that reads the year back from what it writes.
    fn try_from(pattern: String) -> Result<Self, String> {
        const SAMPLE: DateTime = DateTime::constant(2026, 11, 23, 15, 45, 56, 0);
        let format = Self(pattern);
        let sample = SAMPLE.to_zoned_datetime(Offset::UTC.to_time_zone()).expect("UTC has every time");
        let written = BrokenDownTime::from(&sample).to_string(&format.0).map_err(|cause| cause.to_string())?;
        let parts = BrokenDownTime::parse(&format.0, &written).map_err(|cause| cause.to_string())?;
        let names_a_zone = format.0.split("%%").any(|piece| piece.contains("%Q") || piece.contains("%:Q"));
        if names_a_zone || parts.iana_time_zone().is_some() {
            return Err("a zone's name cannot be read from the cells. Use `%z` for an offset, or `zone`".to_owned());
        }
        match format.read(&written).and_then(Time::clock) {
            Some(clock) if clock.year() == SAMPLE.year() => Ok(format),
            _ => Err(format!("{:?} does not tell a date. Write a pattern such as \"%m/%d/%Y %H:%M\"", format.0)),
        }
    }
}
