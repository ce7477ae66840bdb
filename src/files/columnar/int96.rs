//! Chooses a type for Parquet's INT96 times, which Spark writes by default.
//!
//! They have both nanoseconds and any year, and no Arrow type has. Parquet's reader takes them
//! as nanoseconds, which wrap around outside the years 1677 to 2262.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::errors::Result;

use crate::files::source::{Part, Wanted, batch_rows};

/// `metadata`, amended so that the INT96 times among these `columns` are read whole.
pub(super) fn retype(
    part: &Part,
    mut metadata: ArrowReaderMetadata,
    columns: &[usize],
    wanted: &Wanted,
) -> Result<ArrowReaderMetadata> {
    let keys = metadata.metadata().file_metadata().key_value_metadata();
    let is_from_spark = keys.into_iter().flatten().any(|pair| pair.key.starts_with("org.apache.spark."));
    for &column in columns {
        let stored = metadata.parquet_schema().root_schema().get_fields()[column].clone();
        let field = metadata.schema().field(column);
        let is_int96 = stored.is_primitive() && stored.get_physical_type() == Type::INT96;
        let zone = match field.data_type() {
            DataType::Timestamp(_, zone) if is_int96 => zone.clone(),
            DataType::Dictionary(..) if is_int96 => None,
            _ => continue,
        };
        // Spark's are instants. Only a time column is told so, since a zone would respell a category.
        let zone = zone.or_else(|| (is_from_spark && wanted.is_time(field.name())).then(|| "UTC".into()));
        let micros = with_type(&metadata, column, DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))?;
        let nanos = with_type(&metadata, column, DataType::Timestamp(TimeUnit::Nanosecond, zone))?;
        metadata = if !is_from_spark && needs_nanos(part, column, &micros, &nanos)? { nanos } else { micros };
    }
    Ok(metadata)
}

fn with_type(metadata: &ArrowReaderMetadata, column: usize, kind: DataType) -> Result<ArrowReaderMetadata> {
    let mut fields = metadata.schema().fields().to_vec();
    fields[column] = Arc::new(Field::clone(&fields[column]).with_data_type(kind));
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
}

/// Whether some time in a `column` is finer than a microsecond, and none would wrap around.
fn needs_nanos(part: &Part, column: usize, micros: &ArrowReaderMetadata, nanos: &ArrowReaderMetadata) -> Result<bool> {
    let read = |metadata: &ArrowReaderMetadata| {
        ParquetRecordBatchReaderBuilder::new_with_metadata(part.clone(), metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [column]))
            .with_batch_size(batch_rows(1))
            .build()
    };
    let mut is_finer = false;
    for (micros, nanos) in read(micros)?.zip(read(nanos)?) {
        let micros = micros?.column(0).as_primitive::<TimestampMicrosecondType>().clone();
        let nanos = nanos?.column(0).as_primitive::<TimestampNanosecondType>().clone();
        for (micro, nano) in micros.iter().flatten().zip(nanos.iter().flatten()) {
            if micro != nano.div_euclid(1000) {
                return Ok(false);
            }
            is_finer |= nano % 1000 != 0;
        }
    }
    Ok(is_finer)
}
