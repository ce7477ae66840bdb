//! Writes delimited text. Floats read back exactly, and text stays text in a spreadsheet.

use std::fmt::Write as _;
use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, Schema};
use fitstore_core::error::Error;
use fitstore_core::frame::{CellRules, in_utc, spell_bytes};
use rayon::prelude::*;

/// The cells that one thread formats at a time.
const TASK_CELLS: usize = 1 << 15;

pub(super) struct CsvWriter<W> {
    sink: W,
    delimiter: u8,
    guarded: usize,
}

/// Some lines, and how many of their cells were guarded.
struct Lines {
    bytes: Vec<u8>,
    delimiter: u8,
    guarded: usize,
}

enum Cells<'a> {
    Floats(&'a Float64Array),
    Other(ArrayFormatter<'a>),
}

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(mut sink: W, schema: &Schema, delimiter: u8) -> Result<Self, ArrowError> {
        let mut header = Lines { bytes: Vec::new(), delimiter, guarded: 0 };
        for field in schema.fields() {
            header.text(field.name());
            header.bytes.push(delimiter);
        }
        header.end_row(0);
        sink.write_all(&header.bytes)?;
        Ok(Self { sink, delimiter, guarded: header.guarded })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let all: Vec<usize> = (0..batch.num_columns()).collect();
        let batch = CellRules::LATEST.without_extensions(batch, &all).map_err(external)?;
        let rows = (TASK_CELLS / batch.num_columns()).max(1);
        let delimiter = self.delimiter;
        let starts = (0..batch.num_rows()).into_par_iter().step_by(rows);
        let parts: Vec<_> =
            starts.map(|first| format(&batch.slice(first, rows.min(batch.num_rows() - first)), delimiter)).collect();
        for lines in parts {
            let lines = lines?;
            self.sink.write_all(&lines.bytes)?;
            self.guarded += lines.guarded;
        }
        Ok(())
    }

    /// The sink, and how many cells were guarded.
    pub fn finish(mut self) -> Result<(W, usize), ArrowError> {
        self.sink.flush()?;
        Ok((self.sink, self.guarded))
    }
}

fn format(batch: &RecordBatch, delimiter: u8) -> Result<Lines, ArrowError> {
    let options = FormatOptions::new();
    let arrays: Result<Vec<_>, _> = batch.columns().iter().map(readable).collect();
    let arrays = arrays.map_err(external)?;
    let columns = arrays.iter().map(|array| match array.as_primitive_opt() {
        Some(floats) => Ok(Cells::Floats(floats)),
        None => ArrayFormatter::try_new(array, &options).map(Cells::Other),
    });
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let mut lines =
        Lines { bytes: Vec::with_capacity(batch.num_rows() * batch.num_columns() * 20), delimiter, guarded: 0 };
    let mut digits = zmij::Buffer::new();
    let mut text = String::new();
    for row in 0..batch.num_rows() {
        let start = lines.bytes.len();
        for column in &columns {
            match column {
                Cells::Floats(floats) if arrow_array::Array::is_null(floats, row) || floats.value(row).is_nan() => {}
                Cells::Floats(floats) => lines.bytes.extend_from_slice(digits.format(floats.value(row)).as_bytes()),
                Cells::Other(formatter) => {
                    text.clear();
                    write!(text, "{}", formatter.value(row))
                        .map_err(|error| ArrowError::CsvError(error.to_string()))?;
                    lines.text(&text);
                }
            }
            lines.bytes.push(delimiter);
        }
        lines.end_row(start);
    }
    Ok(lines)
}

/// `array` as it will be read back: times in UTC, and bytes of a fixed width as their categories.
fn readable(array: &ArrayRef) -> Result<ArrayRef, Error> {
    array.as_fixed_size_binary_opt().map_or_else(|| in_utc(array), |bytes| Ok(Arc::new(spell_bytes(bytes))))
}

fn external(error: Error) -> ArrowError {
    ArrowError::ExternalError(error.into())
}

impl Lines {
    /// Writes a cell. One that a spreadsheet would run as a formula gains an apostrophe, which
    /// makes it text there. Every delimiter is quoted, because a spreadsheet may split on another.
    fn text(&mut self, text: &str) {
        let is_formula = (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
            && !is_number(text.trim());
        let is_quoted = text.starts_with(' ') || text.contains([',', ';', '\t', '"', '\n', '\r']);
        self.guarded += usize::from(is_formula);
        self.bytes.extend(is_quoted.then_some(b'"'));
        self.bytes.extend(is_formula.then_some(b'\''));
        for part in text.split_inclusive('"') {
            self.bytes.extend_from_slice(part.as_bytes());
            self.bytes.extend(part.ends_with('"').then_some(b'"'));
        }
        self.bytes.extend(is_quoted.then_some(b'"'));
    }

    /// Ends the row that began at `start`. One with no values gets a pair of quotes, so that no
    /// reader skips it as blank.
    fn end_row(&mut self, start: usize) {
        self.bytes.pop();
        if self.bytes[start..].iter().all(|&byte| byte == self.delimiter) {
            self.bytes.extend_from_slice(b"\"\"");
        }
        self.bytes.push(b'\n');
    }
}

/// Whether `text` is a number, however its thousands and its fraction are marked.
fn is_number(text: &str) -> bool {
    let plain = text.replace([',', '.', ' ', '\''], "");
    plain.ends_with(|last: char| last.is_ascii_digit()) && fast_float2::parse::<f64, _>(&plain).is_ok()
}
