//! A file's rows as the messages of a call.

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::limits;

use crate::files::{FileRows, batch_of};
use crate::grpc::pb;

/// Each of `rows` as one or more batch messages, with the rows that each holds.
pub(super) fn encode(
    rows: impl Iterator<Item = Result<FileRows>>,
) -> impl Iterator<Item = Result<(FileRows, pb::Batch)>> {
    rows.flat_map(|rows| rows.map_or_else(|error| vec![Err(error)], encode_within_limit))
}

/// The messages of a call: `first`, then one that `wrap` makes of each batch.
pub(super) fn messages<T>(
    first: T,
    rows: impl Iterator<Item = Result<FileRows>>,
    wrap: fn(pb::Batch) -> T,
) -> impl Iterator<Item = Result<T>> {
    // A server receives on the threads that answer transforms, and a long message would hold one up.
    std::iter::once(Ok(first)).chain(
        encode(in_parts(rows, |columns| ((1 << 17) / columns).max(512)))
            .map(move |encoded| encoded.map(|(_, batch)| wrap(batch))),
    )
}

/// `rows` cut into parts, of as many rows as `size` allows for their number of columns.
pub(super) fn in_parts(
    rows: impl Iterator<Item = Result<FileRows>>,
    size: impl Fn(usize) -> usize,
) -> impl Iterator<Item = Result<FileRows>> {
    rows.flat_map(move |rows| match rows {
        Ok(rows) => rows.split(size(rows.batch.num_columns().max(1)).max(1)).map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

fn encode_within_limit(rows: FileRows) -> Vec<Result<(FileRows, pb::Batch)>> {
    match compact(&rows.batch).and_then(|batch| pb::Batch::arrow(&batch)) {
        Ok(message) if message.arrow_ipc.len() > limits::MESSAGE_BYTES.most / 2 && rows.batch.num_rows() > 1 => {
            rows.split(rows.batch.num_rows().div_ceil(2)).flat_map(encode_within_limit).collect()
        }
        encoded => vec![encoded.map(|message| (rows, message))],
    }
}

/// Unpacks the columns that would carry their whole file's text along with any slice of them.
fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
        let values = match array.data_type() {
            DataType::Dictionary(_, values) => values,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            kind => kind,
        };
        let kind =
            if matches!(values, DataType::Utf8View | DataType::BinaryView) { &DataType::LargeBinary } else { values };
        arrow_cast::cast(array, kind).map(|array| (&**field, array))
    });
    let columns: Result<Vec<_>, _> = columns.collect();
    columns.and_then(|columns| batch_of(columns.into_iter())).context(Reason::InvalidData, "cannot send the rows")
}
