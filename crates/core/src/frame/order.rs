//! Reads a column that puts rows in order.

use arrow_array::Array;
use jiff::SignedDuration;

use super::cells::for_each_text;
use super::missing::Missing;
use super::numbers::parse_number;
use super::repeats::{Repeats, read_each_value_once};
use super::time::Time;
use super::time_format::TimeFormat;
use super::times::read_time;
use crate::error::{Error, Reason, Result};

/// A key that orders times exactly: the nearest float, then what rounding to it lost.
/// Nanosecond counts are too large for a float alone.
pub type OrderKey = [i64; 2];

/// Reads numbers, dates or timestamps, and refuses a column that mixes numbers with dates.
#[derive(Debug, Default)]
pub struct OrderReader {
    holds_dates: Option<bool>,
    format: Option<TimeFormat>,
}

impl OrderReader {
    /// For a column whose dates may be in this `format`. It then holds no numbers.
    pub fn new(format: Option<TimeFormat>) -> Self {
        Self { holds_dates: None, format }
    }

    /// The time of every row in `array`.
    pub fn read(&mut self, array: &dyn Array, missing: &Missing) -> Result<Vec<OrderKey>> {
        if Repeats::are_in(array.data_type()) {
            let nulls = array.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid));
            return nulls.map_or_else(
                || read_each_value_once(array, [0; 2], |values| self.read(values, missing)),
                |row| Err(no_time().at_row(row)),
            );
        }
        let mut times = Vec::with_capacity(array.len());
        for_each_text(array, |text| self.parse(text.trim(), missing).map(|time| times.push(time)))?;
        Ok(times)
    }

    fn parse(&mut self, text: &str, missing: &Missing) -> Result<OrderKey> {
        let invalid = |problem| Reason::InvalidValue.because(problem).with_value(text);
        let number = parse_number(text, missing);
        if number.is_some_and(|x| x.is_nan() || missing.numbers().contains(&x)) {
            return Err(no_time());
        }
        let time = match number.filter(|x| x.is_finite() && self.format.is_none()) {
            Some(number) => text.parse().map_or_else(|_| [ordered(number), 0], from_integer),
            None => read_time(text, self.format.as_ref())
                .and_then(Time::since_epoch)
                .map(|since_epoch| from_integer(since_epoch.as_nanos()))
                .ok_or_else(|| invalid("is not a time").remedy("Use a number, or ISO 8601 such as 2026-03-31T14:00"))?,
        };
        if self.format.is_none() && *self.holds_dates.get_or_insert(number.is_none()) != number.is_none() {
            return Err(invalid("mixes numbers and dates in one column").remedy("Write every time the same way"));
        }
        Ok(time)
    }
}

fn no_time() -> Error {
    Reason::InvalidValue.because("the time is missing").remedy("Fill it in, or drop the row")
}

/// The key of the time that is so long `before` the date or timestamp with this `key`.
pub fn earlier_by([nearest, rest]: OrderKey, before: SignedDuration) -> OrderKey {
    let nearest = f64::from_bits(nearest.unsigned_abs()).copysign(nearest as f64);
    from_integer(nearest as i128 + i128::from(rest) - before.as_nanos())
}

fn from_integer(value: i128) -> OrderKey {
    let nearest = value as f64;
    [ordered(nearest), (value - nearest as i128) as i64]
}

/// An integer that sorts as `value` does.
fn ordered(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    if value < 0.0 { -magnitude } else { magnitude }
}
