//! Reads any column as times.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, TimeUnit};
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::cells::{cast, for_each_text};
use super::missing::Missing;
use super::repeats::{Repeats, read_each_value_once};
use super::spelling::canonical;
use super::time::{EPOCH, Time};
use super::time_format::TimeFormat;
use crate::error::{Error, Reason, Result};

/// The times in `array`, which holds timestamps, dates or text in this `format` or in ISO 8601.
pub fn read_times(array: &dyn Array, missing: &Missing, format: Option<&TimeFormat>) -> Result<Vec<Time>> {
    let mut times = match array.data_type() {
        kind if Repeats::are_in(kind) => {
            read_each_value_once(array, Time::MISSING, |values| read_times(values, missing, format))
        }
        DataType::Timestamp(unit, None) => from_ticks(array, *unit, Time::without_offset),
        DataType::Timestamp(unit, Some(_)) => from_ticks(array, *unit, Time::instant),
        DataType::Date32 | DataType::Date64 => {
            let midnights = cast(array, &DataType::Timestamp(TimeUnit::Millisecond, None))?;
            from_ticks(&midnights, TimeUnit::Millisecond, Time::without_offset)
        }
        _ => from_text(array, missing, format),
    }?;
    times.iter_mut().filter(|time| missing.is_time(**time)).for_each(|time| *time = Time::MISSING);
    Ok(times)
}

fn from_ticks(array: &dyn Array, unit: TimeUnit, make: impl Fn(SignedDuration) -> Time) -> Result<Vec<Time>> {
    let years = DateTime::MIN.duration_since(EPOCH)..=DateTime::MAX.duration_since(EPOCH);
    let read = |(row, ticks): (usize, Option<i64>)| {
        let Some(ticks) = ticks else { return Ok(Time::MISSING) };
        let since_epoch = match unit {
            TimeUnit::Second => SignedDuration::from_secs(ticks),
            TimeUnit::Millisecond => SignedDuration::from_millis(ticks),
            TimeUnit::Microsecond => SignedDuration::from_micros(ticks),
            TimeUnit::Nanosecond => SignedDuration::from_nanos(ticks),
        };
        years.contains(&since_epoch).then(|| make(since_epoch)).ok_or_else(|| {
            let error = Reason::InvalidValue.because("is a time outside the years -9999 to 9999");
            error.with_value(ticks).at_row(row).remedy("Check the column's unit")
        })
    };
    let mut times = Vec::with_capacity(array.len());
    for cell in cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().iter().enumerate() {
        times.push(read(cell)?);
    }
    Ok(times)
}

fn from_text(array: &dyn Array, missing: &Missing, format: Option<&TimeFormat>) -> Result<Vec<Time>> {
    let mut times = Vec::with_capacity(array.len());
    for_each_text(array, |text| {
        let time = match read_time(text, format) {
            time @ Some(_) if !missing.has_markers() => time,
            _ if missing.is_quantity(text) => Some(Time::MISSING),
            time => time,
        };
        times.push(time.ok_or_else(|| not_a_time(text, format))?);
        Ok(())
    })?;
    Ok(times)
}

/// The `format` comes first, since text such as `10111213` can fit both.
pub(crate) fn read_time(text: &str, format: Option<&TimeFormat>) -> Option<Time> {
    // A column of numbers such as 20260331 becomes floats as soon as one is missing.
    format.and_then(|format| format.read(&canonical(text))).or_else(|| Time::parse(text.trim()))
}

fn not_a_time(text: &str, format: Option<&TimeFormat>) -> Error {
    let other_way = match format {
        Some(format) => format!("the format {:?}", format.as_str()),
        None => "give its `date` step a `format`".to_owned(),
    };
    let error = Reason::InvalidValue.because("is not a time").with_value(text);
    error.remedy(format_args!(
        "Use ISO 8601 such as 2026-03-31T14:00, or {other_way}, or add it to the spec's `missing`"
    ))
}
