//! Reads any column as numbers.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, Float64Array};
use arrow_schema::DataType;

use super::cells::{cast, cell_text, for_each_text, wrong_type};
use super::missing::Missing;
use super::mixed::is_mixed;
use super::repeats::{Repeats, read_each_value_once};
use super::spelling::canonical;
use super::sweeps::{count_where, map_each};
use crate::error::{Reason, Result};

/// The numbers in `array`, with NaN for missing. All the others are finite.
pub fn read_numbers(array: &dyn Array, missing: &Missing) -> Result<Vec<f64>> {
    let mut numbers = match array.data_type() {
        DataType::Float64 => from_floats(array.as_primitive()),
        kind if Repeats::are_in(kind) => {
            return read_each_value_once(array, f64::NAN, |values| read_numbers(values, missing));
        }
        // Decimals go through their text, which rounds as the same value in a CSV file does.
        kind if kind.is_string() || kind.is_binary() || kind.is_decimal() || is_mixed(kind) => {
            from_text(array, missing)?
        }
        kind if kind.is_numeric() || *kind == DataType::Boolean => {
            from_floats(cast(array, &DataType::Float64)?.as_primitive::<Float64Type>())
        }
        _ if array.logical_null_count() == array.len() => vec![f64::NAN; array.len()],
        kind => return Err(wrong_type(kind, "numbers")),
    };
    for &marker in missing.numbers().iter().chain(&missing.numbers_rounded_to(array.data_type())?) {
        map_each(&mut numbers, |x| if x == marker { f64::NAN } else { x });
    }
    if count_where(&numbers, f64::is_infinite) > 0 {
        let row = numbers.iter().take_while(|x| !x.is_infinite()).count();
        return Err(Reason::InvalidValue
            .because("is not finite")
            .with_value(cell_text(array, row))
            .at_row(row)
            .remedy("Correct it, or add it to the spec's `missing`"));
    }
    Ok(numbers)
}

/// The number that `text` spells, NaN if it is missing, or `None` if it is neither.
#[inline]
pub fn parse_number(text: &str, missing: &Missing) -> Option<f64> {
    fast_float2::parse(text).ok().or_else(|| match &*canonical(text) {
        key if missing.is_quantity(key) => Some(f64::NAN),
        "true" => Some(1.0),
        "false" => Some(0.0),
        key => fast_float2::parse(key).ok(),
    })
}

fn from_floats(array: &Float64Array) -> Vec<f64> {
    let mut numbers = array.values().to_vec();
    if let Some(nulls) = array.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| numbers[row] = f64::NAN);
    }
    numbers
}

fn from_text(array: &dyn Array, missing: &Missing) -> Result<Vec<f64>> {
    let mut numbers = Vec::with_capacity(array.len());
    for_each_text(array, |text| {
        numbers.push(parse_number(text, missing).ok_or_else(|| {
            Reason::InvalidValue
                .because("is not a number")
                .with_value(text)
                .remedy("Correct it, add it to the spec's `missing`, or give the column to an encoder")
        })?);
        Ok(())
    })?;
    Ok(numbers)
}
