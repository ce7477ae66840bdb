//! Reads any column as text.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray, GenericStringArray, LargeStringArray, OffsetSizeTrait};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;

use super::cells::cell_text;
use super::missing::Missing;
use super::repeats::Repeats;
use super::spelling::canonical;
use super::typed::{is_typed_number, spell_any_size};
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

    /// The rows of `text` that have these [`ends`](Self::ends).
    pub(crate) fn from_joined(text: String, ends: impl Iterator<Item = (i64, bool)> + Clone) -> Self {
        let bounds = [0].into_iter().chain(ends.clone().map(|(end, _)| end)).collect();
        Self { text, bounds, present: ends.map(|(_, is_present)| is_present).collect() }
    }

    /// All its rows, one after another.
    pub(crate) fn joined(&self) -> &str {
        &self.text
    }

    /// Where each row ends in that, and whether it is present.
    pub(crate) fn ends(&self) -> impl Iterator<Item = (i64, bool)> {
        self.bounds[1..].iter().copied().zip(self.present.iter().copied())
    }

    /// How many rows there are.
    #[inline]
    pub fn rows(&self) -> usize {
        self.present.len()
    }

    /// One row's text, unless it is missing.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        self.text.get(self.bounds[row] as usize..self.bounds[row + 1] as usize).filter(|_| self.present[row])
    }

    /// Every row, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        (0..self.rows()).map(|row| self.get(row))
    }

    /// Whether any row is a number with a leading zero, such as `020`, which would not survive being read as one.
    pub fn has_leading_zeros(&self) -> bool {
        let may_be_number =
            |&row: &usize| !self.text.as_bytes().get(self.bounds[row] as usize).is_some_and(u8::is_ascii_alphabetic);
        (0..self.rows()).filter(may_be_number).filter_map(|row| self.get(row)).map(str::trim).any(|text| {
            matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', b'0'..=b'9', ..])
                && fast_float2::parse::<f64, _>(text).is_ok()
        })
    }

    /// Adds a row.
    #[inline]
    pub fn push(&mut self, text: Option<&str>) {
        self.text.push_str(text.unwrap_or_default());
        self.end_row(text.is_some());
    }

    /// The same rows after a `change` that keeps each byte in its place, if they are all ASCII.
    pub fn with_ascii(&self, change: impl FnOnce(&mut str)) -> Option<Self> {
        let mut changed = self.text.is_ascii().then(|| self.clone())?;
        change(&mut changed.text);
        Some(changed)
    }

    /// Adds some `rows` of `other`.
    pub fn append(&mut self, other: &Self, rows: Range<usize>) {
        let bounds = &other.bounds[rows.start..=rows.end];
        let shift = self.text.len() as i64 - bounds[0];
        self.text.push_str(&other.text[bounds[0] as usize..bounds[rows.len()] as usize]);
        self.bounds.extend(bounds[1..].iter().map(|bound| bound + shift));
        self.present.extend_from_slice(&other.present[rows]);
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
    Ok(match array.data_type() {
        DataType::Utf8 => from_strings(array.as_string::<i32>(), array, missing),
        DataType::Utf8View => unless_missing(array.as_string_view().iter(), array, missing),
        DataType::Boolean if !missing.has_markers() => from_truths(array.as_boolean()),
        _ => from_strings(spell_any_size(array)?.as_string::<i64>(), array, missing),
    })
}

/// Writes five bytes for each truth and keeps as many as it has, since a branch would miss half the time.
fn from_truths(truths: &BooleanArray) -> Texts {
    let present: Vec<bool> = (0..truths.len()).map(|row| truths.is_valid(row)).collect();
    let mut bytes = vec![0; 5 * truths.len()];
    let mut end = 0;
    let write = |(truth, &is_present): (bool, &bool)| {
        bytes[end..end + 5].copy_from_slice([b"false", b"true "][usize::from(truth)]);
        end += (5 - usize::from(truth)) * usize::from(is_present);
        end as i64
    };
    let bounds = [0].into_iter().chain(truths.values().iter().zip(&present).map(write)).collect();
    bytes.truncate(end);
    Texts { text: String::from_utf8(bytes).expect("the words are ASCII"), bounds, present }
}

/// The `strings` that the cells of `array` spell. They are copied all at once, unless a missing one has
/// text that must be left out.
fn from_strings<O: OffsetSizeTrait>(strings: &GenericStringArray<O>, array: &dyn Array, missing: &Missing) -> Texts {
    let offsets = strings.value_offsets();
    let bytes = &strings.value_data()[offsets[0].as_usize()..offsets[strings.len()].as_usize()];
    let bounds: Vec<i64> = offsets.iter().map(|&offset| (offset - offsets[0]).as_usize() as i64).collect();
    let present: Vec<bool> = bounds.windows(2).map(|row| row[0] < row[1]).collect();
    let is_kept = |row: usize| {
        strings.is_valid(row)
            && (bytes[bounds[row] as usize].is_ascii_graphic() || !strings.value(row).trim().is_empty())
    };
    match str::from_utf8(bytes) {
        Ok(text) if !missing.has_markers() && (0..present.len()).all(|row| !present[row] || is_kept(row)) => {
            Texts { text: text.to_owned(), bounds, present }
        }
        _ => unless_missing(strings.iter(), array, missing),
    }
}

/// The `texts` of the cells of `array`.
fn unless_missing<'a>(texts: impl Iterator<Item = Option<&'a str>>, array: &dyn Array, missing: &Missing) -> Texts {
    let has_markers = missing.has_markers();
    let is_present = |row, text: &str| match has_markers {
        true => !missing.is_cell(&canonical(text), is_typed_number(array, row)),
        false => text.as_bytes().first().is_some_and(u8::is_ascii_graphic) || !text.trim().is_empty(),
    };
    texts.enumerate().map(|(row, text)| text.filter(|text| is_present(row, text))).collect()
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
