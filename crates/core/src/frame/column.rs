//! Some rows of one value, of any type: to read, or to write.
//!
//! A graph is checked against its states, so a step knows the type of each of its columns. Asking
//! for another is a bug, and panics.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};

use super::code::Code;
use super::coder::key_among;
use super::dictionary::Dictionary;
use super::texts::Texts;
use super::time::Time;
use super::value_type::ValueType;

/// Rows to read.
#[derive(Debug, Clone)]
pub enum Column<'a> {
    /// Missing is NaN.
    Numbers(Cow<'a, [f64]>),
    /// Codes, the dictionary that they belong to, and any [newcomers](super::Coder::newcomers).
    Categories(Cow<'a, [Code]>, &'a Dictionary, Option<&'a Dictionary>),
    /// Text.
    Texts(Cow<'a, Texts>),
    /// Times.
    Times(Cow<'a, [Time]>),
}

/// Rows to write. A step writes a category as its text, and the graph gives it a code.
#[derive(Debug)]
pub enum ColumnMut<'a> {
    /// A place for each row.
    Numbers(&'a mut [f64]),
    /// Empty, for each row to be pushed in order.
    Texts(&'a mut Texts),
    /// A place for each row.
    Times(&'a mut [Time]),
}

impl Default for Column<'_> {
    fn default() -> Self {
        Self::Numbers(Cow::default())
    }
}

impl Column<'_> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Categories(codes, ..) => codes.len(),
            Self::Texts(texts) => texts.rows(),
            Self::Times(times) => times.len(),
        }
    }

    /// Its type.
    pub fn kind(&self) -> ValueType {
        match self {
            Self::Numbers(_) => ValueType::Number,
            Self::Categories(..) => ValueType::Category,
            Self::Texts(_) => ValueType::Text,
            Self::Times(_) => ValueType::Time,
        }
    }

    /// Its numbers.
    #[inline]
    pub fn numbers(&self) -> &[f64] {
        if let Self::Numbers(numbers) = self { numbers } else { mistyped(ValueType::Number) }
    }

    /// Its categories' codes.
    #[inline]
    pub fn codes(&self) -> &[Code] {
        if let Self::Categories(codes, ..) = self { codes } else { mistyped(ValueType::Category) }
    }

    /// The category with this `code`, unless it is unseen and its text was not kept.
    #[inline]
    pub fn key(&self, code: Code) -> Option<&str> {
        let Self::Categories(_, dictionary, newcomers) = self else { mistyped(ValueType::Category) };
        key_among(dictionary, *newcomers, code)
    }

    /// Its text.
    pub fn texts(&self) -> &Texts {
        if let Self::Texts(texts) = self { texts } else { mistyped(ValueType::Text) }
    }

    /// Its times.
    pub fn times(&self) -> &[Time] {
        if let Self::Times(times) = self { times } else { mistyped(ValueType::Time) }
    }

    /// Room for a step to write so many `rows` of this `kind`.
    pub(crate) fn blank(kind: ValueType, rows: usize) -> Self {
        match kind {
            ValueType::Number => Self::Numbers(vec![0.0; rows].into()),
            ValueType::Category | ValueType::Text => Self::Texts(Cow::Owned(Texts::with_room(rows))),
            ValueType::Time => Self::Times(vec![Time::MISSING; rows].into()),
        }
    }

    /// Lends a [blank](Self::blank) one to a step.
    pub(crate) fn as_mut(&mut self) -> ColumnMut<'_> {
        match self {
            Self::Numbers(numbers) => ColumnMut::Numbers(numbers.to_mut()),
            Self::Categories(..) => unreachable!("categories are written as text"),
            Self::Texts(texts) => ColumnMut::Texts(texts.to_mut()),
            Self::Times(times) => ColumnMut::Times(times.to_mut()),
        }
    }

    /// Adds the rows of `later`, which a step also wrote.
    pub(crate) fn append(&mut self, later: &Column<'_>) {
        match self {
            Self::Numbers(numbers) => numbers.to_mut().extend_from_slice(later.numbers()),
            Self::Categories(..) => unreachable!("categories are written as text"),
            Self::Texts(texts) => texts.to_mut().append(later.texts(), 0..later.rows()),
            Self::Times(times) => times.to_mut().extend_from_slice(later.times()),
        }
    }

    /// Some of its rows.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Column<'_> {
        match self {
            Self::Numbers(numbers) => Column::Numbers(numbers[rows].into()),
            Self::Categories(codes, dictionary, newcomers) => {
                Column::Categories(codes[rows].into(), dictionary, *newcomers)
            }
            Self::Texts(texts) if rows.len() == texts.rows() => Column::Texts(Cow::Borrowed(texts)),
            Self::Texts(texts) => {
                let mut some = Texts::with_room(rows.len());
                some.append(texts, rows);
                Column::Texts(Cow::Owned(some))
            }
            Self::Times(times) => Column::Times(times[rows].into()),
        }
    }

    /// Its numbers or text as cells, from which categories are read as they are from a batch.
    pub(crate) fn into_cells(self) -> ArrayRef {
        match self {
            Self::Numbers(numbers) => Arc::new(Float64Array::from(numbers.into_owned())),
            Self::Texts(texts) => Arc::new(texts.into_owned().into_cells()),
            Self::Categories(..) | Self::Times(_) => unreachable!("categories are made of numbers or text"),
        }
    }
}

impl ColumnMut<'_> {
    /// Its numbers.
    #[inline]
    pub fn numbers(&mut self) -> &mut [f64] {
        if let Self::Numbers(numbers) = self { numbers } else { mistyped(ValueType::Number) }
    }

    /// Its text.
    #[inline]
    pub fn texts(&mut self) -> &mut Texts {
        if let Self::Texts(texts) = self { texts } else { mistyped(ValueType::Text) }
    }

    /// Its times.
    pub fn times(&mut self) -> &mut [Time] {
        if let Self::Times(times) = self { times } else { mistyped(ValueType::Time) }
    }

    /// What has been written.
    #[inline]
    pub(crate) fn as_column(&self) -> Column<'_> {
        match self {
            Self::Numbers(numbers) => Column::Numbers(Cow::Borrowed(numbers)),
            Self::Texts(texts) => Column::Texts(Cow::Borrowed(texts)),
            Self::Times(times) => Column::Times(Cow::Borrowed(times)),
        }
    }
}

#[cold]
fn mistyped(wanted: ValueType) -> ! {
    panic!("a step took a column for {}, which its signature does not say", wanted.plural())
}
