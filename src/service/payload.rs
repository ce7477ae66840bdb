//! The bulk of a call: rows that are still encoded, and files that come in chunks.

use arrow_array::RecordBatch;
use bytes::Bytes;
use fitstore_core::error::Result;
use fitstore_core::memory::Job;
use fitstore_core::transform::Plan;

/// Rows as a door received them. Decoding them can be heavy, so the use case chooses its thread.
pub trait EncodedRows: Sized + Send + 'static {
    /// Roughly how many bytes there are to decode.
    fn weight(&self) -> usize;

    /// The rows.
    fn decode(self) -> Result<RecordBatch>;

    /// The rows, for a protocol that cannot tell what a cell is without the `plan` that will read it.
    fn decode_for(self, _plan: &Plan) -> Result<RecordBatch> {
        self.decode()
    }
}

impl EncodedRows for RecordBatch {
    fn weight(&self) -> usize {
        0
    }

    fn decode(self) -> Result<RecordBatch> {
        Ok(self)
    }
}

/// All of `chunks` as one, which `job` holds the memory of from then on.
pub(super) fn join(chunks: impl Iterator<Item = Result<Bytes>>, job: &Job) -> Result<Vec<u8>> {
    let mut whole = Vec::new();
    let mut lease = job.lease();
    for chunk in chunks {
        let chunk = chunk?;
        let length = whole.len() + chunk.len();
        // It is copied whenever it outgrows its room.
        lease.resize(length, if length > whole.capacity() { whole.len() } else { 0 })?;
        whole.extend_from_slice(&chunk);
        lease.resize(length, 0)?;
    }
    lease.keep();
    Ok(whole)
}
