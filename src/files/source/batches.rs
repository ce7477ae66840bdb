//! What the reader of each format gives.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{ArrowError, Field, Schema};
use fitstore_core::error::Result;

use super::skipped::Skipped;
use crate::files::format::Metadata;

/// A format's batches. There is always at least one, if only to give the columns' names.
pub(in crate::files) trait Batches: Send {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// How much has been read, from 0 to 1.
    fn progress(&self) -> f64;

    /// What has been left out so far.
    fn skipped(&self) -> Skipped {
        Skipped::default()
    }

    /// Which cells of a text `column` of the last batch were not text in the file, if any.
    fn typed_cells(&self, _column: usize) -> Option<&BooleanArray> {
        None
    }
}

/// The rows in a batch of `columns`: about two million cells.
pub(in crate::files) fn batch_rows(columns: usize) -> usize {
    1 << ((1 << 21) / columns.max(1)).clamp(256, 1 << 16).ilog2()
}

/// A batch of arrays, each with the name and any extension type of the field beside it.
pub fn batch_of<'a>(columns: impl Iterator<Item = (&'a Field, ArrayRef)>) -> Result<RecordBatch, ArrowError> {
    let column = |(like, array): (&Field, ArrayRef)| {
        let extension = like.metadata().iter().filter(|(key, _)| key.starts_with("ARROW:extension:"));
        let extension: Metadata = extension.map(|(key, value)| (key.clone(), value.clone())).collect();
        (Field::new(like.name(), array.data_type().clone(), true).with_metadata(extension), array)
    };
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.map(column).unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)
}
