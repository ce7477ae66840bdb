//! A command's DATA argument: its options, and the columns to read from it.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;
use fitstore_core::error::{Result, some_of};
use fitstore_core::frame::DateOrder;

use super::progress::ProgressMeter;
use super::{phrase, values};
use crate::files::{Data, Decimal, FileRows, FirstRow, LastRow, ReadOptions, Reader, Skipped, Wanted};
use crate::grpc::pb;

/// A file of rows, and how to read it.
#[derive(Debug, clap::Args)]
pub(super) struct InputFile {
    /// Parquet, Arrow or an .xlsx workbook by extension, a directory of Parquet parts, or delimited text; `-` is standard input
    pub data: PathBuf,
    /// The text's encoding, such as cp1252 or cp949 [default: utf-8]
    #[arg(long, value_parser = values::encoding, value_name = "NAME", help_heading = TEXT)]
    encoding: Option<&'static Encoding>,
    /// What separates fields [default: whichever of , ; tab | finds the columns]
    #[arg(long, value_parser = values::delimiter, value_name = "CHAR", help_heading = TEXT)]
    delimiter: Option<u8>,
    /// The mark before a number's fraction, where the numbers do not show it
    #[arg(long, value_name = "MARK", help_heading = TABLES, value_parser = PossibleValuesParser::new(["point", "comma"])
        .map(|mark| if mark == "point" { Decimal::Point } else { Decimal::Comma }))]
    decimal: Option<Decimal>,
    /// Whether day or month comes first in a time column, where the dates do not show it
    #[arg(long, value_name = "ORDER", help_heading = TABLES, value_parser = PossibleValuesParser::new(["dmy", "mdy"])
        .map(|order| if order == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst }))]
    pub date_order: Option<DateOrder>,
    /// The columns' names, for a file without a header
    #[arg(long, value_delimiter = ',', value_name = "COLS", help_heading = TABLES)]
    names: Vec<String>,
    /// Whether the first row is data, or units to skip, where it seems to be units
    #[arg(long, value_name = "KIND", help_heading = TABLES, value_parser = PossibleValuesParser::new(["data", "units"])
        .map(|kind| if kind == "data" { FirstRow::Data } else { FirstRow::Units }))]
    first_row: Option<FirstRow>,
    /// Whether the last row is data, or totals to skip, where it does not show that
    #[arg(long, value_name = "KIND", help_heading = TABLES, value_parser = PossibleValuesParser::new(["data", "totals"])
        .map(|kind| if kind == "data" { LastRow::Data } else { LastRow::Totals }))]
    last_row: Option<LastRow>,
    /// The workbook's sheet to read [default: the first]
    #[arg(long, value_name = "NAME", help_heading = TABLES)]
    sheet: Option<String>,
}

/// A file's rows, which move a progress bar along. What was skipped is noted once, when reading stops.
struct NotedRows {
    reader: Option<Reader>,
    progress: ProgressMeter,
}

const TEXT: &str = "Delimited text";
const TABLES: &str = "Delimited text and workbooks";

impl InputFile {
    /// Opens the file. Do this before taking the store: see [`Data::open`].
    pub fn open(&self) -> Result<Data> {
        Data::open(&self.data)
    }

    /// The `wanted` columns of `data`, which move `progress` along.
    pub fn rows(
        &self,
        data: &Data,
        wanted: &Wanted,
        progress: &ProgressMeter,
    ) -> Result<impl Iterator<Item = Result<FileRows>> + Send + use<>> {
        let Self { encoding, delimiter, decimal, date_order, first_row, last_row, .. } = *self;
        let names = self.names.clone();
        let sheet = self.sheet.clone();
        let options = ReadOptions { encoding, delimiter, decimal, date_order, names, first_row, last_row, sheet };
        progress.start("reading");
        Ok(NotedRows { reader: Some(Reader::open(data, wanted, &options)?), progress: progress.clone() })
    }
}

impl NotedRows {
    fn stop(&mut self) {
        for what in self.reader.take().into_iter().flat_map(|reader| describe(&reader.skipped())) {
            self.progress.note(format_args!("note: skipped {what}"));
        }
    }
}

impl Iterator for NotedRows {
    type Item = Result<FileRows>;

    fn next(&mut self) -> Option<Result<FileRows>> {
        let next = self.reader.as_mut()?.next();
        match &next {
            Some(Ok(rows)) => self.progress.set(rows.progress),
            _ => self.stop(),
        }
        next
    }
}

impl Drop for NotedRows {
    fn drop(&mut self) {
        self.stop();
    }
}

fn describe(Skipped { files, sheets, titles, empty_rows, headers, totals }: &Skipped) -> Vec<String> {
    let count = |count: usize, noun| phrase::count(count as u64, noun);
    let notes = [
        (!files.is_empty(), format!("what is hidden or is not Parquet: {}", some_of(files))),
        (!sheets.is_empty(), format!("every sheet but the first. `--sheet` chooses among {}", some_of(sheets))),
        (!titles.is_empty(), format!("{} above the table: {}", count(titles.len(), "line"), some_of(titles))),
        (
            *empty_rows > 0,
            format!("{} with no values at all. To keep one in text, write \"\" in a field", count(*empty_rows, "row")),
        ),
        (*headers > 0, format!("{} repeating the header", count(*headers, "row"))),
        (*totals, "the last row, which holds totals. To keep it, give `--last-row data`".to_owned()),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}

/// The times that a version reads with a `format`.
pub(super) fn formatted(version: &pb::GetSignatureResponse) -> impl Iterator<Item = String> {
    version.inputs.iter().filter(|input| !input.format.is_empty()).map(|input| input.name.clone())
}

/// The columns that a version transforms, and how its training file spelled them.
pub(super) fn wanted_by(version: &pb::GetSignatureResponse) -> Wanted {
    Wanted {
        required: version.inputs.iter().map(Into::into).collect(),
        missing: version.missing.clone(),
        formatted: formatted(version).collect(),
        decimal_comma: version.decimal_comma,
        ..Wanted::default()
    }
}
