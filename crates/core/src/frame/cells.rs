//! What Arrow's many types have in common.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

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
        kind if kind.is_nested() || matches!(kind, DataType::RunEndEncoded(..)) => Err(wrong_type(kind, "text")),
        _ => cast(&in_utc(array)?, &DataType::LargeUtf8),
    }
}

/// Reads a dictionary-encoded `array` by giving `read` each value that its rows use once, in the
/// order that they first use it. Unpacking it could take any amount of memory.
pub(super) fn read_each_value_once<T: Copy>(
    array: &dyn Array,
    null: T,
    read: impl FnOnce(&dyn Array) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    const UNUSED: usize = usize::MAX;
    let array = array.as_any_dictionary();
    if array.values().is_empty() {
        return Ok(vec![null; array.len()]);
    }
    let keys = array.normalized_keys();
    let nulls = array.nulls();
    let is_present = |row: &usize| nulls.is_none_or(|nulls| nulls.is_valid(*row));
    let mut places = vec![UNUSED; array.values().len()];
    let mut first_rows = Vec::new();
    for row in (0..keys.len()).filter(is_present) {
        if places[keys[row]] == UNUSED {
            places[keys[row]] = first_rows.len();
            first_rows.push(row);
        }
    }
    let used = UInt64Array::from_iter_values(first_rows.iter().map(|&row| keys[row] as u64));
    let used = arrow_select::take::take(array.values(), &used, None).context(Reason::InvalidData, "bad dictionary")?;
    let values = read(&used).map_err(|error| match error.place().row {
        Some(place) => error.after_rows(first_rows[place - 1] + 1 - place),
        None => error,
    })?;
    Ok((0..keys.len()).map(|row| if is_present(&row) { values[places[keys[row]]] } else { null }).collect())
}

/// `array`, with its timestamps in UTC if they have a zone. An instant then has one spelling, and
/// needs no database of zones.
pub fn in_utc(array: &dyn Array) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Timestamp(unit, Some(_)) => cast(&cast(array, &DataType::Int64)?, &DataType::Timestamp(*unit, None))
            .and_then(|naive| cast(&naive, &DataType::Timestamp(*unit, Some("+00:00".into())))),
        DataType::Dictionary(_, values) => in_utc(&cast(array, values)?),
        _ => Ok(array.slice(0, array.len())),
    }
}

/// One cell as text, for a message or an explanation.
pub fn cell_text(array: &dyn Array, row: usize) -> String {
    let cell = in_utc(&array.slice(row, 1)).ok();
    cell.and_then(|cell| arrow_cast::display::array_value_to_string(&cell, 0).ok()).unwrap_or_default()
}

/// The error for a column whose type cannot hold `wanted`.
pub(super) fn wrong_type(found: &DataType, wanted: &str) -> Error {
    Reason::InvalidValue
        .because(format_args!("its type is {found}, which cannot be read as {wanted}"))
        .remedy("Convert the column, or give it to another step")
}
