//! Writes Parquet, encoding its columns on every core.

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use rayon::prelude::*;

use crate::files::format::Metadata;

/// A row group is held in memory until it has this many cells.
const GROUP_CELLS: usize = 1 << 21;
/// A very wide table still gets this many rows in a group, or its footer would dwarf it.
const SHORTEST_GROUP: usize = 4096;

pub(super) struct ParquetWriter<W: Write + Send> {
    schema: SchemaRef,
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    /// The open row group's writers, and its rows.
    group: Option<(Vec<ArrowColumnWriter>, usize)>,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(sink: W, schema: SchemaRef) -> Result<Self> {
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        // Features are read whole, so dictionaries and statistics would only cost time.
        for field in schema.fields().iter().filter(|field| *field.data_type() == DataType::Float64) {
            let path = ColumnPath::from(field.name().as_str());
            properties = properties
                .set_column_dictionary_enabled(path.clone(), false)
                .set_column_statistics_enabled(path, EnabledStatistics::None);
        }
        let root = ArrowSchemaConverter::new().convert(&schema)?.root_schema_ptr();
        let file = SerializedFileWriter::new(sink, root, Arc::new(properties.build()))?;
        Ok(Self { factory: ArrowRowGroupWriterFactory::try_new(&file, schema.clone())?, schema, file, group: None })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (writers, rows) = match &mut self.group {
            Some(group) => group,
            none => none.insert((self.factory.create_column_writers(self.file.flushed_row_groups().len())?, 0)),
        };
        let mut leaves = Vec::new();
        for (field, column) in self.schema.fields().iter().zip(batch.columns()) {
            leaves.extend(compute_leaves(field, column)?);
        }
        writers.par_iter_mut().zip(leaves).with_max_len(1).try_for_each(|(writer, leaf)| writer.write(&leaf))?;
        *rows += batch.num_rows();
        if *rows >= SHORTEST_GROUP && *rows * batch.num_columns() >= GROUP_CELLS { self.close_group() } else { Ok(()) }
    }

    /// Readers look for `metadata` in the footer's own list or in its Arrow schema, so it goes in both.
    pub fn finish(mut self, metadata: &Metadata) -> Result<()> {
        self.close_group()?;
        let schema = encode_arrow_schema(&Schema::clone(&self.schema).with_metadata(metadata.clone()));
        for (key, value) in metadata.clone().into_iter().chain([(ARROW_SCHEMA_META_KEY.to_owned(), schema)]) {
            self.file.append_key_value_metadata(KeyValue::new(key, value));
        }
        self.file.close().map(drop)
    }

    fn close_group(&mut self) -> Result<()> {
        let Some((writers, _)) = self.group.take() else { return Ok(()) };
        let chunks: Vec<_> = writers.into_par_iter().map(ArrowColumnWriter::close).collect::<Result<_>>()?;
        let mut group = self.file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}
