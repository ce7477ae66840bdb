//! The index of a packed segment: what it spans, and which block has each request id and entity key.
//!
//! The file is a frame with the [`IndexHead`], then a frame for each bucket of hashes. A look-up reads
//! two of them. An index that is absent, damaged or out of date is built again.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fitstore_core::error::Result;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::outline::Outline;
use super::segment::{Segment, block_of};
use super::stored::StoredRecord;
use crate::store::disk;
use crate::store::frame::{self, Frame};

/// About this many keys share a bucket.
const BUCKET_KEYS: usize = 512;
/// An entry is a `u32`: the top of a key's hash, and in these bits its block's place, or the
/// remainder of that if there are more blocks.
const BLOCK_BITS: u32 = 0xFF;

/// A block's records, and its offset in the packed file.
pub(super) type BlockPlace = (Range<u64>, u64);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct IndexHead {
    /// The packed file's length and the time of its last change, when it was indexed.
    stamp: Option<(u64, i64, i64)>,
    pub outline: Outline,
    pub blocks: Vec<BlockPlace>,
    /// Where each bucket's frame starts, counted from the end of this one.
    buckets: Vec<u64>,
}

#[derive(Debug)]
pub(super) struct Index<'a> {
    segment: &'a Segment,
    /// Where to write it, unless the store is read-only.
    scratch: Option<&'a Path>,
    pub head: IndexHead,
    buckets: Buckets,
}

#[derive(Debug)]
enum Buckets {
    /// The file, and the length of its head.
    Saved(File, u64),
    Built(Vec<Vec<u32>>),
}

impl<'a> Index<'a> {
    pub fn open(segment: &'a Segment, scratch: Option<&'a Path>) -> Result<Self> {
        let current = Self::load(segment, scratch).filter(|index| index.head.stamp == stamp(segment));
        current.map_or_else(|| Self::build(segment, scratch), Ok)
    }

    /// The blocks that may have `key` as a request id or an entity.
    pub fn blocks_with(self, key: &str) -> Result<Vec<BlockPlace>> {
        let hash = XxHash3_64::oneshot(key.as_bytes());
        let Some(entries) = self.bucket(hash) else { return Self::build(self.segment, self.scratch)?.blocks_with(key) };
        let blocks =
            (0..).zip(self.head.blocks).filter(|&(place, _)| entries.binary_search(&entry(hash, place)).is_ok());
        Ok(blocks.map(|(_, block)| block).collect())
    }

    fn bucket(&self, hash: u64) -> Option<Vec<u32>> {
        let bucket = (hash as usize).checked_rem(self.head.buckets.len())?;
        match &self.buckets {
            Buckets::Built(buckets) => Some(buckets[bucket].clone()),
            Buckets::Saved(file, start) => {
                let bytes = frame::read_at(file, start + self.head.buckets[bucket])?;
                Some(Frame::parse(&bytes)?.payload().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
            }
        }
    }

    fn load(segment: &'a Segment, scratch: Option<&'a Path>) -> Option<Self> {
        let file = File::open(segment.index()).ok()?;
        let bytes = frame::read_at(&file, 0)?;
        let head = postcard::from_bytes(Frame::parse(&bytes)?.payload()).ok()?;
        Some(Self { segment, scratch, head, buckets: Buckets::Saved(file, bytes.len() as u64) })
    }

    fn build(segment: &'a Segment, scratch: Option<&'a Path>) -> Result<Self> {
        let mut head = IndexHead { stamp: stamp(segment), ..IndexHead::default() };
        let mut keys = Vec::new();
        for (offset, frame) in frame::frames(&disk::read(&segment.packed())?.unwrap_or_default()) {
            let block = block_of(frame)?;
            for (number, bytes) in block.unpack()? {
                let record = StoredRecord::read(&bytes)?;
                let texts = record.entity_keys().chain([record.request_id.as_str()]);
                keys.extend(texts.map(|key| (XxHash3_64::oneshot(key.as_bytes()), head.blocks.len() as u32)));
                head.outline.add(number, record)?;
            }
            head.blocks.push((block.numbers(), offset));
        }
        let count = keys.len() / BUCKET_KEYS + 1;
        let mut buckets = vec![Vec::new(); count];
        keys.into_iter().for_each(|(hash, place)| buckets[hash as usize % count].push(entry(hash, place)));
        let mut body = Vec::new();
        for bucket in &mut buckets {
            bucket.sort_unstable();
            bucket.dedup();
            head.buckets.push(body.len() as u64);
            body.extend(frame::wrap(&bucket.iter().flat_map(|entry| entry.to_le_bytes()).collect::<Vec<_>>()));
        }
        if let (Some(scratch), Some(_)) = (scratch, head.stamp) {
            let bytes = [frame::wrap(&postcard::to_stdvec(&head).expect("an index is plain data")), body].concat();
            // A search must work on a full disk too, and the next one builds it again.
            disk::write_durably(&segment.index(), &bytes, scratch).ok();
        }
        Ok(Self { segment, scratch, head, buckets: Buckets::Built(buckets) })
    }
}

fn entry(hash: u64, place: u32) -> u32 {
    ((hash >> 32) as u32 & !BLOCK_BITS) | (place & BLOCK_BITS)
}

fn stamp(segment: &Segment) -> Option<(u64, i64, i64)> {
    segment.packed().metadata().ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()))
}
