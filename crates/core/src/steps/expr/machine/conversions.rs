//! One type as another. What cannot be converted is missing.

use std::fmt::Write;

use jiff::SignedDuration;

use super::times::DAY_SECONDS;
use crate::frame::{Missing, Time, ValueType, parse_number};

/// Whether `text` spells a value that is held as `kind`, and that may have to be a truth.
pub fn spells(text: &str, kind: ValueType, is_truth: bool) -> bool {
    match kind {
        ValueType::Number if is_truth => read_truth(text).is_some(),
        ValueType::Number => read_number(text).is_some(),
        ValueType::Time => read_time(text).is_some(),
        ValueType::Text | ValueType::Category => true,
    }
}

/// Whether `text` would be missing in a column of numbers or times.
pub fn is_blank(text: &str) -> bool {
    !text.starts_with(|char: char| char.is_ascii_digit())
        && parse_number(text, &Missing::default()).is_some_and(f64::is_nan)
}

pub fn read_number(text: &str) -> Option<f64> {
    parse_number(text, &Missing::default()).filter(|number| number.is_finite())
}

/// A word for true or false, or a number, of which only zero is false.
#[inline]
pub fn read_truth(text: &str) -> Option<bool> {
    // Typed truths are all spelled so, and are told apart without a branch.
    if let (Some(first), Some(last)) = (text.as_bytes().first_chunk(), text.as_bytes().last_chunk()) {
        let is_true = (text.len() == 4) & (first == b"true");
        if is_true | ((text.len() == 5) & (first == b"fals") & (last == b"alse")) {
            return Some(is_true);
        }
    }
    let is_among = |words: [&str; 4]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    match text {
        "0" | "1" => Some(text == "1"),
        _ if is_among(["true", "t", "yes", "y"]) => Some(true),
        _ if is_among(["false", "f", "no", "n"]) => Some(false),
        _ => read_number(text).map(|number| number != 0.0),
    }
}

pub fn read_time(text: &str) -> Option<Time> {
    Time::parse(text.trim())
}

/// The midnight that starts the day of `time`.
pub fn to_date(time: Time) -> Option<Time> {
    let second = time.second()?;
    Some(Time::without_offset(SignedDuration::from_secs(second - second.rem_euclid(DAY_SECONDS))))
}

/// Appends `number` as DuckDB writes a DOUBLE: `7.0`, `0.0001`, `1e-05` and `1e+16`.
pub fn spell_number(number: f64, into: &mut String) {
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format(number);
    if let Some((digits, Ok(power))) = shortest.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        _ = write!(into, "{digits}e{power:+03}");
    } else if let Some((sign @ ("" | "-"), digits)) = shortest.split_once("0.0000") {
        // Zmij starts to use an exponent one power of ten later.
        let (first, rest) = digits.split_at(1);
        into.extend([sign, first, if rest.is_empty() { "" } else { "." }, rest, "e-05"]);
    } else {
        into.push_str(shortest);
    }
}

/// Appends `number` as its category is spelled, so that a whole one has no point.
pub fn spell_plainly(number: f64, into: &mut String) {
    match number as i64 {
        whole if whole as f64 == number && whole != i64::MAX => into.push_str(itoa::Buffer::new().format(whole)),
        _ => into.push_str(zmij::Buffer::new().format(number)),
    }
}
