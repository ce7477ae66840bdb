//! What the reader of each format gives.

use arrow_array::RecordBatch;
use fitstore_core::error::Result;

/// A format's batches. There is always at least one, if only to give the columns' names.
pub(super) trait Batches: Send {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// How much has been read, from 0 to 1.
    fn progress(&self) -> f64;

    /// How many rows were skipped because they had delimiters but no values.
    fn empty_rows(&self) -> usize {
        0
    }
}
