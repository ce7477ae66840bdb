//! Reads any column as text.

use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeStringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;

use super::cells::cell_text;
use super::missing::Missing;
use super::repeats::Repeats;
use super::rules::CellRules;
use super::spelling::canonical;
use super::typed::{is_typed_number, spell};
use crate::error::{Reason, Result};
use crate::limits;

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

    /// Whether any row is a number with a leading zero, such as `020`, which would not survive being read as one.
    pub fn has_leading_zeros(&self) -> bool {
        self.iter().flatten().map(str::trim).any(|text| {
            matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..])
                && fast_float2::parse::<f64, _>(text).is_ok()
        })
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
    if Repeats::are_in(array.data_type()) {
        let repeats = Repeats::of(array)?;
        let values = repeats.read(|values| read_texts(values, missing))?;
        let values: Vec<Option<&str>> = values.iter().collect();
        let bytes = repeats.spread(&values, None).flatten().map(str::len).sum();
        limits::REPEATED_TEXT_BYTES.check(bytes).map_err(|error| error.remedy("Send smaller batches"))?;
        return Ok(repeats.spread(&values, None).collect());
    }
    let cells = spell(array, CellRules::LATEST)?;
    let texts = cells.as_string::<i64>().iter().enumerate();
    let read = |(row, text): (usize, Option<_>)| {
        text.filter(|&text| !missing.is_cell(&canonical(text), is_typed_number(array, row)))
    };
    Ok(texts.map(read).collect())
}

/// Refuses the first cell of `array` that came as a number, given the `texts` that were read from it. This
/// is for a column that [had leading zeros](Texts::has_leading_zeros), which a number has lost.
pub fn refuse_typed_numbers(array: &dyn Array, texts: &Texts) -> Result<()> {
    let are_numbers = match array.data_type() {
        DataType::Dictionary(_, values) => values.is_numeric(),
        DataType::RunEndEncoded(_, values) => values.data_type().is_numeric(),
        _ => false,
    };
    let is_number = |&row: &usize| (are_numbers || is_typed_number(array, row)) && texts.get(row).is_some();
    let Some(row) = (0..texts.rows()).find(is_number) else { return Ok(()) };
    Err(Reason::InvalidValue
        .because("is a number, and in training this column was text with leading zeros")
        .with_value(cell_text(array, row))
        .at_row(row)
        .remedy("Send the column as text, as it was written"))
}
