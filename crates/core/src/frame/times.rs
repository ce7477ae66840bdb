//! Reads any column as times.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, TimeUnit};
use bytemuck::{Pod, Zeroable};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::cells::{cast, for_each_text, read_each_value_once};
use super::missing::Missing;
use crate::error::{Reason, Result};

/// An instant, a reading of a clock whose zone is not known, or missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Time {
    second: i64,
    nanosecond: i32,
    /// Which of the three it is. As an enum it could not be spilled as plain bytes.
    form: u32,
}

impl Time {
    /// No time.
    pub const MISSING: Self = Self { second: 0, nanosecond: 0, form: 0 };
    const WITHOUT_OFFSET: u32 = 1;
    const WITH_OFFSET: u32 = 2;

    /// A time that is the same instant everywhere.
    pub fn instant(instant: Timestamp) -> Self {
        Self { second: instant.as_second(), nanosecond: instant.subsec_nanosecond(), form: Self::WITH_OFFSET }
    }

    /// The instant, where a time without an offset is taken as UTC. `None` if it is missing.
    pub fn in_utc(self) -> Option<Timestamp> {
        Timestamp::new(self.second, self.nanosecond).ok().filter(|_| self != Self::MISSING)
    }

    /// Whether it came with an offset or a zone.
    pub fn has_offset(self) -> bool {
        self.form == Self::WITH_OFFSET
    }

    fn without_offset(in_utc: Timestamp) -> Self {
        Self { form: Self::WITHOUT_OFFSET, ..Self::instant(in_utc) }
    }

    fn parse(text: &str) -> Option<Self> {
        let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
        text.parse().ok().map(Self::instant).or_else(|| civil().map(Self::without_offset))
    }
}

/// An ISO 8601 date or time. One without an offset is taken as UTC.
pub fn parse_instant(text: &str) -> Option<Timestamp> {
    Time::parse(text)?.in_utc()
}

/// The times in `array`, which holds timestamps, dates or ISO 8601 text.
pub fn read_times(array: &dyn Array, missing: &Missing) -> Result<Vec<Time>> {
    match array.data_type() {
        DataType::Dictionary(..) => read_each_value_once(array, Time::MISSING, |values| read_times(values, missing)),
        DataType::Timestamp(unit, None) => from_ticks(array, *unit, Time::without_offset),
        DataType::Timestamp(unit, Some(_)) => from_ticks(array, *unit, Time::instant),
        _ => from_text(array, missing),
    }
}

fn from_ticks(array: &dyn Array, unit: TimeUnit, make: fn(Timestamp) -> Time) -> Result<Vec<Time>> {
    let read = |(row, ticks): (usize, Option<i64>)| {
        let Some(ticks) = ticks else { return Ok(Time::MISSING) };
        let instant = match unit {
            TimeUnit::Second => Timestamp::from_second(ticks),
            TimeUnit::Millisecond => Timestamp::from_millisecond(ticks),
            TimeUnit::Microsecond => Timestamp::from_microsecond(ticks),
            TimeUnit::Nanosecond => Timestamp::from_nanosecond(ticks.into()),
        };
        instant.map(make).map_err(|_| {
            let error = Reason::InvalidValue.because("is a time outside the years -9999 to 9999");
            error.with_value(ticks).at_row(row).remedy("Check the column's unit")
        })
    };
    cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().iter().enumerate().map(read).collect()
}

fn from_text(array: &dyn Array, missing: &Missing) -> Result<Vec<Time>> {
    let mut times = Vec::with_capacity(array.len());
    for_each_text(array, |text| {
        let time = if missing.is_quantity(text) { Some(Time::MISSING) } else { Time::parse(text.trim()) };
        times.push(time.ok_or_else(|| {
            let error = Reason::InvalidValue.because("is not a time").with_value(text);
            error.remedy("Use ISO 8601 such as 2026-03-31T14:00, or add it to the spec's `missing`")
        })?);
        Ok(())
    })?;
    Ok(times)
}
