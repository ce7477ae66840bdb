//! Reads Parquet and Arrow files.

mod arrow;
mod int128;
mod int96;
mod parquet;

pub(super) use arrow::Arrow;
pub(super) use parquet::Parquet;
