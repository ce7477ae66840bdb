//! The audit log: one numbered record for every answered transform.
//!
//! Records are appended to segment files, each with one `write`, so a record outlives `kill -9`
//! as soon as [`Journal::append`] returns. A thread syncs them to disk behind that. A closed
//! segment is packed, and gets an index that can always be built again.
//!
//! The journal should hold every number below its [`mark`], less the [`gaps`] that it has
//! accounted for. Any other number that is not found is damage, whatever happened to the files.

mod block;
mod builder;
mod check;
mod clock;
mod forwarding;
mod gaps;
mod index;
mod mark;
mod numbers;
mod record;
mod retention;
mod search;
mod segment;
mod stored;
mod summary;
mod writer;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

pub(super) use builder::Builder;
pub use check::Soundness;
pub use clock::SteadyClock;
pub(super) use forwarding::RunStart;
pub use forwarding::{Delivery, Outbox};
pub(super) use gaps::{Cause, Gap};
pub(super) use mark::write_mark;
pub use numbers::FIRST_NUMBER;
pub use record::{Entities, Origin, Record, Run, fingerprint_batch, fingerprint_rows};
pub use retention::Retention;
pub use search::{Filter, Page};
pub use summary::Answerer;

use self::gaps::Gaps;
use self::index::Index;
use self::mark::Mark;
use self::segment::{Segment, draft_frame};
use self::stored::Stored;
use self::summary::Summary;
use self::writer::{Extent, Writer};
use super::catalog::Catalog;
use super::directory::Directory;
use super::disk;
use super::lock::Lock;
use crate::error::{Error, Result};

/// A log of this size is worth packing when its process ends.
const WORTH_PACKING: u64 = 1 << 20;

/// The journal of a held store.
#[derive(Debug)]
pub struct Journal {
    directory: Directory,
    catalog: Arc<Catalog>,
    gaps: Gaps,
    access: Access,
    /// On a hub, the number after the last that it has of each run. Read when it is first needed.
    received: Mutex<Option<BTreeMap<Run, u64>>>,
    /// Held to pack or remove segments.
    maintaining: Mutex<()>,
}

#[derive(Debug)]
enum Access {
    Write { writer: Arc<Writer>, scratch: PathBuf },
    Read { end: u64, refusal: Error },
}

impl Journal {
    /// Opens the journal. Its last segment is read only if the last process did not end well.
    pub(super) fn open(lock: &Lock, catalog: Arc<Catalog>) -> Result<Self> {
        let directory = lock.directory().clone();
        let gaps = Gaps::open(catalog.clone())?;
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
                    false => Index::open(last, None)?.head.summary.numbers,
                };
                end = end.max(found.span().map_or(last.numbers.start, |span| span.end));
            }
        }
        let access = match lock.require_writable() {
            Ok(()) => {
                let log = last.as_ref().filter(|last| last.has_log && !last.packed().exists());
                Access::Write { writer: Writer::start(&directory, end, log)?, scratch: directory.scratch() }
            }
            Err(refusal) => Access::Read { end, refusal },
        };
        Ok(Self { directory, catalog, gaps, access, received: Mutex::default(), maintaining: Mutex::default() })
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

    fn writer(&self) -> Result<&Writer> {
        match &self.access {
            Access::Write { writer, .. } => Ok(writer),
            Access::Read { refusal, .. } => Err(refusal.clone()),
        }
    }

    fn extent(&self) -> Extent {
        match &self.access {
            Access::Write { writer, .. } => writer.extent(),
            &Access::Read { end, .. } => Extent { end, synced: end, open: None },
        }
    }

    /// Every segment, oldest first, and the number after the last record. Records that come later are left out.
    fn segments(&self) -> Result<(Vec<Segment>, u64)> {
        let end = self.end();
        Ok((Segment::list(&self.directory.journal(), end)?, end))
    }

    /// The segments that are on disk for good.
    fn closed_segments(&self) -> Result<Vec<Segment>> {
        let Extent { end, synced, open } = self.extent();
        let mut segments = Segment::list(&self.directory.journal(), end)?;
        segments.retain(|segment| Some(segment.numbers.start) != open && segment.numbers.end <= synced);
        Ok(segments)
    }

    fn index<'a>(&'a self, segment: &'a Segment) -> Result<Index<'a>> {
        match &self.access {
            Access::Write { scratch, .. } => Index::open(segment, Some(scratch)),
            Access::Read { .. } => Index::open(segment, None),
        }
    }

    fn summary(&self, segment: &Segment) -> Result<Summary> {
        if !segment.has_log {
            return Ok(self.index(segment)?.head.summary);
        }
        let mut summary = Summary::default();
        for (number, bytes) in segment.read()?.records {
            summary.add(number, Stored::read(&bytes)?)?;
        }
        Ok(summary)
    }
}
