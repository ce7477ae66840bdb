//! Reads any column as categories.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, GenericStringArray, LargeStringArray, OffsetSizeTrait, PrimitiveArray,
};
use arrow_schema::DataType;

use super::cells::{as_text, cast, read_each_value_once};
use super::code::{Code, MISSING, UNSEEN};
use super::dictionary::Dictionary;
use super::missing::Missing;
use super::spelling::{canonical, with_float_text};
use crate::error::Result;
use crate::limits;

/// A dictionary, and what it does with a category that it lacks: `&Dictionary` calls it
/// [`UNSEEN`], and `&mut Dictionary` adds it.
pub trait Coder: Send + Sync {
    /// The categories so far.
    fn dictionary(&self) -> &Dictionary;

    /// The code of a canonical `key`.
    fn code_of_canonical(&mut self, key: &str) -> Result<Code>;

    /// The code of a cell's text.
    ///
    /// Most cells are already canonical, so that work is left until a probe misses.
    #[inline(always)]
    fn code(&mut self, text: &str, missing: &Missing) -> Result<Code> {
        self.dictionary().find(text).map_or_else(|| code_after_miss(self, text, missing), Ok)
    }
}

#[inline(never)]
fn code_after_miss(coder: &mut (impl Coder + ?Sized), text: &str, missing: &Missing) -> Result<Code> {
    let key = canonical(text);
    limits::CATEGORY_BYTES.check(key.len())?;
    if missing.is_category(&key) { Ok(MISSING) } else { coder.code_of_canonical(&key) }
}

impl Coder for &Dictionary {
    fn dictionary(&self) -> &Dictionary {
        self
    }

    fn code_of_canonical(&mut self, key: &str) -> Result<Code> {
        Ok(self.find(key).unwrap_or(UNSEEN))
    }
}

impl Coder for &mut Dictionary {
    fn dictionary(&self) -> &Dictionary {
        self
    }

    fn code_of_canonical(&mut self, key: &str) -> Result<Code> {
        self.intern(key)
    }
}

/// The codes of the cells in `array`. A `coder` that learns meets new categories in row order.
pub fn read_categories(array: &dyn Array, missing: &Missing, coder: &mut impl Coder) -> Result<Vec<Code>> {
    match array.data_type() {
        DataType::Dictionary(..) => {
            read_each_value_once(array, MISSING, |values| read_categories(values, missing, coder))
        }
        DataType::Utf8 => from_strings(array.as_string::<i32>(), missing, coder),
        _ => from_strings(spell(array)?.as_string::<i64>(), missing, coder),
    }
}

/// Any other column as a `LargeStringArray` of categories.
pub(super) fn spell(array: &dyn Array) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Float64 => spell_floats(array.as_primitive::<Float64Type>()),
        kind if kind.is_floating() => spell_floats(cast(array, &DataType::Float32)?.as_primitive::<Float32Type>()),
        // A decimal is a number, so its scale must not show: 7.00 is 7.
        kind if kind.is_decimal() => {
            let texts = as_text(array)?;
            let trimmed = texts.as_string::<i64>().iter().map(|text| {
                text.map(
                    |text| if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text },
                )
            });
            Ok(Arc::new(trimmed.collect::<LargeStringArray>()))
        }
        _ => as_text(array),
    }
}

fn spell_floats<T: ArrowPrimitiveType<Native: zmij::Float + Into<f64>>>(
    floats: &PrimitiveArray<T>,
) -> Result<ArrayRef> {
    let mut texts = LargeStringBuilder::with_capacity(floats.len(), 8 * floats.len());
    for (row, value) in floats.iter().enumerate() {
        match value {
            Some(value) => {
                with_float_text(value, |text| texts.append_value(text)).map_err(|error| error.at_row(row))?
            }
            None => texts.append_null(),
        }
    }
    Ok(Arc::new(texts.finish()))
}

/// Looks up a run of cells at once, then goes through those that were not found in order.
fn from_strings<O: OffsetSizeTrait>(
    array: &GenericStringArray<O>,
    missing: &Missing,
    coder: &mut impl Coder,
) -> Result<Vec<Code>> {
    const RUN: usize = 512;
    let offsets = array.value_offsets();
    let mut codes = Vec::with_capacity(array.len());
    let mut misses = [0u16; RUN];
    for first in (0..array.len()).step_by(RUN) {
        coder.dictionary().find_most(
            array.value_data(),
            &offsets[first..offsets.len().min(first + RUN + 1)],
            &mut codes,
        );
        // Listing the misses without a branch spares a misprediction at each.
        let mut missed = 0;
        for (&code, place) in codes[first..].iter().zip(0..) {
            misses[missed % RUN] = place;
            missed += usize::from(code == UNSEEN);
        }
        for row in misses[..missed].iter().map(|&place| first + usize::from(place)).filter(|&row| array.is_valid(row)) {
            codes[row] = coder.code(array.value(row), missing).map_err(|error| error.at_row(row))?;
        }
    }
    if let Some(nulls) = array.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| codes[row] = MISSING);
    }
    Ok(codes)
}
