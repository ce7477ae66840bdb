//! Numbers records, appends them to the open log, and syncs them from a thread of its own.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use fitstore_core::error::{Error, Reason, Result};
use parking_lot::{Mutex, MutexGuard};

use super::mark::Mark;
use super::segment::{SEGMENT_BYTES, Segment, number_frame};
use crate::store::directory::Directory;
use crate::store::disk::{self, explain};
use crate::supervise;

/// Half the promised 100 ms, which leaves the other half for the disk.
const SYNC_EVERY: Duration = Duration::from_millis(50);
/// A disk that has not finished a write or a sync in this long has stalled.
const STALL: Duration = Duration::from_secs(3);
/// A stalled disk is given no more once this many logs wait for it.
const MOST_UNSYNCED: usize = 4;
/// Enough to need a new block of the disk.
const PROBE: [u8; 4096] = [0; 4096];

#[derive(Debug)]
pub(super) struct JournalWriter {
    directory: Directory,
    tail: Mutex<Tail>,
    /// The mark's file. It is held for a whole sync, so that a second caller waits for the first.
    mark: Mutex<File>,
    /// Apart from the [`Tail`], whose lock a stalled write holds.
    pulse: Mutex<Pulse>,
}

/// Where the journal ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Extent {
    /// The number that the next record will get.
    pub end: u64,
    /// Every record before this is on disk.
    pub synced: u64,
    /// The first number of the log that is still being written.
    pub open: Option<u64>,
}

#[derive(Debug)]
struct Tail {
    end: u64,
    synced: u64,
    /// With none, the next record begins one.
    log: Option<Log>,
    unsynced: Vec<Unsynced>,
    /// Why the last write failed, if it did.
    write_failure: Option<Error>,
    /// Records are refused until what a failed sync covered has been written again.
    sync_failure: Option<Error>,
    is_closed: bool,
}

#[derive(Debug)]
struct Log {
    first: u64,
    path: PathBuf,
    file: Arc<File>,
    length: u64,
    /// Some records' numbers and offsets, so that a reader of the latest need not start at the first.
    bookmarks: Vec<(u64, u64)>,
}

/// Frames that went to one log. They are kept because a failed sync drops the kernel's copy.
#[derive(Debug)]
struct Unsynced {
    first: u64,
    file: Arc<File>,
    starts_log: bool,
    frames: Vec<u8>,
}

#[derive(Debug)]
struct Pulse {
    /// When the thread last got through a turn.
    beat: Instant,
    failure: Option<Error>,
}

impl JournalWriter {
    /// Goes on from the record before `end`, in `log` if that is given.
    pub fn start(directory: &Directory, end: u64, log: Option<&Segment>) -> Result<Arc<Self>> {
        let log = log.and_then(|segment| Log::open(segment).ok());
        let mark = disk::open_in_place(&directory.journal_mark())?;
        let now = Mark { end, length: log.as_ref().map_or(0, |log| log.length) };
        if Mark::read(directory).is_none_or(|old| old.end != end || (log.is_some() && old != now)) {
            // The last process may have been killed before it could sync.
            let marked = log.iter().try_for_each(|log| log.file.sync_data()).and_then(|()| now.write(&mark));
            explain(marked, "write", &directory.journal_mark())?;
        }
        let tail = Tail {
            end,
            synced: end,
            log,
            unsynced: Vec::new(),
            write_failure: None,
            sync_failure: None,
            is_closed: false,
        };
        let pulse = Mutex::new(Pulse { beat: Instant::now(), failure: None });
        let writer = Arc::new(Self { directory: directory.clone(), tail: tail.into(), mark: mark.into(), pulse });
        let weak = Arc::downgrade(&writer);
        supervise::spawn("journal", move || keep_synced(&weak))?;
        Ok(writer)
    }

    pub fn extent(&self) -> Extent {
        let tail = self.tail.lock();
        Extent { end: tail.end, synced: tail.synced, open: tail.log.as_ref().map(|log| log.first) }
    }

    /// The latest bookmark at or before the record `number`, if that is in the log that starts at `first`.
    pub fn bookmark(&self, first: u64, number: u64) -> Option<(u64, u64)> {
        let tail = self.tail.lock();
        let log = tail.log.as_ref().filter(|log| log.first == first)?;
        log.bookmarks.iter().rfind(|bookmark| bookmark.0 <= number).copied()
    }

    /// Numbers a draft frame, and appends it with one `write`.
    pub fn append(&self, frame: &mut [u8]) -> Result<()> {
        let mut tail = self.lock_unless_stalled()?;
        if let Some(error) = &tail.sync_failure {
            return Err(error.clone());
        }
        if tail.is_closed {
            return Err(Reason::Unavailable.because("the server is shutting down"));
        }
        if tail.unsynced.len() > MOST_UNSYNCED {
            self.require_moving()?;
        }
        let written = tail.write(&self.directory, frame);
        tail.write_failure = written.clone().err();
        written
    }

    /// Closes the open log if it has a record and `is_due`, given its numbers and its length.
    pub fn close_log_if(&self, is_due: impl FnOnce(Range<u64>, u64) -> bool) {
        let mut tail = self.tail.lock();
        let end = tail.end;
        tail.log.take_if(|log| log.first < end && is_due(log.first..end, log.length));
    }

    pub fn close(&self) -> Result<()> {
        self.tail.lock().is_closed = true;
        self.sync()
    }

    /// Puts every record on disk.
    pub fn sync(&self) -> Result<()> {
        let mut mark = self.mark.lock();
        if mark.metadata().is_ok_and(|file| file.nlink() == 0)
            && let Ok(file) = disk::open_in_place(&self.directory.journal_mark())
        {
            tracing::warn!("{} was removed, and is written again", self.directory.journal_mark().display());
            *mark = file;
            Mark { end: self.extent().synced, length: 0 }.write(&mark).ok();
        }
        // Linux forgets the pages that a sync failed to write, and the next sync then succeeds.
        self.try_sync(&mark).or_else(|_| self.try_sync(&mark))
    }

    /// Fails if a record could not be written now. It never waits for the disk.
    pub fn readiness(&self) -> Result<()> {
        self.require_moving()?;
        self.pulse.lock().failure.clone().map_or(Ok(()), Err)
    }

    fn try_sync(&self, mark: &File) -> Result<()> {
        let mut tail = self.tail.lock();
        if tail.unsynced.is_empty() {
            return Ok(());
        }
        let unsynced = std::mem::take(&mut tail.unsynced);
        let reached = Mark { end: tail.end, length: tail.log.as_ref().map_or(0, |log| log.length) };
        let has_failed = tail.sync_failure.is_some();
        let put =
            |part: &Unsynced| if has_failed { part.write_again(&self.directory) } else { part.sync(&self.directory) };
        let synced = MutexGuard::unlocked(&mut tail, || {
            // A mark that stays behind only proves less.
            unsynced.iter().try_for_each(put).inspect(|()| drop(reached.write(mark)))
        });
        tail.sync_failure = synced.clone().err();
        if synced.is_ok() {
            tail.synced = reached.end;
        } else {
            tail.unsynced.splice(..0, unsynced);
            tail.log = None;
        }
        synced
    }

    /// Fails unless a record could be written. A server that is not ready gets no calls, so this is
    /// also how it finds that it can write again.
    fn probe(&self) -> Result<()> {
        let mut tail = self.tail.lock();
        let path = tail.log.as_ref().map_or_else(|| self.directory.journal(), |log| log.path.clone());
        let is_in_doubt = tail.write_failure.is_some()
            || MutexGuard::unlocked(&mut tail, || {
                rustix::fs::access(&path, rustix::fs::Access::WRITE_OK).is_err()
                    || disk::require_free(&path, PROBE.len() as u64).is_err()
            });
        if is_in_doubt && !tail.is_closed {
            tail.write_failure = tail.open_log(&self.directory).and_then(|log| log.probe()).err();
        }
        tail.write_failure.clone().map_or(Ok(()), Err)
    }

    /// The calls behind a write that has stalled must not all stall with it.
    fn lock_unless_stalled(&self) -> Result<MutexGuard<'_, Tail>> {
        loop {
            if let Some(tail) = self.tail.try_lock() {
                return Ok(tail);
            }
            if self.require_moving().is_err() {
                // It may be only the sync that is slow, and the holder about to finish.
                return self.tail.try_lock_for(Duration::from_millis(1)).ok_or_else(stalled);
            }
            if let Some(tail) = self.tail.try_lock_for(SYNC_EVERY) {
                return Ok(tail);
            }
        }
    }

    fn require_moving(&self) -> Result<()> {
        if self.pulse.lock().beat.elapsed() < STALL { Ok(()) } else { Err(stalled()) }
    }
}

impl Tail {
    fn write(&mut self, directory: &Directory, frame: &mut [u8]) -> Result<()> {
        let number = self.end;
        number_frame(frame, number);
        self.open_log(directory)?;
        let log = self.log.as_mut().expect("it has just been opened");
        explain((&*log.file).write_all(frame), "write the audit record to", &log.path)?;
        if self.unsynced.last().is_none_or(|last| !Arc::ptr_eq(&last.file, &log.file)) {
            let starts_log = number == log.first;
            self.unsynced.push(Unsynced { first: number, file: log.file.clone(), starts_log, frames: Vec::new() });
            log.bookmarks.push((number, log.length));
        }
        self.unsynced.last_mut().expect("there is one for this log").frames.extend_from_slice(frame);
        log.length += frame.len() as u64;
        self.end += 1;
        Ok(())
    }

    fn open_log(&mut self, directory: &Directory) -> Result<&mut Log> {
        self.log.take_if(|log| log.length >= SEGMENT_BYTES);
        match &mut self.log {
            Some(log) => Ok(log),
            none => {
                disk::create_private(&directory.journal())?;
                Ok(none.insert(Log::open(&Segment::new(&directory.journal(), self.end..self.end))?))
            }
        }
    }
}

impl Log {
    fn open(segment: &Segment) -> Result<Self> {
        let path = segment.log();
        let file = explain(File::options().create(true).append(true).mode(0o600).open(&path), "open", &path)?;
        let length = disk::length(&path);
        Ok(Self { first: segment.numbers.start, path, file: Arc::new(file), length, bookmarks: Vec::new() })
    }

    /// Writes some zeros, and takes them away again.
    fn probe(&self) -> Result<()> {
        let probe = || {
            let length = self.file.metadata()?.len();
            let written = (&*self.file).write_all(&PROBE);
            written.and(self.file.set_len(length))
        };
        explain(probe(), "write an audit record to", &self.path)
    }
}

impl Unsynced {
    fn sync(&self, directory: &Directory) -> Result<()> {
        let journal = directory.journal();
        if explain(self.file.sync_data().and_then(|()| self.file.metadata()), "sync", &journal)?.nlink() == 0 {
            return Err(Reason::Io.because(format_args!("the open log of {} has been removed", journal.display())));
        }
        if self.starts_log { disk::sync(&journal) } else { Ok(()) }
    }

    /// Writes the frames as a log of their own, which then stands for these numbers.
    fn write_again(&self, directory: &Directory) -> Result<()> {
        disk::create_private(&directory.journal())?;
        let path = Segment::new(&directory.journal(), self.first..self.first).log();
        disk::write_durably(&path, &self.frames, &directory.scratch())?;
        tracing::warn!("a sync of the journal failed, and what it covered is now in {}", path.display());
        Ok(())
    }
}

fn keep_synced(writer: &Weak<JournalWriter>) {
    while let Some(writer) = writer.upgrade() {
        let failure = writer.sync().and_then(|()| writer.probe()).err();
        let last =
            std::mem::replace(&mut *writer.pulse.lock(), Pulse { beat: Instant::now(), failure: failure.clone() });
        match (last.failure, failure) {
            (None, Some(error)) => tracing::error!(%error, "transforms are refused until the journal can be written"),
            (Some(_), None) => tracing::info!("the journal can be written again"),
            _ => {}
        }
        drop(writer);
        std::thread::sleep(SYNC_EVERY);
    }
}

fn stalled() -> Error {
    Reason::Io.because(format_args!("the store's disk has stalled: a write has taken over {} s", STALL.as_secs()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::journal::segment::draft_frame;
    use crate::store::journal::stored::StoredRecord;

    #[test]
    fn what_a_failed_sync_covered_is_written_again() {
        let store = tempfile::tempdir().unwrap();
        let directory = Directory::new(store.path());
        disk::create_private(&directory.scratch()).unwrap();
        let writer = JournalWriter::start(&directory, 1, None).unwrap();
        let append = || writer.append(&mut draft_frame(&StoredRecord::default())).unwrap();
        append();
        writer.sync().unwrap();
        {
            let _no_sync = writer.mark.lock();
            // Like a failing disk, this takes every write, keeps none, and cannot be synced.
            let void = File::options().write(true).open("/dev/null").unwrap();
            writer.tail.lock().log.as_mut().unwrap().file = Arc::new(void);
            append();
            append();
        }
        writer.sync().unwrap();
        append();
        let segments = Segment::list(&directory.journal(), writer.extent().end).unwrap();
        let records = segments.iter().flat_map(|segment| segment.read().unwrap().records);
        assert_eq!(Vec::from_iter(records.map(|record| record.0)), [1, 2, 3, 4]);
    }
}
