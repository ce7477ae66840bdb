//! The journal's segments as a whole: opening them, appending to the last, and packing the others.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use fitstore_core::error::{Error, Result};
use parking_lot::Mutex;

use super::gaps::KnownGaps;
use super::index::Index;
use super::mark::Mark;
use super::numbers::FIRST_NUMBER;
use super::outline::Outline;
use super::record::{Record, Run};
use super::segment::{Segment, draft_frame};
use super::stored::StoredRecord;
use super::writer::{Extent, JournalWriter};
use crate::store::catalog::Catalog;
use crate::store::directory::Directory;
use crate::store::disk;
use crate::store::lock::Lock;

/// A log of this size is worth packing when its process ends.
const WORTH_PACKING: u64 = 1 << 20;

/// The journal of a held store.
#[derive(Debug)]
pub struct Journal {
    pub(super) directory: Directory,
    pub(super) catalog: Arc<Catalog>,
    pub(super) gaps: KnownGaps,
    access: Access,
    /// On a hub, the number after the last that it has of each run. Read when it is first needed.
    pub(super) received: Mutex<Option<BTreeMap<Run, u64>>>,
    /// On a follower, the run that new records belong to.
    pub(super) run: OnceLock<Run>,
    /// Held to pack or remove segments.
    pub(super) maintaining: Mutex<()>,
}

#[derive(Debug)]
enum Access {
    Write { writer: Arc<JournalWriter>, scratch: PathBuf },
    Read { end: u64, refusal: Error },
}

impl Journal {
    /// Opens the journal. Its last segment is read only if the last process did not end well.
    pub(in crate::store) fn open(lock: &Lock, catalog: Arc<Catalog>) -> Result<Self> {
        let directory = lock.directory().clone();
        let gaps = KnownGaps::open(catalog.clone())?;
        let mark = Mark::read(&directory);
        if mark.is_none() {
            tracing::warn!(
                "{} is damaged, so the journal is taken to end at its last record",
                directory.journal_mark().display()
            );
        }
        let mut end = mark.map_or(FIRST_NUMBER, |mark| mark.end).max(gaps.excused().span().map_or(0, |span| span.end));
        let last = Segment::list(&directory.journal(), u64::MAX)?.pop();
        if let Some(last) = &last {
            let is_as_marked = |mark: Mark| last.numbers.start < mark.end && mark.length == disk::length(&last.log());
            if !last.has_log || !mark.is_some_and(is_as_marked) {
                let found = match last.has_log {
                    true => last.read()?.numbers(),
                    false => Index::open(last, None)?.head.outline.numbers,
                };
                end = end.max(found.span().map_or(last.numbers.start, |span| span.end));
            }
        }
        let access = match lock.require_writable() {
            Ok(()) => {
                let log = last.as_ref().filter(|last| last.has_log && !last.packed().exists());
                Access::Write { writer: JournalWriter::start(&directory, end, log)?, scratch: directory.scratch() }
            }
            Err(refusal) => Access::Read { end, refusal },
        };
        Ok(Self {
            directory,
            catalog,
            gaps,
            access,
            received: Mutex::default(),
            run: OnceLock::new(),
            maintaining: Mutex::default(),
        })
    }

    /// Gives a record the next number, and adds it. It reaches the disk within 100 ms.
    pub fn append(&self, record: Record) -> Result<()> {
        self.writer()?.append(&mut draft_frame(&record.into()))
    }

    /// The number that the next record will get.
    pub fn end(&self) -> u64 {
        self.extent().end
    }

    /// Puts every record on disk now.
    pub fn sync(&self) -> Result<()> {
        self.writer()?.sync()
    }

    /// Fails if a record could not be written now. It never waits for the disk.
    pub fn readiness(&self) -> Result<()> {
        self.writer()?.readiness()
    }

    /// Puts every record on disk, and refuses any more, so that none can follow the last sync.
    pub fn close(&self) -> Result<()> {
        let Ok(writer) = self.writer() else { return Ok(()) };
        writer.close()?;
        writer.close_log_if(|_, length| length >= WORTH_PACKING);
        if let Err(error) = self.pack() {
            tracing::warn!(%error, "a closed segment of the journal stays unpacked");
        }
        Ok(())
    }

    /// Packs and indexes the segments that are closed.
    pub fn pack(&self) -> Result<()> {
        let _maintaining = self.maintaining.lock();
        for segment in self.closed_segments()? {
            if segment.has_log {
                segment.pack(&segment.read()?.records, &self.directory.scratch())?;
            }
            if !segment.index().exists() {
                self.index(&segment)?;
            }
        }
        Ok(())
    }

    pub(super) fn writer(&self) -> Result<&JournalWriter> {
        match &self.access {
            Access::Write { writer, .. } => Ok(writer),
            Access::Read { refusal, .. } => Err(refusal.clone()),
        }
    }

    pub(super) fn extent(&self) -> Extent {
        match &self.access {
            Access::Write { writer, .. } => writer.extent(),
            &Access::Read { end, .. } => Extent { end, synced: end, open: None },
        }
    }

    /// Every segment, oldest first, and the number after the last record. Records that come later are left out.
    pub(super) fn segments(&self) -> Result<(Vec<Segment>, u64)> {
        let end = self.end();
        Ok((Segment::list(&self.directory.journal(), end)?, end))
    }

    /// The segments that are on disk for good.
    pub(super) fn closed_segments(&self) -> Result<Vec<Segment>> {
        let Extent { end, synced, open } = self.extent();
        let mut segments = Segment::list(&self.directory.journal(), end)?;
        segments.retain(|segment| Some(segment.numbers.start) != open && segment.numbers.end <= synced);
        Ok(segments)
    }

    pub(super) fn index<'a>(&'a self, segment: &'a Segment) -> Result<Index<'a>> {
        match &self.access {
            Access::Write { scratch, .. } => Index::open(segment, Some(scratch)),
            Access::Read { .. } => Index::open(segment, None),
        }
    }

    pub(super) fn outline(&self, segment: &Segment) -> Result<Outline> {
        if !segment.has_log {
            return Ok(self.index(segment)?.head.outline);
        }
        let mut outline = Outline::default();
        for (number, bytes) in segment.read()?.records {
            outline.add(number, StoredRecord::read(&bytes)?)?;
        }
        Ok(outline)
    }
}
