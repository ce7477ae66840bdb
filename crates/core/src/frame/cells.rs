//! What Arrow's many types have in common.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use super::bytes::spell_bytes;
use super::mixed::{holder_of, is_mixed, spell_mixed};
use crate::error::{Context, Error, Reason, Result};

/// Casts `array`, failing where Arrow would otherwise write a null.
pub(super) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let from = array.data_type();
    cast_with_options(array, to, &strict).context(Reason::InvalidValue, format_args!("cannot read {from}"))
}

/// Calls `each` with the text of every cell, blank for null. Errors gain the row.
#[inline]
pub(super) fn for_each_text(array: &dyn Array, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let each = |(row, text): (usize, Option<&str>)| each(text.unwrap_or("")).map_err(|e| e.at_row(row));
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().enumerate().try_for_each(each),
        _ => as_text(array)?.as_string::<i64>().iter().enumerate().try_for_each(each),
    }
}

/// Any column as a `LargeStringArray`.
pub(super) fn as_text(array: &dyn Array) -> Result<ArrayRef> {
    match array.data_type() {
        kind if is_mixed(kind) => spell_mixed(array, as_text),
        kind if kind.is_nested() => Err(wrong_type(kind, "text")),
        DataType::FixedSizeBinary(_) => Ok(Arc::new(spell_bytes(array.as_fixed_size_binary()))),
        _ => cast(&in_utc(array)?, &DataType::LargeUtf8),
    }
}

/// `array`, with its timestamps in UTC if they have a zone. An instant then has one spelling, and
/// needs no database of zones.
pub fn in_utc(array: &dyn Array) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Timestamp(unit, Some(_)) => cast(&cast(array, &DataType::Int64)?, &DataType::Timestamp(*unit, None))
            .and_then(|naive| cast(&naive, &DataType::Timestamp(*unit, Some("+00:00".into())))),
        DataType::Dictionary(_, values) => in_utc(&cast(array, values)?),
        DataType::RunEndEncoded(_, values) => in_utc(&cast(array, values.data_type())?),
        _ => Ok(array.slice(0, array.len())),
    }
}

/// One cell as text, for a message or an explanation.
pub fn cell_text(array: &dyn Array, row: usize) -> String {
    let cell = in_utc(&holder_of(array, row).slice(row, 1)).ok();
    cell.and_then(|cell| arrow_cast::display::array_value_to_string(&cell, 0).ok()).unwrap_or_default()
}

/// The error for a column whose type cannot hold `wanted`.
pub(super) fn wrong_type(found: &DataType, wanted: &str) -> Error {
    Reason::InvalidValue
        .because(format_args!("its type is {found}, which cannot be read as {wanted}"))
        .remedy("Convert the column, or give it to another step")
}
