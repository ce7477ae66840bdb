//! Turns one piece of text into a batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fitstore_core::error::{Context, Error, Reason, Result};

use super::tokenizer::{Lexed, Tokenizer};
use crate::files::layout::{KnownHeader, RECENT_ROWS, TextRow, refuse_inner_totals};
use crate::files::source::Wanted;

/// Parses the pieces of one file.
pub(super) struct Parser {
    pub delimiter: u8,
    pub width: usize,
    /// The places of the columns in [`Self::schema`].
    selected: Vec<usize>,
    pub schema: SchemaRef,
    repeats: KnownHeader,
}

/// The rows of one piece.
pub(super) struct ParsedPiece {
    /// The rows up to any error.
    pub rows: usize,
    pub batch: Result<RecordBatch>,
    pub empty_rows: usize,
    pub headers: usize,
    /// The text of its last few rows.
    pub tail: Vec<u8>,
    pub consumed: usize,
}

impl ParsedPiece {
    pub fn failed(error: Error, consumed: usize) -> Self {
        Self { rows: 0, batch: Err(error), empty_rows: 0, headers: 0, tail: Vec::new(), consumed }
    }
}

impl Parser {
    pub fn new(delimiter: u8, names: &[String], wanted: &Wanted) -> Self {
        let selected = wanted.select(names);
        let fields: Vec<_> = selected.iter().map(|&at| Field::new(&names[at], DataType::Utf8, true)).collect();
        let schema = Arc::new(Schema::new(fields));
        Self { delimiter, width: names.len(), selected, schema, repeats: KnownHeader::of(names) }
    }

    /// Reads every column from now on.
    pub fn select_all(&mut self) {
        self.selected = (0..self.width).collect();
        self.schema = Arc::new(Schema::new(vec![Field::new("", DataType::Utf8, true); self.width]));
    }

    pub fn parse(&self, text: &[u8]) -> ParsedPiece {
        self.try_parse(text).unwrap_or_else(|error| ParsedPiece::failed(error, text.len()))
    }

    /// The rows in some `text`, with all their columns.
    pub fn rows(&self, text: &[u8]) -> Vec<TextRow> {
        let mut tokenizer = Tokenizer::new(text, self.delimiter);
        let values = || (tokenizer.next_record() == Lexed::Record).then(|| tokenizer.values());
        std::iter::from_fn(values).map(|values| TextRow::new(values.into_iter().enumerate())).collect()
    }

    fn try_parse(&self, text: &[u8]) -> Result<ParsedPiece> {
        let mut tokenizer = Tokenizer::new(text, self.delimiter);
        let mut columns: Vec<(Vec<u8>, Vec<i32>)> =
            self.selected.iter().map(|_| (Vec::with_capacity(text.len() / self.width), vec![0])).collect();
        let mut rows = 0;
        let mut empty_rows = 0;
        let mut headers = 0;
        let mut recent = [const { 0..0 }; RECENT_ROWS];
        let mut start = 0;
        while tokenizer.next_record() == Lexed::Record {
            let found = tokenizer.fields.len();
            if (self.width > 1 || found > 1) && tokenizer.is_blank() {
                empty_rows += usize::from(found > 1);
            } else if found != self.width {
                return Err(self.wrong_width(found).at_row(rows));
            } else if self.repeats.may_be(tokenizer.written())
                && self.repeats.is_header(&tokenizer.values()).map_err(|error| error.at_row(rows))?
            {
                let above = self.rows(&text[recent[(rows + RECENT_ROWS - 1) % RECENT_ROWS].clone()]);
                above.iter().try_for_each(refuse_inner_totals).map_err(|error| error.at_row(rows - 1))?;
                headers += 1;
            } else {
                for ((bytes, ends), &at) in columns.iter_mut().zip(&self.selected) {
                    tokenizer.write(tokenizer.fields[at], bytes);
                    ends.push(bytes.len() as i32);
                }
                recent[rows % RECENT_ROWS] = start..tokenizer.position;
                rows += 1;
            }
            start = tokenizer.position;
        }
        recent.rotate_left(rows % RECENT_ROWS);
        let tail = recent.map(|row| &text[row]).concat();
        Ok(ParsedPiece { rows, batch: self.batch(columns), empty_rows, headers, tail, consumed: tokenizer.position })
    }

    fn batch(&self, columns: Vec<(Vec<u8>, Vec<i32>)>) -> Result<RecordBatch> {
        let array = |(bytes, ends): (Vec<u8>, Vec<i32>)| {
            StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)
                .map(|array| Arc::new(array) as ArrayRef)
        };
        let arrays: Result<_, _> = columns.into_iter().map(array).collect();
        let batch = arrays.and_then(|arrays| RecordBatch::try_new(self.schema.clone(), arrays));
        batch.context(Reason::InvalidData, "cannot read the text")
    }

    fn wrong_width(&self, found: usize) -> Error {
        let width = self.width;
        let delimiter = char::from(self.delimiter);
        Reason::InvalidData.because(format_args!("the header has {width} fields, and this row has {found}")).remedy(
            format_args!(
                "Put quotes around values that hold {delimiter:?}, remove lines that are not rows, or set `--delimiter`"
            ),
        )
    }
}
