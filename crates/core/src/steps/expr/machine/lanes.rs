//! The loops that operations share.
//!
//! A column of numbers or times has a value for every row. A column of text may have only one,
//! which then stands for every row.

use std::borrow::Cow;

use multiversion::multiversion;

use crate::frame::{Column, Texts};

/// What `map` makes of each number.
#[multiversion(targets = "simd")]
pub fn map(values: &[f64], map: impl Fn(f64) -> f64) -> Column<'static> {
    let mut results = vec![0.0; values.len()];
    results.iter_mut().zip(values).for_each(|(result, &x)| *result = map(x));
    Column::Numbers(results.into())
}

/// What `combine` makes of each pair of numbers.
#[multiversion(targets = "simd")]
pub fn zip(left: &[f64], right: &[f64], combine: impl Fn(f64, f64) -> f64) -> Column<'static> {
    let mut results = vec![0.0; left.len()];
    results.iter_mut().zip(left).zip(right).for_each(|((result, &x), &y)| *result = combine(x, y));
    Column::Numbers(results.into())
}

/// `then` where `condition` holds, and `otherwise` elsewhere.
#[multiversion(targets = "simd")]
pub fn select(condition: &[f64], then: &[f64], otherwise: &[f64]) -> Column<'static> {
    let mut results = vec![0.0; condition.len()];
    for (((result, &holds), &x), &y) in results.iter_mut().zip(condition).zip(then).zip(otherwise) {
        *result = if holds == 1.0 { x } else { y };
    }
    Column::Numbers(results.into())
}

/// The text of each row, by its position.
pub fn text_at<'c>(column: &'c Column<'_>) -> impl Fn(usize) -> Option<&'c str> {
    let texts = column.texts();
    let last = texts.rows().saturating_sub(1);
    move |row| texts.get(row.min(last))
}

/// A number for each of so many `rows`.
pub fn numbers(rows: usize, number: impl FnMut(usize) -> Option<f64>) -> Column<'static> {
    Column::Numbers((0..rows).map(number).map(|number| number.unwrap_or(f64::NAN)).collect())
}

/// A truth for each of so many `rows`.
pub fn truths(rows: usize, mut truth: impl FnMut(usize) -> Option<bool>) -> Column<'static> {
    numbers(rows, |row| truth(row).map(f64::from))
}

/// Text that is already there for each of so many `rows`.
pub fn slices<'t>(rows: usize, slice: impl FnMut(usize) -> Option<&'t str>) -> Column<'static> {
    Column::Texts(Cow::Owned((0..rows).map(slice).collect()))
}

/// What `write` appends for each of `values` that is not missing.
pub fn written<T>(
    values: impl ExactSizeIterator<Item = Option<T>>,
    mut write: impl FnMut(T, &mut String),
) -> Column<'static> {
    let mut texts = Texts::with_room(values.len());
    for value in values {
        match value {
            Some(value) => texts.push_with(|text| write(value, text)),
            None => texts.push(None),
        }
    }
    Column::Texts(Cow::Owned(texts))
}

/// `number`, unless it is missing.
pub fn present(number: f64) -> Option<f64> {
    (!number.is_nan()).then_some(number)
}
