//! Where features go: standard output, or a file that is replaced only on success.

use std::collections::{BTreeMap, HashSet};
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempPath;

use super::data::Format;
use super::stdout::Stdout;
use super::write_csv::CsvWriter;
use super::write_parquet::ParquetWriter;
use crate::error::{Context, Reason, Result};

/// Keys and values for a Parquet or Arrow file's metadata.
pub type Metadata = BTreeMap<String, String>;

type Sink = Box<dyn Write + Send>;

/// A file being written beside the one that it will replace. Dropping it leaves that one as it was.
#[derive(Debug)]
pub struct Replacement {
    name: String,
    /// `None` for a device or a pipe, which is written directly.
    pending: Option<(TempPath, PathBuf)>,
}

impl Replacement {
    /// Starts to replace `path`.
    pub fn create(path: &Path) -> Result<(Self, File)> {
        let create = || match path.metadata() {
            Ok(existing) if !existing.is_file() => Ok((None, File::options().write(true).open(path)?)),
            existing => {
                // Through a link, it is the link's target that is replaced.
                let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                let mode = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
                let directory = target.parent().unwrap_or(&target);
                let (file, temporary) = tempfile::Builder::new()
                    .prefix(".fitstore-")
                    .permissions(mode)
                    .tempfile_in(directory)?
                    .into_parts();
                Ok((Some((temporary, target)), file))
            }
        };
        let created: io::Result<_> = create();
        let (pending, file) = created
            .map_err(|error| io::Error::from(error.kind()))
            .context(Reason::Io, format_args!("cannot write {}", path.display()))?;
        Ok((Self { name: path.display().to_string(), pending }, file))
    }

    /// The file being written, if it is a temporary one.
    pub fn temporary(&self) -> Option<&Path> {
        self.pending.as_ref().map(|(temporary, _)| &**temporary)
    }

    /// Puts the new file in place.
    pub fn commit(self) -> Result<()> {
        let persist = |(temporary, target): (TempPath, PathBuf)| temporary.persist(target);
        self.pending.map_or(Ok(()), persist).context(Reason::Io, format_args!("cannot write {}", self.name))
    }
}

/// Writes kept columns and features in the format that the path's extension names.
pub struct Output {
    name: String,
    format: Format,
    delimiter: u8,
    replacement: Option<Replacement>,
    sink: Option<Sink>,
    writer: Option<(SchemaRef, Writer)>,
}

enum Writer {
    Csv(CsvWriter<Sink>),
    Gzip(Box<CsvWriter<GzEncoder<Sink>>>),
    Parquet(Box<ParquetWriter<Sink>>),
    Arrow(Box<FileWriter<BufWriter<Sink>>>),
}

impl Output {
    /// Starts on `path`, or on standard output as CSV.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let (replacement, file) = path.map(Replacement::create).transpose()?.unzip();
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        Ok(Self {
            format: path.map_or(Format::Text { gzip: false }, Format::of),
            delimiter: if name.trim_end_matches(".gz").ends_with(".tsv") { b'\t' } else { b',' },
            sink: Some(file.map_or_else(|| Box::new(Stdout) as Sink, |file| Box::new(file))),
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
        if let Some(sink) = self.sink.take() {
            let schema = Arc::new(schema(batches())?.with_metadata(metadata.clone()));
            self.writer = Some((schema.clone(), self.explain(self.start(sink, schema))?));
        }
        let columns: Vec<ArrayRef> = batches().flat_map(|batch| batch.columns().iter().cloned()).collect();
        let written = self.writer.as_mut().map_or(Ok(()), |(schema, writer)| {
            let batch = conform(&columns, schema)?;
            match writer {
                Writer::Csv(writer) => writer.write(&batch),
                Writer::Gzip(writer) => writer.write(&batch),
                Writer::Parquet(writer) => Ok(writer.write(&batch)?),
                Writer::Arrow(writer) => writer.write(&batch),
            }
        });
        self.explain(written)
    }

    /// Completes the file and puts it in place. Returns how many cells were kept from running
    /// as spreadsheet formulas.
    pub fn finish(mut self, metadata: &Metadata) -> Result<usize> {
        let finished = self.writer.take().map_or(Ok(0), |(_, writer)| match writer {
            Writer::Csv(writer) => writer.finish().map(|(_, guarded)| guarded),
            Writer::Gzip(writer) => writer.finish().and_then(|(gzip, guarded)| Ok(gzip.finish().map(|_| guarded)?)),
            Writer::Parquet(writer) => Ok(writer.finish(metadata).map(|()| 0)?),
            Writer::Arrow(mut writer) => {
                metadata.iter().for_each(|(key, value)| writer.write_metadata(key, value));
                writer.finish().map(|()| 0)
            }
        });
        let guarded = self.explain(finished)?;
        self.replacement.map_or(Ok(()), Replacement::commit).map(|()| guarded)
    }

    fn start(&self, sink: Sink, schema: SchemaRef) -> Result<Writer, ArrowError> {
        Ok(match self.format {
            Format::Text { gzip: false } => Writer::Csv(CsvWriter::new(sink, &schema, self.delimiter)?),
            Format::Text { gzip: true } => {
                Writer::Gzip(CsvWriter::new(GzEncoder::new(sink, Compression::fast()), &schema, self.delimiter)?.into())
            }
            Format::Parquet => Writer::Parquet(ParquetWriter::new(sink, schema)?.into()),
            Format::Arrow => Writer::Arrow(FileWriter::try_new_buffered(sink, &schema)?.into()),
        })
    }

    fn explain<T>(&self, result: Result<T, ArrowError>) -> Result<T> {
        let is_closed =
            matches!(&result, Err(ArrowError::IoError(_, error)) if error.kind() == io::ErrorKind::BrokenPipe);
        result
            .context(if is_closed { Reason::Cancelled } else { Reason::Io }, format_args!("cannot write {}", self.name))
    }
}

/// The output's columns. Dictionaries are unpacked, since each batch may have its own.
fn schema<'a>(batches: impl Iterator<Item = &'a RecordBatch>) -> Result<Schema> {
    let mut seen = HashSet::new();
    let field = |field: &'a Arc<Field>| match (seen.insert(field.name()), field.data_type()) {
        (false, _) => Err(Reason::InvalidRequest
            .because("it is both kept and a feature")
            .in_column(field.name())
            .remedy("Leave it out of `--keep`, or give its step a `suffix`")),
        (true, DataType::Dictionary(_, values)) => Ok(Field::clone(field).with_data_type(DataType::clone(values))),
        (true, _) => Ok(Field::clone(field)),
    };
    batches.flat_map(|batch| batch.schema_ref().fields()).map(field).collect::<Result<Vec<_>>>().map(Schema::new)
}

/// `columns` with the types of `schema`. The parts of a directory need not agree on them.
pub(super) fn conform(columns: &[ArrayRef], schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = columns.iter().zip(schema.fields()).map(|(column, field)| {
        cast_exactly(column, field.data_type()).ok_or_else(|| {
            let (name, first, now) = (field.name(), field.data_type(), column.data_type());
            ArrowError::CastError(format!(
                "the column {name:?} is {first} in the first part and {now} in a later one. Give the parts one type"
            ))
        })
    });
    RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)
}

/// `column` as `kind`, unless that would change a value, as it would `"007"` to 7.
fn cast_exactly(column: &ArrayRef, kind: &DataType) -> Option<ArrayRef> {
    let cast = |array: &ArrayRef, kind: &DataType| {
        cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    };
    let own = match column.data_type() {
        DataType::Dictionary(_, values) => values,
        own => own,
    };
    let converted = cast(column, kind)?;
    (own == kind || *own == DataType::Null || cast(&converted, own)? == cast(column, own)?).then_some(converted)
}
