//! How far the journal has been synced, kept outside it. That tells a loss from a torn tail.
//!
//! The mark is written after each sync and is not synced itself, so it is never ahead of the disk.

use std::fs::File;
use std::os::unix::fs::FileExt;

use fitstore_core::error::Result;

use crate::store::directory::Directory;
use crate::store::disk::{self, explain};
use crate::store::frame;

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(super) struct Mark {
    /// The number after that of the last record.
    #[prost(uint64, tag = "1")]
    pub end: u64,
    /// The length of the last log. If it still has that, it need not be read to find its end.
    #[prost(uint64, tag = "2")]
    pub length: u64,
}

impl Mark {
    pub fn read(directory: &Directory) -> Option<Self> {
        frame::decode(&std::fs::read(directory.journal_mark()).ok()?)
    }

    /// It is smaller than a sector, so it can be written in place, which needs no free room.
    pub fn write(self, file: &File) -> std::io::Result<()> {
        file.write_all_at(&frame::encode(&self), 0)
    }
}

/// Says, durably, that the journal of `directory` should hold every record before `end`.
pub(in crate::store) fn write_mark(directory: &Directory, end: u64) -> Result<()> {
    let path = directory.journal_mark();
    let file = disk::open_in_place(&path)?;
    explain(Mark { end, length: 0 }.write(&file).and_then(|()| file.sync_data()), "write", &path)
}
