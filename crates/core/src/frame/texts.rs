//! Reads any column as text.

use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeStringArray};
use arrow_buffer::OffsetBuffer;

use super::categories::spell;
use super::cells::{for_each_text, in_utc};
use super::missing::Missing;
use super::spelling::canonical;
use crate::error::Result;

/// A column of text, without an allocation for each row.
#[derive(Debug, Clone)]
pub struct Texts {
    text: String,
    /// Where each row starts, and where the last ends.
    bounds: Vec<i64>,
    present: Vec<bool>,
}

impl Texts {
    /// No rows yet, and room for about so many.
    pub fn with_room(rows: usize) -> Self {
        let mut bounds = Vec::with_capacity(rows + 1);
        bounds.push(0);
        Self { text: String::with_capacity(16 * rows), bounds, present: Vec::with_capacity(rows) }
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.present.len()
    }

    /// One row's text, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.present[row].then(|| &self.text[self.bounds[row] as usize..self.bounds[row + 1] as usize])
    }

    /// Every row, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.rows()).map(|row| self.get(row))
    }

    /// Adds a row.
    pub fn push(&mut self, text: Option<&str>) {
        self.text.push_str(text.unwrap_or_default());
        self.end_row(text.is_some());
    }

    /// Adds the row that `write` appends to the string that it is given.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        write(&mut self.text);
        self.end_row(true);
    }

    #[inline]
    fn end_row(&mut self, is_present: bool) {
        self.bounds.push(self.text.len() as i64);
        self.present.push(is_present);
    }

    /// The same memory as cells, in which missing is blank.
    pub(super) fn into_cells(self) -> LargeStringArray {
        LargeStringArray::new(OffsetBuffer::new(self.bounds.into()), self.text.into_bytes().into(), None)
    }
}

impl<'a> FromIterator<Option<&'a str>> for Texts {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(rows: I) -> Self {
        let rows = rows.into_iter();
        let mut texts = Self::with_room(rows.size_hint().0);
        rows.for_each(|text| texts.push(text));
        texts
    }
}

/// The text of the cells in `array`. A cell is missing where it would be as a category, and a
/// number is spelled as its category is.
pub fn read_texts(array: &dyn Array, missing: &Missing) -> Result<Texts> {
    let cells = if array.as_any_dictionary_opt().is_some() { spell(&in_utc(array)?)? } else { spell(array)? };
    let mut texts = Texts::with_room(array.len());
    for_each_text(&cells, |text| {
        texts.push(Some(text).filter(|text| !missing.is_category(&canonical(text))));
        Ok(())
    })?;
    Ok(texts)
}
