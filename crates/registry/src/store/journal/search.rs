//! Finds records, in the order of their numbers.

use std::fs::File;
use std::ops::ControlFlow;

use fitstore_core::error::Result;
use jiff::Timestamp;
use memchr::memmem::Finder;

use super::block::Numbered;
use super::numbers::{FIRST_NUMBER, NumberSet};
use super::outline::Outline;
use super::record::Record;
use super::segment::{Contents, Segment, block_of};
use super::segments::Journal;
use super::stored::StoredRecord;
use crate::store::disk::if_present;
use crate::store::frame::{self, Frame};

/// A page ends early once its records take this many bytes.
const PAGE_BYTES: usize = 16 << 20;

/// Which records to find. Every part that is given must match.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// The request id.
    pub request_id: Option<String>,
    /// A canonical entity key.
    pub entity: Option<String>,
    /// The pipeline.
    pub pipeline: Option<String>,
    /// The version's number.
    pub version: Option<u64>,
    /// The earliest time.
    pub since: Option<Timestamp>,
    /// The time that records must be before.
    pub until: Option<Timestamp>,
}

/// Some of the matching records.
#[derive(Debug, Default)]
pub struct Page {
    /// In the order that they were written.
    pub records: Vec<Record>,
    /// Where to go on from, if there are more.
    pub next: Option<u64>,
    /// The records that the search should have met and did not. One of them may have matched.
    pub damage: Vec<String>,
    /// The losses that a repair has recorded.
    pub losses: Vec<String>,
}

impl Filter {
    fn key(&self) -> Option<&str> {
        self.request_id.as_deref().or(self.entity.as_deref())
    }

    fn covers(&self, first: i64, last: i64) -> bool {
        self.since.is_none_or(|since| since.as_microsecond() <= last)
            && self.until.is_none_or(|until| first < until.as_microsecond())
    }

    fn allows(&self, pipeline: &str, version: u64) -> bool {
        self.pipeline.as_deref().is_none_or(|wanted| wanted == pipeline)
            && self.version.is_none_or(|wanted| wanted == version)
    }

    fn may_match(&self, outline: &Outline) -> bool {
        outline.times.is_some_and(|(first, last)| self.covers(first, last))
            && outline.answerers.iter().any(|answerer| self.allows(&answerer.pipeline, answerer.version))
    }

    fn matches(&self, record: &StoredRecord) -> bool {
        self.covers(record.time, record.time)
            && self.allows(&record.pipeline, record.version)
            && self.request_id.as_ref().is_none_or(|id| *id == record.request_id)
            && self.entity.as_ref().is_none_or(|key| record.entity_keys().any(|entity| entity == key))
    }
}

impl Journal {
    /// Up to `most` of the records that match `filter`, from the number `from` on.
    pub fn search(&self, filter: &Filter, from: u64, most: usize) -> Result<Page> {
        let mut page = Page::default();
        let mut bytes = 0;
        // A record that lacks the key's bytes need not be decoded.
        let key = Finder::new(filter.key().unwrap_or_default());
        let missing = self.scan(filter, from, |(number, stored)| {
            let record = key.find(&stored).map(|_| StoredRecord::read(&stored)).transpose()?;
            let Some(record) = record.filter(|record| filter.matches(record)) else {
                return Ok(ControlFlow::Continue(()));
            };
            if page.records.len() >= most || bytes >= PAGE_BYTES {
                page.next = Some(number);
                return Ok(ControlFlow::Break(()));
            }
            bytes += stored.len();
            page.records.push(record.into_record(number)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Page { damage: self.damage(&missing), losses: self.losses(), ..page })
    }

    /// Shows `visit` each record from the number `from` on that no index rules out for `filter`,
    /// until it breaks off. Returns the numbers on the way that were not there.
    pub(super) fn scan(
        &self,
        filter: &Filter,
        from: u64,
        mut visit: impl FnMut(Numbered) -> Result<ControlFlow<()>>,
    ) -> Result<NumberSet> {
        let (segments, end) = self.segments()?;
        let mut missing = NumberSet::default();
        missing.add(FIRST_NUMBER..segments.first().map_or(end, |segment| segment.numbers.start));
        let mut reached = end;
        let mut visit_all = |records: Vec<Numbered>| {
            for (number, bytes) in records.into_iter().filter(|record| record.0 >= from) {
                if visit((number, bytes))?.is_break() {
                    return Ok(ControlFlow::Break(number));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        for segment in segments.into_iter().filter(|segment| segment.numbers.end > from) {
            let flow = match segment.has_log {
                true => visit_all(self.read_log_from(segment, from, &mut missing)?)?,
                false => self.scan_packed(&segment, filter, from, &mut missing, &mut visit_all)?,
            };
            if let ControlFlow::Break(number) = flow {
                reached = number;
                break;
            }
        }
        Ok(missing.ranges().iter().filter(|range| range.end > from && range.start < reached).cloned().collect())
    }

    fn read_log_from(&self, mut segment: Segment, from: u64, missing: &mut NumberSet) -> Result<Vec<Numbered>> {
        let bookmark = self.writer().ok().and_then(|writer| writer.bookmark(segment.numbers.start, from));
        let latest = bookmark.map(|(_, offset)| segment.read_log(offset)).transpose()?;
        // The log may have been packed since, or cut short so that its offsets have moved.
        let is_there = |((number, _), contents): &((u64, u64), Contents)| {
            contents.records.first().is_some_and(|first| first.0 == *number)
        };
        let contents = match bookmark.zip(latest).filter(is_there) {
            Some(((number, _), contents)) => {
                segment.numbers.start = number;
                contents
            }
            None => segment.read()?,
        };
        contents.numbers().lacking(segment.numbers).for_each(|range| missing.add(range));
        Ok(contents.records)
    }

    fn scan_packed(
        &self,
        segment: &Segment,
        filter: &Filter,
        from: u64,
        missing: &mut NumberSet,
        mut visit_all: impl FnMut(Vec<Numbered>) -> Result<ControlFlow<u64>>,
    ) -> Result<ControlFlow<u64>> {
        let index = self.index(segment)?;
        index.head.outline.numbers.lacking(segment.numbers.clone()).for_each(|range| missing.add(range));
        let blocks = match filter.key() {
            _ if !filter.may_match(&index.head.outline) => Vec::new(),
            Some(key) => index.blocks_with(key)?,
            None => index.head.blocks,
        };
        for (numbers, offset) in blocks.into_iter().filter(|(numbers, _)| numbers.end > from) {
            let file = if_present(File::open(segment.packed()), "open", &segment.packed())?;
            let bytes = file.and_then(|file| frame::read_at(&file, offset)).unwrap_or_default();
            match Frame::parse(&bytes).map(block_of).transpose()?.filter(|block| block.numbers() == numbers) {
                None => missing.add(numbers),
                Some(block) => {
                    if let stop @ ControlFlow::Break(_) = visit_all(block.unpack()?)? {
                        return Ok(stop);
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
