//! Where features go: standard output, or a file that is replaced only on success.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use fitstore_core::error::{Context, Reason, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::conform::conform;
use super::csv::CsvWriter;
use super::parquet::ParquetWriter;
use super::replacement::Replacement;
use super::stdout::Stdout;
use crate::files::format::{FileFormat, Metadata};

type Destination = Box<dyn Write + Send>;

/// Writes kept columns and features in the format that the path's extension names.
pub struct Output {
    name: String,
    format: FileFormat,
    delimiter: u8,
    replacement: Option<Replacement>,
    destination: Option<Destination>,
    writer: Option<(SchemaRef, FormatWriter)>,
}

enum FormatWriter {
    Csv(CsvWriter<Destination>),
    Gzip(Box<CsvWriter<GzEncoder<Destination>>>),
    Parquet(Box<ParquetWriter<Destination>>),
    Arrow(Box<FileWriter<BufWriter<Destination>>>),
}

impl Output {
    /// Starts on `path`, or on standard output as CSV.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let format = path.map_or(FileFormat::Text { gzip: false }, FileFormat::of);
        if format == FileFormat::Workbook {
            return Err(Reason::InvalidRequest
                .because("workbooks are read, and not written")
                .remedy("Write a `.csv` file, which spreadsheets open"));
        }
        let (replacement, file) = path.map(Replacement::create).transpose()?.unzip();
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        Ok(Self {
            format,
            delimiter: if name.trim_end_matches(".gz").ends_with(".tsv") { b'\t' } else { b',' },
            destination: Some(file.map_or_else(|| Box::new(Stdout) as Destination, |file| Box::new(file))),
            writer: None,
            name,
            replacement,
        })
    }

    /// The file being written, if it is a temporary one.
    pub fn temporary(&self) -> Option<&Path> {
        self.replacement.as_ref()?.temporary()
    }

    /// Writes the next rows. An Arrow file's schema takes the `metadata` known at its first rows.
    pub fn write(&mut self, kept: Option<&RecordBatch>, features: &RecordBatch, metadata: &Metadata) -> Result<()> {
        let batches = || kept.into_iter().chain([features]);
        if let Some(destination) = self.destination.take() {
            let schema = Arc::new(schema(batches())?.with_metadata(metadata.clone()));
            self.writer = Some((schema.clone(), self.explain(self.start(destination, schema))?));
        }
        let columns: Vec<ArrayRef> = batches().flat_map(|batch| batch.columns().iter().cloned()).collect();
        let written = self.writer.as_mut().map_or(Ok(()), |(schema, writer)| {
            let batch = conform(&columns, schema)?;
            match writer {
                FormatWriter::Csv(writer) => writer.write(&batch),
                FormatWriter::Gzip(writer) => writer.write(&batch),
                FormatWriter::Parquet(writer) => Ok(writer.write(&batch)?),
                FormatWriter::Arrow(writer) => writer.write(&batch),
            }
        });
        self.explain(written)
    }

    /// Completes the file and puts it in place. Returns how many cells were kept from running
    /// as spreadsheet formulas.
    pub fn finish(mut self, metadata: &Metadata) -> Result<usize> {
        let finished = self.writer.take().map_or(Ok(0), |(_, writer)| match writer {
            FormatWriter::Csv(writer) => writer.finish().map(|(_, guarded)| guarded),
            FormatWriter::Gzip(writer) => {
                writer.finish().and_then(|(gzip, guarded)| Ok(gzip.finish().map(|_| guarded)?))
            }
            FormatWriter::Parquet(writer) => Ok(writer.finish(metadata).map(|()| 0)?),
            FormatWriter::Arrow(mut writer) => {
                metadata.iter().for_each(|(key, value)| writer.write_metadata(key, value));
                writer.finish().map(|()| 0)
            }
        });
        let guarded = self.explain(finished)?;
        self.replacement.map_or(Ok(()), Replacement::commit).map(|()| guarded)
    }

    fn start(&self, destination: Destination, schema: SchemaRef) -> Result<FormatWriter, ArrowError> {
        Ok(match self.format {
            FileFormat::Text { gzip: false } => {
                FormatWriter::Csv(CsvWriter::new(destination, &schema, self.delimiter)?)
            }
            FileFormat::Text { gzip: true } => FormatWriter::Gzip(
                CsvWriter::new(GzEncoder::new(destination, Compression::fast()), &schema, self.delimiter)?.into(),
            ),
            FileFormat::Workbook => unreachable!("no output is created for a workbook"),
            FileFormat::Parquet => FormatWriter::Parquet(ParquetWriter::new(destination, schema)?.into()),
            FileFormat::Arrow => FormatWriter::Arrow(FileWriter::try_new_buffered(destination, &schema)?.into()),
        })
    }

    fn explain<T>(&self, result: Result<T, ArrowError>) -> Result<T> {
        let is_closed =
            matches!(&result, Err(ArrowError::IoError(_, error)) if error.kind() == io::ErrorKind::BrokenPipe);
        result
            .context(if is_closed { Reason::Cancelled } else { Reason::Io }, format_args!("cannot write {}", self.name))
    }
}

/// The output's columns. Dictionaries and runs are unpacked, since each batch may have its own.
fn schema<'a>(batches: impl Iterator<Item = &'a RecordBatch>) -> Result<Schema> {
    let mut seen = HashSet::new();
    let field = |field: &'a Arc<Field>| match (seen.insert(field.name()), field.data_type()) {
        (false, _) => Err(Reason::InvalidRequest
            .because("it is both kept and a feature")
            .in_column(field.name())
            .remedy("Leave it out of `--keep`, or give its step a `suffix`")),
        (true, DataType::Dictionary(_, values)) => Ok(Field::clone(field).with_data_type(DataType::clone(values))),
        (true, DataType::RunEndEncoded(_, values)) => {
            Ok(Field::clone(field).with_data_type(values.data_type().clone()))
        }
        (true, _) => Ok(Field::clone(field)),
    };
    batches.flat_map(|batch| batch.schema_ref().fields()).map(field).collect::<Result<Vec<_>>>().map(Schema::new)
}
