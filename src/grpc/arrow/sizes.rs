//! Measures an Arrow IPC stream before it is decoded.
//!
//! Compression, nulls and views let a few bytes stand for any amount of data, and Arrow's reader
//! would take the memory and the time for all of it.

use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::{Message, RecordBatch};
use arrow_schema::{DataType, Schema};
use fitstore_core::error::{Error, Reason, Result};
use fitstore_core::limits;

/// Refuses a stream whose bytes or cells, once unpacked, would be more than a message may hold,
/// and one that is big-endian.
pub(super) fn check_sizes(mut stream: &[u8]) -> Result<()> {
    let mut schema = None;
    let mut bytes = 0usize;
    let mut cells = 0usize;
    while let Some((message, body)) = next_message(&mut stream)? {
        if let Some(fields) = message.header_as_schema() {
            limits::COLUMNS.check(fields.fields().map_or(0, |fields| fields.len()))?;
            // Arrow's reader of streams would take its bytes in the wrong order.
            if !fields.endianness().equals_to_target_endianness() {
                return Err(Reason::InvalidData.because("`arrow_ipc` is big-endian").remedy("Send it little-endian"));
            }
            schema = Some(fields);
        }
        let dictionary = message.header_as_dictionary_batch().and_then(|dictionary| dictionary.data());
        let Some(batch) = message.header_as_record_batch().or(dictionary) else { continue };
        for length in batch.nodes().into_iter().flatten().map(|node| node.length()).chain([batch.length()]) {
            cells = cells.saturating_add(size(length)?);
        }
        let buffer = |at: &arrow_ipc::Buffer| {
            body.get(size(at.offset())?..).and_then(|rest| rest.get(..size(at.length()).ok()?)).ok_or_else(malformed)
        };
        let buffers = batch.buffers().into_iter().flatten().map(buffer).collect::<Result<Vec<_>>>()?;
        for stored in &buffers {
            // A compressed buffer starts with its full length, or with −1 if it was left as it is.
            let full =
                batch.compression().and(stored.first_chunk()).and_then(|full| size(i64::from_le_bytes(*full)).ok());
            bytes = bytes.saturating_add(full.unwrap_or(stored.len()));
        }
        if batch.variadicBufferCounts().is_some_and(|counts| !counts.is_empty()) {
            let layout = match dictionary {
                Some(_) if batch.nodes().is_some_and(|nodes| nodes.len() == 1) => vec![DataType::Utf8View],
                Some(_) => return Err(malformed()),
                None => {
                    flattened_types(&schema.and_then(|schema| try_fb_to_schema(schema).ok()).ok_or_else(malformed)?)
                }
            };
            cells = cells.saturating_add(viewed_bytes(batch, &layout, &buffers)?);
        }
    }
    let checked = limits::MESSAGE_BYTES.check(bytes.max(cells));
    checked.map_err(|error| error.remedy("That counts the rows unpacked and decompressed. Stream smaller batches"))
}

fn next_message<'a>(stream: &mut &'a [u8]) -> Result<Option<(Message<'a>, &'a [u8])>> {
    let Some((length, rest)) = stream.strip_prefix(&[0xFF; 4]).unwrap_or(stream).split_first_chunk() else {
        return Ok(None);
    };
    let (metadata, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(malformed)?;
    if metadata.is_empty() {
        return Ok(None);
    }
    let message = arrow_ipc::root_as_message(metadata).map_err(|_| malformed())?;
    let body;
    (body, *stream) = rest.split_at_checked(size(message.bodyLength())?).ok_or_else(malformed)?;
    Ok(Some((message, body)))
}

/// The types whose buffers a batch has, in order.
fn flattened_types(schema: &Schema) -> Vec<DataType> {
    schema.flattened_fields().into_iter().map(|field| field.data_type().clone()).collect()
}

/// The text that a batch's views stand for. Any number of them may share the same bytes.
fn viewed_bytes(batch: RecordBatch<'_>, types: &[DataType], buffers: &[&[u8]]) -> Result<usize> {
    if batch.compression().is_some() {
        return Err(Reason::InvalidData
            .because("string views cannot be sent compressed")
            .remedy("Send them uncompressed, or as plain strings"));
    }
    let mut counts = batch.variadicBufferCounts().into_iter().flatten();
    let mut at = 0usize;
    let mut total = 0usize;
    for layout in types.iter().map(arrow_data::layout) {
        at = at.saturating_add(usize::from(layout.can_contain_null_mask));
        if layout.variadic {
            // A view is sixteen bytes, and starts with its length.
            let (views, _) = buffers.get(at).ok_or_else(malformed)?.as_chunks();
            total += views.iter().map(|&view| u128::from_le_bytes(view) as u32 as usize).sum::<usize>();
            at = at.saturating_add(size(counts.next().ok_or_else(malformed)?)?);
        }
        at = at.saturating_add(layout.buffers.len());
    }
    Ok(total)
}

fn size(claimed: i64) -> Result<usize> {
    usize::try_from(claimed).map_err(|_| malformed())
}

/// The error for bytes that are not a stream.
pub(super) fn malformed() -> Error {
    Reason::InvalidData.because("`arrow_ipc` is not an Arrow IPC stream: it is malformed or cut short")
}
