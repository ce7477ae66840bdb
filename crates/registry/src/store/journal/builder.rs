//! Writes a whole journal at once, already packed.

use std::path::PathBuf;

use fitstore_core::error::Result;
use prost::Message;

use super::block::Numbered;
use super::index::Index;
use super::numbers::FIRST_NUMBER;
use super::record::Record;
use super::segment::{SEGMENT_BYTES, Segment};
use super::stored::StoredRecord;

pub(in crate::store) struct Builder {
    directory: PathBuf,
    scratch: PathBuf,
    /// The number that the next record will get.
    pub end: u64,
    pending: Vec<Numbered>,
    pending_bytes: u64,
}

impl Builder {
    pub fn new(directory: PathBuf, scratch: PathBuf) -> Self {
        Self { directory, scratch, end: FIRST_NUMBER, pending: Vec::new(), pending_bytes: 0 }
    }

    pub fn add(&mut self, record: Record) -> Result<()> {
        let bytes = StoredRecord::from(record).encode_to_vec();
        self.pending_bytes += bytes.len() as u64;
        self.pending.push((self.end, bytes.into()));
        self.end += 1;
        if self.pending_bytes >= SEGMENT_BYTES { self.flush() } else { Ok(()) }
    }

    /// Leaves a number without a record, so that it is named as missing.
    pub fn add_damage(&mut self) {
        self.end += 1;
    }

    /// Writes what has been added.
    pub fn flush(&mut self) -> Result<()> {
        let records = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        let Some(&(first, _)) = records.first() else { return Ok(()) };
        let segment = Segment::new(&self.directory, first..self.end);
        segment.pack(&records, &self.scratch)?;
        Index::open(&segment, Some(&self.scratch)).map(drop)
    }
}
