//! Parsers for the values of options.

use std::time::Duration;

use encoding_rs::Encoding;
use fitstore_core::frame::parse_instant;
use jiff::civil::date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

/// An ISO 8601 time, in UTC unless it has an offset, or how long ago, such as `24h` or `7d`.
pub(super) fn time(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    parse_instant(text)
        .or_else(|| Some(ago()?.timestamp()))
        .ok_or_else(|| "expected a time such as 2026-03-31T14:00Z, or an age such as 24h or 7d".to_owned())
}

/// A length of time, such as `30s`, `12h`, `90d`, `18mo` or `7y`. Months and years take the most days that they can.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let longest = |span: Span| {
        let leap_cycle = date(2000, 1, 1).series(1.month()).take(48);
        leap_cycle.map(|start| Some(span.abs().to_duration(start).ok()?.unsigned_abs())).max()?
    };
    let duration = text.parse().ok().and_then(longest);
    duration.ok_or_else(|| "expected a length of time such as 30s, 12h, 90d, 18mo or 7y".to_owned())
}

/// `KEY=VALUE`.
pub(super) fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}

/// One ASCII character, or `tab`.
pub(super) fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => Err("expected one character, or `tab`"),
    }
}

/// An encoding's name in the WHATWG standard, or as Python spells it.
pub(super) fn encoding(text: &str) -> Result<&'static Encoding, &'static str> {
    let name = text.to_lowercase();
    let label = match name.as_str() {
        "cp949" => "euc-kr",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp950" => "big5",
        "latin-1" => "latin1",
        "utf-8-sig" => "utf-8",
        label => label,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as utf-8, cp1252, cp949 or shift_jis")
}

/// A finite number that is not negative.
pub(super) fn threshold(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0).ok_or("expected a number such as 0.2")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_and_years_are_never_shorter_than_the_calendar_makes_them() {
        for (text, minutes) in [("18m", 18), ("400d", 400 * 1440), ("18mo", 550 * 1440), ("7y", 2557 * 1440)] {
            assert_eq!(duration(text), Ok(Duration::from_mins(minutes)), "{text}");
        }
        assert!(duration("19998y").is_err());
        assert!(time("1y").unwrap() < time("364d").unwrap());
    }
}
