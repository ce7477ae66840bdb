//! Writes a batch as an IPC stream, and reads one that may be hostile.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use fitstore_core::error::{Context, Reason, Result};

use super::sizes::{check_sizes, malformed};

/// The IPC stream of one batch.
pub fn encode_arrow(batch: &RecordBatch) -> Result<Bytes> {
    let write = || {
        let guess = batch.num_columns() * (256 + batch.num_rows() * 9);
        let mut writer = StreamWriter::try_new(Vec::with_capacity(guess), batch.schema_ref())?;
        writer.write(batch)?;
        writer.into_inner()
    };
    write().map(Bytes::from).context(Reason::InvalidData, "cannot write Arrow")
}

/// The rows of an IPC stream, as one batch.
pub fn decode_arrow(bytes: Bytes) -> Result<RecordBatch> {
    let read = || {
        check_sizes(&bytes)?;
        decode(bytes.into())
    };
    // Arrow's reader asserts some of what it should check.
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(malformed()))
}

fn decode(mut buffer: Buffer) -> Result<RecordBatch> {
    const FAILURE: &str = "`arrow_ipc` is not an Arrow IPC stream";
    let mut decoder = StreamDecoder::new();
    let mut batches = Vec::new();
    while !buffer.is_empty() {
        batches.extend(decoder.decode(&mut buffer).context(Reason::InvalidData, FAILURE)?);
    }
    decoder.finish().context(Reason::InvalidData, FAILURE)?;
    let schema = decoder.schema().ok_or("it has no schema").context(Reason::InvalidData, FAILURE)?;
    match batches.len() {
        0 => Ok(RecordBatch::new_empty(schema)),
        1 => Ok(batches.remove(0)),
        _ => concat_batches(batches[0].schema_ref(), &batches).context(Reason::InvalidData, FAILURE),
    }
}
