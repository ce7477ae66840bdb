//! One stretch of the journal, and its files.
//!
//! A segment is named by its first record's number, and should hold every record up to the next
//! segment's first. It is written as a `.log`, a frame for each record, and once it is closed that
//! becomes a `.packed` file, a frame for each [`PackedBlock`].

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::format::check_format;
use prost::Message;

use super::block::{Numbered, PackedBlock};
use super::numbers::NumberSet;
use super::stored::StoredRecord;
use crate::store::disk::{self, if_present};
use crate::store::frame::{self, FORMAT, Frame, HEADER, Piece};

/// A log is closed at this size. It has no index, so every search reads it whole.
pub(in crate::store) const SEGMENT_BYTES: u64 = 16 << 20;
/// A block holds about this many bytes of records. It is what one damaged place costs, and what a
/// look-up unpacks.
const BLOCK_BYTES: usize = 128 << 10;
/// In a log, each payload starts with the record's number.
const NUMBER: usize = size_of::<u64>();

#[derive(Debug, Clone)]
pub(super) struct Segment {
    /// The records that it should hold.
    pub numbers: Range<u64>,
    /// Whether it had a log when it was listed.
    pub has_log: bool,
    stem: PathBuf,
}

/// What a segment's files hold.
#[derive(Debug, Default)]
pub(super) struct Contents {
    /// By number.
    pub records: Vec<Numbered>,
    /// The writes that were cut short, in places where no record is missing.
    pub torn: u64,
}

/// A record's frame for a log, with room for [`number_frame`] to fill.
pub(super) fn draft_frame(record: &StoredRecord) -> Vec<u8> {
    let mut frame = Vec::with_capacity(HEADER + NUMBER + record.encoded_len());
    frame.resize(HEADER + NUMBER, 0);
    record.encode_raw(&mut frame);
    frame
}

pub(super) fn number_frame(frame: &mut [u8], number: u64) {
    frame[HEADER..HEADER + NUMBER].copy_from_slice(&number.to_le_bytes());
    frame::close(frame);
}

/// The block in a frame of a packed file.
pub(super) fn block_of(frame: Frame<'_>) -> Result<PackedBlock> {
    check_format("journal", frame.format(), FORMAT.into())?;
    PackedBlock::decode(frame.payload()).context(Reason::Damaged, "cannot read a block of the journal")
}

impl Segment {
    pub fn new(directory: &Path, numbers: Range<u64>) -> Self {
        Self { stem: directory.join(format!("{:020}", numbers.start)), has_log: true, numbers }
    }

    /// Every segment with a record before `end`, oldest first.
    pub fn list(directory: &Path, end: u64) -> Result<Vec<Self>> {
        let parse = |name: &String| match name.split_once('.')? {
            (first, kind @ ("log" | "packed")) => Some((first.parse::<u64>().ok()?, kind == "packed")),
            _ => None,
        };
        let mut files: Vec<_> = disk::list(directory)?.iter().filter_map(parse).filter(|file| file.0 < end).collect();
        files.sort_unstable();
        files.dedup_by_key(|file| file.0);
        let ends = files.iter().skip(1).map(|file| file.0).chain([end]);
        let segment = |(&(first, is_packed), end): (&(u64, bool), u64)| Self {
            has_log: !is_packed,
            ..Self::new(directory, first..end)
        };
        Ok(files.iter().zip(ends).map(segment).collect())
    }

    pub fn log(&self) -> PathBuf {
        self.stem.with_extension("log")
    }

    pub fn packed(&self) -> PathBuf {
        self.stem.with_extension("packed")
    }

    pub fn index(&self) -> PathBuf {
        self.stem.with_extension("index")
    }

    pub fn disk_bytes(&self) -> u64 {
        [self.log(), self.packed(), self.index()].iter().map(|path| disk::length(path)).sum()
    }

    /// Every record that either file has. The log is read first, since packing removes it last.
    pub fn read(&self) -> Result<Contents> {
        let mut contents = self.read_log(0)?;
        if let Some(packed) = disk::read(&self.packed())? {
            for (_, frame) in frame::frames(&packed) {
                contents.records.extend(block_of(frame)?.unpack()?);
            }
        }
        contents.records.retain(|(number, _)| self.numbers.contains(number));
        contents.records.sort_by_key(|record| record.0);
        contents.records.dedup_by_key(|record| record.0);
        Ok(contents)
    }

    /// The records of the log from `offset` on.
    pub fn read_log(&self, offset: u64) -> Result<Contents> {
        let read = |mut file: File| {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes).map(|_| Bytes::from(bytes))
        };
        let bytes = if_present(File::open(self.log()).and_then(read), "read", &self.log())?.unwrap_or_default();
        let mut contents = Contents::default();
        let mut next = self.numbers.start;
        let mut follows_junk = false;
        for (_, piece) in frame::pieces(&bytes) {
            let Piece::Whole(frame) = piece else {
                follows_junk = true;
                continue;
            };
            check_format("journal", frame.format(), FORMAT.into())?;
            let Some((number, record)) = frame.payload().split_first_chunk() else { continue };
            let number = u64::from_le_bytes(*number);
            // After a failed sync, what it covered is in the next segment, and this copy is not to be trusted.
            if self.numbers.contains(&number) {
                contents.torn += u64::from(std::mem::take(&mut follows_junk) && number == next);
                contents.records.push((number, bytes.slice_ref(record)));
                next = number + 1;
            }
        }
        contents.torn += u64::from(follows_junk && next == self.numbers.end);
        Ok(contents)
    }

    /// The record at the very start of the log, unless that is damaged.
    pub fn first_record(&self) -> Option<StoredRecord> {
        let bytes = frame::read_at(&File::open(self.log()).ok()?, 0)?;
        StoredRecord::read(Frame::parse(&bytes)?.payload().get(NUMBER..)?).ok()
    }

    /// Writes `records` as its packed file, and only then removes its log.
    pub fn pack(&self, records: &[Numbered], scratch: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        for mut rest in records.chunk_by(|one, next| one.0 + 1 == next.0) {
            while !rest.is_empty() {
                let before =
                    rest.iter().scan(0, |filled, (_, record)| Some(std::mem::replace(filled, *filled + record.len())));
                let group;
                (group, rest) = rest.split_at(before.take_while(|&filled| filled < BLOCK_BYTES).count());
                let block = PackedBlock::pack(group)?;
                if block.unpack()? != group {
                    return Err(Reason::Internal.because(format_args!("cannot pack {} exactly", self.log().display())));
                }
                bytes.extend(frame::encode(&block));
            }
        }
        disk::write_durably(&self.packed(), &bytes, scratch)?;
        disk::remove(&self.log())
    }

    pub fn remove(&self) -> Result<()> {
        [self.index(), self.log(), self.packed()].iter().try_for_each(|path| disk::remove(path))
    }
}

impl Contents {
    pub fn numbers(&self) -> NumberSet {
        let runs = self.records.chunk_by(|one, next| one.0 + 1 == next.0);
        runs.map(|run| run[0].0..run[0].0 + run.len() as u64).collect()
    }
}
