//! The operations that take values of any type: testing, comparing, choosing and refusing.

use std::cmp::Ordering;

use super::conversions::is_blank;
use super::lanes::{map, present, select, slices, text_at, truths, zip};
use super::numbers::truth;
use crate::error::{Reason, Result};
use crate::frame::{Column, Time};

pub fn is_null(column: &Column<'_>, rows: usize) -> Column<'static> {
    match column {
        Column::Numbers(numbers) => map(numbers, |x| f64::from(x.is_nan())),
        Column::Times(times) => truths(rows, |row| Some(times[row] == Time::MISSING)),
        texts => {
            let text = text_at(texts);
            truths(rows, |row| Some(text(row).is_none()))
        }
    }
}

/// Whether `left` is in this `order` to `right`, which is either less or equal. Text is compared by its bytes.
pub fn compare(left: &Column<'_>, order: Ordering, right: &Column<'_>, rows: usize) -> Column<'static> {
    match left {
        Column::Numbers(left) if order.is_lt() => zip(left, right.numbers(), |x, y| truth(x, y, x < y)),
        Column::Numbers(left) => zip(left, right.numbers(), |x, y| truth(x, y, x == y)),
        Column::Times(left) => {
            let right = right.times();
            truths(rows, |row| Some(left[row].since_epoch()?.cmp(&right[row].since_epoch()?) == order))
        }
        _ => {
            let left = text_at(left);
            let right = text_at(right);
            truths(rows, |row| Some(left(row)?.cmp(right(row)?) == order))
        }
    }
}

/// `then` where `condition` holds, and `otherwise` where it is false or missing.
pub fn choose(condition: &[f64], then: &Column<'_>, otherwise: &Column<'_>) -> Column<'static> {
    let side = |row: usize| usize::from(condition[row] == 1.0);
    match then {
        Column::Numbers(then) => select(condition, then, otherwise.numbers()),
        Column::Times(then) => {
            let sides = [otherwise.times(), then];
            Column::Times((0..condition.len()).map(|row| sides[side(row)][row]).collect())
        }
        _ => {
            let sides = [text_at(otherwise), text_at(then)];
            slices(condition.len(), |row| sides[side(row)](row))
        }
    }
}

/// `result`, unless a row that `is_suspect` had an `operand`, which could then not be cast to `wanted`.
pub fn refuse(is_suspect: &[f64], operand: &Column<'_>, result: &Column<'_>, wanted: &str) -> Result<Column<'static>> {
    let lost = |row: usize| match operand {
        Column::Numbers(numbers) => present(numbers[row]).map(|number| zmij::Buffer::new().format(number).to_owned()),
        texts => text_at(texts)(row).filter(|text| !is_blank(text)).map(str::to_owned),
    };
    let mut suspects = (0..is_suspect.len()).filter(|&row| is_suspect[row] == 1.0);
    if let Some((row, value)) = suspects.find_map(|row| Some((row, lost(row)?))) {
        let error = Reason::InvalidValue.because(format_args!("is not {wanted}")).with_value(value).at_row(row);
        return Err(error.remedy("Correct it, or use TRY_CAST, which makes it missing"));
    }
    Ok(match result {
        Column::Times(times) => Column::Times(times.to_vec().into()),
        numbers => Column::Numbers(numbers.numbers().to_vec().into()),
    })
}
