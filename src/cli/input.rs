//! A command's DATA argument: its options, and the columns to read from it.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;
use fitstore_core::error::Result;

use super::progress::ProgressMeter;
use super::{phrase, values};
use crate::files::{Data, DateOrder, Decimal, FileRows, ReadOptions, Reader, Wanted};
use crate::grpc::pb;

/// A file of rows, and how to read it.
#[derive(Debug, clap::Args)]
pub(super) struct InputFile {
    /// Parquet or Arrow by extension, a directory of Parquet parts, or delimited text; `-` is standard input
    pub data: PathBuf,
    /// The text's encoding, such as cp1252 or cp949 [default: utf-8]
    #[arg(long, value_parser = values::encoding, value_name = "NAME", help_heading = TEXT)]
    encoding: Option<&'static Encoding>,
    /// What separates fields [default: whichever of , ; tab | finds the columns]
    #[arg(long, value_parser = values::delimiter, value_name = "CHAR", help_heading = TEXT)]
    delimiter: Option<u8>,
    /// The mark before a number's fraction, where the numbers do not show it
    #[arg(long, value_name = "MARK", help_heading = TEXT, value_parser = PossibleValuesParser::new(["point", "comma"])
        .map(|mark| if mark == "point" { Decimal::Point } else { Decimal::Comma }))]
    decimal: Option<Decimal>,
    /// Whether day or month comes first in a time column, where the dates do not show it
    #[arg(long, value_name = "ORDER", help_heading = TEXT, value_parser = PossibleValuesParser::new(["dmy", "mdy"])
        .map(|order| if order == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst }))]
    date_order: Option<DateOrder>,
    /// The columns' names, for a file without a header
    #[arg(long, value_delimiter = ',', value_name = "COLS", help_heading = TEXT)]
    names: Vec<String>,
}

const TEXT: &str = "Delimited text";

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
        let Self { encoding, delimiter, decimal, date_order, .. } = *self;
        let mut reader = Reader::open(
            data,
            wanted,
            &ReadOptions { encoding, delimiter, decimal, date_order, names: self.names.clone() },
        )?;
        let progress = progress.clone();
        progress.start("reading");
        let next = move || {
            let next = reader.next();
            match &next {
                Some(Ok(rows)) => progress.set(rows.progress),
                None if reader.empty_rows() > 0 => {
                    let rows = phrase::count(reader.empty_rows() as u64, "row");
                    progress.note(format_args!(
                        "note: skipped {rows} with no values at all. To keep one, write \"\" in a field"
                    ));
                }
                _ => {}
            }
            next
        };
        Ok(std::iter::from_fn(next).fuse())
    }
}

/// The columns that a version transforms, and how its training file spelled them.
pub(super) fn wanted_by(version: &pb::GetSignatureResponse) -> Wanted {
    Wanted {
        required: version.inputs.iter().map(Into::into).collect(),
        missing: version.missing.clone(),
        decimal_comma: version.decimal_comma,
        ..Wanted::default()
    }
}
