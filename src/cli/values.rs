//! Parsers for the values of options.

use std::time::Duration;

use encoding_rs::Encoding;
use fitstore_core::frame::parse_instant;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// An ISO 8601 time, in UTC unless it has an offset, or how long ago, such as `24h` or `7d`.
pub(super) fn time(text: &str) -> Result<Timestamp, String> {
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?).ok();
    parse_instant(text)
        .or_else(ago)
        .ok_or_else(|| "expected a time such as 2026-03-31T14:00Z, or an age such as 24h or 7d".to_owned())
}

/// A length of time, such as `30s`, `12h` or `90d`.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.map(|span| span.unsigned_abs()).map_err(|_| "expected a length of time such as 30s, 12h or 90d".to_owned())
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
