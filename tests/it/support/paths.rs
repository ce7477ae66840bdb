use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use fitstore::files::{Data, ReadOptions, Reader, Wanted};

use super::tables::concat;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Every column of a file, as one batch.
pub fn read(path: &Path) -> RecordBatch {
    let reader = Reader::open(&Data::open(path).unwrap(), &Wanted::default(), &ReadOptions::default()).unwrap();
    let batches: Vec<_> = reader.map(|rows| rows.unwrap().batch).collect();
    concat(&batches)
}
