//! The one spelling of each category, and their order.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::error::{Reason, Result};

/// The spelling that `text` shares with every other way to write the same category.
///
/// Applying it twice changes nothing, which lets a dictionary be probed with raw text first.
pub fn canonical(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    match text {
        "True" | "TRUE" => "true".into(),
        "False" | "FALSE" => "false".into(),
        "-0.0" => "0".into(),
        _ => match text.strip_suffix(".0") {
            Some(whole) if is_integer(whole) => whole.into(),
            _ if text.is_ascii() || is_nfc(text) => text.into(),
            _ => text.nfc().collect::<String>().into(),
        },
    }
}

/// Whether `text` is an integer as a program prints one: no plus sign and no leading zero.
fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.iter().all(u8::is_ascii_digit)
}

/// Calls `then` with the category that a float stands for; NaN gives the blank one.
pub(super) fn with_float_text<F>(value: F, then: impl FnOnce(&str)) -> Result<()>
where
    F: zmij::Float + Into<f64> + Copy,
{
    const LAST_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
    let wide: f64 = value.into();
    if wide.abs() > LAST_EXACT_INTEGER {
        return Err(Reason::InvalidValue
            .because("is a float beyond 2^53, which cannot tell categories apart")
            .with_value(zmij::Buffer::new().format(value))
            .remedy("Send the column as integers or text"));
    }
    match wide {
        _ if wide.is_nan() => then(""),
        _ if wide == (wide as i64) as f64 => then(itoa::Buffer::new().format(wide as i64)),
        _ => then(zmij::Buffer::new().format_finite(value)),
    }
    Ok(())
}

/// Sorts `items` by their categories: as numbers when all are integers, otherwise by bytes.
pub fn sort_categories<'a, T>(items: &mut [T], key: impl Fn(&T) -> &'a str) {
    if items.iter().all(|item| key(item).parse::<i128>().is_ok()) {
        items.sort_by_cached_key(|item| (key(item).parse::<i128>().ok(), key(item)));
    } else {
        items.sort_unstable_by_key(|item| key(item));
    }
}

/// A category written in a spec, as text, a number or a boolean.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Category(String);

impl AsRef<str> for Category {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Category {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde_json::Value;
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            scalar @ (Value::Number(_) | Value::Bool(_)) => scalar.to_string(),
            _ => return Err(de::Error::custom("expected text, a number or a boolean")),
        };
        Ok(Self(canonical(&text).into_owned()))
    }
}
