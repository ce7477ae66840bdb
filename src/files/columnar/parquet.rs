//! Reads one or more Parquet files.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader, StringArray};
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use fitstore_core::error::{Context, Reason, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::LogicalType;
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::TypePtr;
use rayon::prelude::*;

use super::int96;
use super::int128::Int128s;
use crate::files::source::{Batches, Data, Part, Skipped, Wanted, batch_of, batch_rows};

/// A Parquet file's columns are shared among up to this many readers, so that even
/// a file with one row group is decoded on every core.
const READERS: usize = 64;

pub(in crate::files) struct Parquet {
    data: Data,
    wanted: Wanted,
    opened: usize,
    part: Option<OpenPart>,
    has_yielded: bool,
}

struct OpenPart {
    failure: String,
    fields: Vec<Field>,
    /// Between them they give the first columns, and the part's directories give the rest.
    readers: Vec<ParquetRecordBatchReader>,
    partitions: Vec<Option<String>>,
    int128s: Int128s,
    batch_rows: usize,
    rows: usize,
    read: usize,
}

impl Parquet {
    pub fn new(data: &Data, wanted: &Wanted) -> Self {
        Self { data: data.clone(), wanted: wanted.clone(), opened: 0, part: None, has_yielded: false }
    }
}

impl OpenPart {
    fn open(part: &Part, wanted: &Wanted) -> parquet::errors::Result<Self> {
        let stored = ParquetMetaDataReader::new().parse_and_finish(part)?;
        let (stored, int128s) = with_int128s(&stored).unwrap_or((stored, Int128s::default()));
        let metadata = ArrowReaderMetadata::try_new(Arc::new(stored), Default::default())?;
        let roots = metadata.parquet_schema().root_schema().get_fields();
        let mut fields: Vec<Field> = metadata.schema().fields().iter().zip(roots).map(mark_uuid).collect();
        let stored = fields.len();
        let partitions: Vec<_> =
            part.partitions.iter().filter(|(name, _)| fields.iter().all(|field| field.name() != name)).collect();
        fields.extend(partitions.iter().map(|(name, _)| Field::new(name, DataType::Utf8, true)));
        let selected = wanted.select(&fields.iter().map(Field::name).collect::<Vec<_>>());
        let batch_rows = batch_rows(selected.len());
        let (in_file, in_path) = selected.split_at(selected.partition_point(|&at| at < stored));
        let metadata = int96::retype(part, metadata, in_file, wanted)?;
        let reader = |columns: &[usize]| {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(part.clone(), metadata.clone());
            builder
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied()))
                .with_batch_size(batch_rows)
                .build()
        };
        Ok(Self {
            failure: failure(part),
            fields: selected.iter().map(|&at| fields[at].clone()).collect(),
            readers: in_file.chunks(in_file.len().div_ceil(READERS).max(1)).map(reader).collect::<Result<_, _>>()?,
            partitions: in_path.iter().map(|at| partitions[at - stored].1.clone()).collect(),
            int128s,
            batch_rows,
            rows: metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize).sum(),
            read: 0,
        })
    }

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
        let repeat = |value: &Option<String>| -> ArrayRef {
            Arc::new(
                value.as_ref().map_or_else(|| StringArray::new_null(rows), |it| StringArray::new_repeated(it, rows)),
            )
        };
        let stored = batches.iter().flat_map(|batch| batch.columns().iter().cloned());
        let columns = self.fields.iter().zip(stored.chain(self.partitions.iter().map(repeat)));
        batch_of(columns.map(|(field, array)| (field, self.int128s.spell(field.name(), array))))
    }
}

impl Batches for Parquet {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.part.as_ref().is_none_or(|part| part.read == part.rows) {
            if self.opened < self.data.part_count() {
                let part = self.data.part(self.opened)?;
                self.part = Some(OpenPart::open(&part, &self.wanted).context(Reason::InvalidData, failure(&part))?);
                self.opened += 1;
            } else if self.has_yielded {
                return Ok(None);
            } else {
                break;
            }
        }
        self.has_yielded = true;
        self.part.as_mut().map(|part| part.read().context(Reason::InvalidData, &part.failure)).transpose()
    }

    fn progress(&self) -> f64 {
        let unread = self.part.as_ref().map_or(0.0, |part| 1.0 - part.read as f64 / part.rows.max(1) as f64);
        (self.opened as f64 - unread) / self.data.part_count() as f64
    }

    fn skipped(&self) -> Skipped {
        Skipped { files: self.data.other_files(), ..Skipped::default() }
    }
}

fn failure(part: &Part) -> String {
    format!("cannot read {} as Parquet", part.name)
}

/// A column's `field`, with Arrow's extension type for a UUID if it is `stored` as one.
fn mark_uuid((field, stored): (&FieldRef, &TypePtr)) -> Field {
    match stored.get_basic_info().logical_type_ref() {
        Some(LogicalType::Uuid) => Field::clone(field).with_metadata([(EXTENSION_TYPE_NAME_KEY, "arrow.uuid")]),
        _ => Field::clone(field),
    }
}

/// `metadata` with the Arrow schema in it amended, if that has 128-bit integers.
fn with_int128s(metadata: &ParquetMetaData) -> Option<(ParquetMetaData, Int128s)> {
    let file = metadata.file_metadata();
    let hint = file.key_value_metadata()?.iter().find(|pair| pair.key == ARROW_SCHEMA_META_KEY)?;
    let mut bytes = BASE64_STANDARD.decode(hint.value.as_ref()?).ok()?;
    let message = if bytes.starts_with(&[0xFF; 4]) { bytes.get_mut(8..)? } else { &mut bytes };
    let int128s = Int128s::of(arrow_ipc::root_as_message(message).ok()?.header_as_schema()?);
    if int128s.is_empty() {
        return None;
    }
    int128s.amend(message, 0);
    let hint = KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), BASE64_STANDARD.encode(bytes));
    let writer = file.created_by().map(str::to_owned);
    let file =
        FileMetaData::new(file.version(), file.num_rows(), writer, Some(vec![hint]), file.schema_descr_ptr(), None);
    Some((ParquetMetaData::new(file, metadata.row_groups().to_vec()), int128s))
}
