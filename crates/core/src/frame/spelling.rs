//! The one spelling of each category.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_normalization::{UnicodeNormalization, is_nfc};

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
#[inline]
pub(super) fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.iter().all(u8::is_ascii_digit)
}

/// A category written in a spec, as text, a number or a boolean.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Category(String);

impl Category {
    /// The category that `text` spells.
    pub fn new(text: &str) -> Self {
        Self(canonical(text).into_owned())
    }
}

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
        Ok(Self::new(&text))
    }
}
