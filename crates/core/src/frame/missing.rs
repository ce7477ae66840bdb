//! The spellings of missing that a spec adds.

use super::spelling::{Category, canonical};

/// A spec's `missing` list, ready for text and for numbers: `"-999"` also covers −999.0.
#[derive(Debug, Clone, Default)]
pub struct Missing {
    texts: Vec<Category>,
    numbers: Vec<f64>,
}

impl Missing {
    /// Prepares `spellings`.
    pub fn new(spellings: &[Category]) -> Self {
        let numbers = spellings.iter().filter_map(|text| fast_float2::parse(text.as_ref()).ok());
        Self { texts: spellings.to_vec(), numbers: numbers.collect() }
    }

    /// Whether a canonical category is missing.
    pub(super) fn is_category(&self, key: &str) -> bool {
        key.is_empty() || self.texts.iter().any(|text| text.as_ref() == key)
    }

    /// Whether text is missing in a column of numbers or times, where `NA` can mean nothing else.
    pub(super) fn is_quantity(&self, text: &str) -> bool {
        let key = canonical(text);
        let usual = ["NA", "N/A", "NaN", "null", "None", "?"];
        self.is_category(&key) || usual.iter().any(|spelling| key.eq_ignore_ascii_case(spelling))
    }

    /// The numbers that stand for missing.
    pub(super) fn numbers(&self) -> &[f64] {
        &self.numbers
    }
}
