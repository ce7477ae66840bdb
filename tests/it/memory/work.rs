//! The jobs and rows that the tests of memory share.

use arrow_array::RecordBatch;
use fitstore::grpc::pb;
use fitstore_core::cancel::Cancel;
use fitstore_core::error::{Reason, Result};
use fitstore_core::memory::{Job, Pool};
use serde_json::{Value, json};

use crate::support::*;

pub const MIB: usize = 1 << 20;

pub fn job(pool: &Pool) -> Job {
    pool.job(Cancel::default())
}

pub fn reason<T>(result: Result<T>) -> Option<Reason> {
    result.err().map(|error| error.reason())
}

/// Rows with the keys `range`, one each.
pub fn keyed(range: std::ops::Range<i64>) -> RecordBatch {
    table([("k", texts(range.clone().map(|key| format!("key{key}")))), ("y", integers(range.map(|key| key % 3 / 2)))])
}

pub fn encoding(kind: &str) -> Value {
    supervised("binary", json!([{"kind": kind, "columns": ["k"]}]))
}

pub fn arrow(rows: &RecordBatch) -> pb::Batch {
    pb::Batch::arrow(rows).unwrap()
}
