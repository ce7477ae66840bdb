//! Spells typed cells as the text of categories.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, LargeStringArray, PrimitiveArray};
use arrow_schema::DataType;

use super::cells::{as_text, cast};
use super::mixed::{holder_of, is_mixed, spell_mixed};
use super::rules::CellRules;
use crate::error::{Reason, Result};

/// How many bits of an integer a float16 holds.
const HALF_MANTISSA_DIGITS: u32 = 11;

/// Any column without repeats as a `LargeStringArray`, in which each number has its shortest text.
pub(super) fn spell(array: &dyn Array, rules: CellRules) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Float64 => spell_floats(array.as_primitive::<Float64Type>(), Some(f64::MANTISSA_DIGITS)),
        kind if kind.is_floating() => {
            let digits = match (rules, kind) {
                (CellRules::Canonical, _) => f64::MANTISSA_DIGITS,
                (CellRules::Respelling, DataType::Float16) => HALF_MANTISSA_DIGITS,
                (CellRules::Respelling, _) => f32::MANTISSA_DIGITS,
            };
            spell_floats(cast(array, &DataType::Float32)?.as_primitive::<Float32Type>(), Some(digits))
        }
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
        kind if is_mixed(kind) => spell_mixed(array, |cells| spell(cells, rules)),
        _ => as_text(array),
    }
}

/// As [`spell`], for text, which need not tell ids apart: no float is too large.
pub(super) fn spell_any_size(array: &dyn Array) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Float64 => spell_floats(array.as_primitive::<Float64Type>(), None),
        kind if kind.is_floating() => {
            spell_floats(cast(array, &DataType::Float32)?.as_primitive::<Float32Type>(), None)
        }
        kind if is_mixed(kind) => spell_mixed(array, spell_any_size),
        _ => spell(array, CellRules::LATEST),
    }
}

/// Whether the cell in this `row` came as a number, and not as text that spells one.
#[inline]
pub(super) fn is_typed_number(array: &dyn Array, row: usize) -> bool {
    holder_of(array, row).data_type().is_numeric()
}

/// NaN is blank. A float with more `digits` than its width holds may be a rounded id, and is refused.
fn spell_floats<T: ArrowPrimitiveType<Native: zmij::Float + Into<f64>>>(
    floats: &PrimitiveArray<T>,
    digits: Option<u32>,
) -> Result<ArrayRef> {
    let mut texts = LargeStringBuilder::with_capacity(floats.len(), 8 * floats.len());
    for (row, value) in floats.iter().enumerate() {
        let Some(value) = value else {
            texts.append_null();
            continue;
        };
        match value.into() {
            wide if let Some(digits) = digits.filter(|digits| wide.abs() > (1u64 << digits) as f64) => {
                return Err(Reason::InvalidValue
                    .because(format_args!("is a float beyond 2^{digits}, where its type cannot tell categories apart"))
                    .with_value(zmij::Buffer::new().format(value))
                    .at_row(row)
                    .remedy("Send the column as integers or text"));
            }
            wide if wide.is_nan() => texts.append_value(""),
            wide if wide == (wide as i64) as f64 => texts.append_value(itoa::Buffer::new().format(wide as i64)),
            _ => texts.append_value(zmij::Buffer::new().format(value)),
        }
    }
    Ok(Arc::new(texts.finish()))
}
