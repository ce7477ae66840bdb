//! The spellings of missing that a spec adds.

use arrow_array::Float64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::DataType;

use super::cells::cast;
use super::meaning::Meaning;
use super::rules::CellRules;
use super::spelling::{Category, canonical};
use super::time::Time;
use super::widths::{LAST_EXACT_INTEGER, shortest, widened};
use crate::error::Result;

/// A spec's `missing` list, ready for cells of any type: `"-999"` also covers −999.0.
#[derive(Debug, Clone, Default)]
pub struct Missing {
    texts: Vec<Category>,
    numbers: Vec<f64>,
    /// Those of the numbers and instants, if the rules match other spellings.
    meanings: Vec<Meaning>,
    rules: CellRules,
}

impl Missing {
    /// Prepares `spellings` for a new fit.
    pub fn new(spellings: &[Category]) -> Self {
        Self::under(CellRules::LATEST, spellings)
    }

    /// Prepares `spellings` for a fit that has these `rules`.
    pub fn under(rules: CellRules, spellings: &[Category]) -> Self {
        let numbers = spellings.iter().filter_map(|text| fast_float2::parse(text.as_ref()).ok());
        let mut missing = Self { texts: spellings.to_vec(), numbers: numbers.collect(), meanings: Vec::new(), rules };
        if rules == CellRules::Respelling {
            missing.numbers.extend(missing.numbers.clone().into_iter().flat_map(at_other_widths));
            let meanings = spellings.iter().filter_map(|text| Meaning::of(text.as_ref()));
            missing.meanings = meanings.filter(|&meaning| meaning != Meaning::Missing).collect();
        }
        missing
    }

    /// Whether anything but blank text is missing.
    pub(super) fn has_markers(&self) -> bool {
        !self.texts.is_empty()
    }

    /// Whether a canonical category is missing.
    pub(super) fn is_category(&self, key: &str) -> bool {
        key.is_empty() || self.texts.iter().any(|text| text.as_ref() == key)
    }

    /// Whether a cell is missing as a category, however it spells a marker. Text that spells an integer is
    /// a code, though: `00` need not be the marker `0`.
    #[inline]
    pub(super) fn is_cell(&self, key: &str, is_typed_number: bool) -> bool {
        let is_marker = |meaning: Meaning| {
            let is_code = || matches!(meaning, Meaning::Integer(_)) || meaning.is_label(key);
            self.meanings.contains(&meaning) && (is_typed_number || !is_code())
        };
        self.is_category(key) || (!self.meanings.is_empty() && Meaning::of(key).is_some_and(is_marker))
    }

    /// Whether a marker spells this `time`.
    #[inline]
    pub(super) fn is_time(&self, time: Time) -> bool {
        self.meanings.iter().any(|&meaning| Some(meaning) == Meaning::of_time(time))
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

    /// What those numbers were rounded to, if a column of this `kind` is narrower than they are.
    pub(super) fn numbers_rounded_to(&self, kind: &DataType) -> Result<Vec<f64>> {
        let is_narrow = matches!(kind, DataType::Float16 | DataType::Float32);
        if self.numbers.is_empty() || !is_narrow || self.rules == CellRules::Canonical {
            return Ok(Vec::new());
        }
        let rounded = cast(&cast(&Float64Array::from(self.numbers.clone()), kind)?, &DataType::Float64)?;
        Ok(rounded.as_primitive::<Float64Type>().values().iter().copied().filter(|x| x.is_finite()).collect())
    }
}

/// The other forms of a `marker` that a float32 can spell. An integer has none, since its neighbours are data.
fn at_other_widths(marker: f64) -> Vec<f64> {
    let printed = shortest(f64::from(marker as f32));
    let is_integer = marker.fract() == 0.0 && marker.abs() <= LAST_EXACT_INTEGER;
    if is_integer || printed != shortest(marker) {
        return Vec::new();
    }
    widened(marker as f32).chain([printed]).filter(|&other| other != marker).collect()
}
