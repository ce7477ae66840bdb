//! Reads Parquet and Arrow files.

use std::io::{BufReader, Read, Seek};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader, StringArray};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use fitstore_core::error::{Context, Reason, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;

use super::batches::Batches;
use super::data::{Data, Part};
use super::wanted::Wanted;

/// The rows in a batch of `columns`: about two million cells.
fn batch_rows(columns: usize) -> usize {
    1 << ((1 << 21) / columns.max(1)).clamp(256, 1 << 16).ilog2()
}

fn names(schema: &SchemaRef) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

fn named_batch(columns: impl Iterator<Item = (String, ArrayRef)>) -> Result<RecordBatch, ArrowError> {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
}

/// A Parquet file's columns are shared among up to this many readers, so that even
/// a file with one row group is decoded on every core.
const READERS: usize = 64;

/// One or more Parquet files.
pub(super) struct Parquet {
    name: String,
    wanted: Wanted,
    parts: Box<dyn Iterator<Item = Result<Part>> + Send>,
    part_count: usize,
    opened: usize,
    part: Option<OpenPart>,
    has_yielded: bool,
}

struct OpenPart {
    names: Vec<String>,
    /// Between them they give the first columns, and the part's directories give the rest.
    readers: Vec<ParquetRecordBatchReader>,
    partitions: Vec<String>,
    batch_rows: usize,
    rows: usize,
    read: usize,
}

impl Parquet {
    pub fn new(data: &Data, wanted: &Wanted) -> Self {
        let name = data.name.clone();
        let wanted = wanted.clone();
        let parts = Box::new(data.parts());
        Self { name, wanted, parts, part_count: data.part_count(), opened: 0, part: None, has_yielded: false }
    }

    fn open(&self, part: Part) -> parquet::errors::Result<OpenPart> {
        let metadata = ArrowReaderMetadata::load(&part, Default::default())?;
        let mut names = names(metadata.schema());
        let stored = names.len();
        let partitions: Vec<_> = part.partitions.iter().filter(|(name, _)| !names.contains(name)).collect();
        names.extend(partitions.iter().map(|(name, _)| name.clone()));
        let selected = self.wanted.select(&names);
        let batch_rows = batch_rows(selected.len());
        let (in_file, in_path) = selected.split_at(selected.partition_point(|&at| at < stored));
        let reader = |columns: &[usize]| {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(part.clone(), metadata.clone());
            builder
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied()))
                .with_batch_size(batch_rows)
                .build()
        };
        Ok(OpenPart {
            names: selected.iter().map(|&at| names[at].clone()).collect(),
            readers: in_file.chunks(in_file.len().div_ceil(READERS).max(1)).map(reader).collect::<Result<_, _>>()?,
            partitions: in_path.iter().map(|at| partitions[at - stored].1.clone()).collect(),
            batch_rows,
            rows: metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize).sum(),
            read: 0,
        })
    }
}

impl OpenPart {
    fn read(&mut self) -> Result<RecordBatch, ArrowError> {
        let rows = self.batch_rows.min(self.rows - self.read);
        self.read += rows;
        let read = |reader: &mut ParquetRecordBatchReader| {
            let batch = reader.next().unwrap_or_else(|| Ok(RecordBatch::new_empty(reader.schema())))?;
            (batch.num_rows() == rows)
                .then_some(batch)
                .ok_or_else(|| ArrowError::ParquetError("a column ends early".into()))
        };
        let batches: Vec<RecordBatch> =
            self.readers.par_iter_mut().with_max_len(1).map(read).collect::<Result<_, _>>()?;
        let repeated = self.partitions.iter().map(|value| Arc::new(StringArray::new_repeated(value, rows)) as ArrayRef);
        let arrays = batches.iter().flat_map(|batch| batch.columns().iter().cloned()).chain(repeated);
        named_batch(self.names.iter().cloned().zip(arrays))
    }
}

impl Batches for Parquet {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let failure = format!("cannot read {} as Parquet", self.name);
        while self.part.as_ref().is_none_or(|part| part.read == part.rows) {
            match self.parts.next() {
                Some(part) => {
                    self.part = Some(self.open(part?).context(Reason::InvalidData, &failure)?);
                    self.opened += 1;
                }
                None if self.has_yielded => return Ok(None),
                None => break,
            }
        }
        self.has_yielded = true;
        self.part.as_mut().map(OpenPart::read).transpose().context(Reason::InvalidData, failure)
    }

    fn progress(&self) -> f64 {
        let unread = self.part.as_ref().map_or(0.0, |part| 1.0 - part.read as f64 / part.rows.max(1) as f64);
        (self.opened as f64 - unread) / self.part_count as f64
    }
}

/// An Arrow IPC file or stream.
pub(super) struct Arrow {
    failure: String,
    part: Part,
    reader: Box<dyn RecordBatchReader + Send>,
    selected: Vec<usize>,
    /// What is left of the last stored batch, which may be far larger than ours.
    rest: RecordBatch,
    has_yielded: bool,
}

impl Arrow {
    pub fn open(data: &Data, wanted: &Wanted) -> Result<Self> {
        let failure = format!("cannot read {} as Arrow", data.name);
        let part = data.parts().next().expect("a file is one part")?;
        let open = || -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
            let mut magic = [0; 6];
            let mut file = BufReader::new(part.file());
            part.read_from(0).read_exact(&mut magic)?;
            file.rewind()?;
            Ok(if &magic == b"ARROW1" {
                Box::new(FileReader::try_new(file, None)?)
            } else {
                Box::new(StreamReader::try_new(file, None)?)
            })
        };
        let reader = open().context(Reason::InvalidData, &failure)?;
        let selected = wanted.select(&names(&reader.schema()));
        let rest = RecordBatch::new_empty(reader.schema());
        Ok(Self { failure, part, reader, selected, rest, has_yielded: false })
    }
}

impl Batches for Arrow {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rest.num_rows() == 0 {
            match self.reader.next() {
                Some(batch) => self.rest = batch.context(Reason::InvalidData, &self.failure)?,
                None if self.has_yielded => return Ok(None),
                None => break,
            }
        }
        let rows = batch_rows(self.selected.len()).min(self.rest.num_rows());
        let column =
            |&at: &usize| (self.rest.schema_ref().field(at).name().clone(), self.rest.column(at).slice(0, rows));
        let batch = named_batch(self.selected.iter().map(column)).context(Reason::InvalidData, &self.failure)?;
        self.rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        self.has_yielded = true;
        Ok(Some(batch))
    }

    fn progress(&self) -> f64 {
        self.part.file().stream_position().unwrap_or_default() as f64 / self.part.length as f64
    }
}
