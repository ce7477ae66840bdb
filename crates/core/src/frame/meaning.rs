//! What a category's text means to the programs that carry it: pandas reads `020` as 20, and `NA` as NaN.

use super::time::Time;
use super::widths::{LAST_EXACT_INTEGER, shortest};

/// What all the spellings of one value have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    Missing,
    Truth(bool),
    Integer(i128),
    /// The bits of the [`shortest`] float.
    Fraction(u64),
    /// Nanoseconds since 1970 began in UTC.
    Instant(i128),
}

impl Meaning {
    /// That of a canonical `key`, if it is missing, a number or an instant.
    pub fn of(key: &str) -> Option<Self> {
        match key.as_bytes() {
            _ if spells_missing(key) => Some(Self::Missing),
            [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..] => Self::of_time(Time::parse(key)?),
            [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => Self::of_number(key),
            _ => None,
        }
    }

    /// That of `key` in a column of truths. Elsewhere `f` and `n` are only letters.
    pub fn of_truth(key: &str) -> Option<Self> {
        let is_among = |words: [&str; 5]| words.iter().any(|word| key.eq_ignore_ascii_case(word));
        let is_true = is_among(["true", "1", "t", "yes", "y"]);
        (is_true || is_among(["false", "0", "f", "no", "n"])).then_some(Self::Truth(is_true))
    }

    pub fn of_time(time: Time) -> Option<Self> {
        time.since_epoch().map(|since_epoch| Self::Instant(since_epoch.as_nanos()))
    }

    fn of_number(key: &str) -> Option<Self> {
        if let Ok(integer) = key.trim_end_matches('0').strip_suffix('.').unwrap_or(key).parse() {
            return Some(Self::Integer(integer));
        }
        let number = fast_float2::parse::<f64, _>(key).ok().filter(|x| x.abs() <= LAST_EXACT_INTEGER)?;
        Some(if number.fract() == 0.0 {
            Self::Integer(number as i128)
        } else {
            Self::Fraction(shortest(number).to_bits())
        })
    }

    /// Whether the text `key`, which has this meaning, is more likely a label than a number. It is if it has
    /// an exponent, or a fraction that ends in 0: version `3.10` is not `3.1`.
    pub fn is_label(self, key: &str) -> bool {
        matches!(self, Self::Integer(_) | Self::Fraction(_))
            && (key.contains(['e', 'E']) || (key.ends_with('0') && key.contains('.')))
    }
}

/// Whether pandas reads this text as missing.
pub(crate) fn spells_missing(key: &str) -> bool {
    matches!(key, "" | "NA" | "N/A" | "n/a" | "<NA>" | "#NA" | "#N/A" | "#N/A N/A" | "None" | "NULL" | "null")
        || matches!(key, "NaN" | "nan" | "-NaN" | "-nan" | "1.#IND" | "-1.#IND" | "1.#QNAN" | "-1.#QNAN")
}
