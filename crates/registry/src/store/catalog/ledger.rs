//! The ledger: every commit to the catalog, numbered, checksummed and synced, in two copies.
//!
//! It begins with a base, a run of commits that set every key. Once it has grown well past the
//! catalog, it is written again as a base alone. Each copy ends in zeros that were written in
//! advance, so that a full disk still has room for an alias to move.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytes::Bytes;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::format::check_format;
use prost::Message;

use super::entries::{Entries, KeyChange, Totals};
use crate::store::directory::Directory;
use crate::store::disk::{self, explain};
use crate::store::frame::{self, FORMAT};

/// The zeros that are kept ahead: room for about 400 alias moves.
const RESERVE: u64 = 128 << 10;
/// Zeros are added this many at a time.
const GROWTH: u64 = 64 << 10;
/// A base is cut into commits of about this size, so that the copies can be damaged in different ones.
const BASE_COMMIT_BYTES: usize = 64 << 10;

#[derive(Clone, Message)]
struct Commit {
    #[prost(uint64, tag = "1")]
    number: u64,
    /// The numbers of the first and last commits of the base that this one builds on.
    #[prost(uint64, tag = "2")]
    base_first: u64,
    #[prost(uint64, tag = "3")]
    base_last: u64,
    /// The catalog's [`Totals::sum`] after it.
    #[prost(fixed64, tag = "4")]
    sum: u64,
    #[prost(message, repeated, tag = "5")]
    changes: Vec<KeyChange>,
    /// Whether what it removed must leave the disk too.
    #[prost(bool, tag = "6")]
    purges: bool,
}

/// The latest commit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub number: u64,
    pub sum: u64,
    base_first: u64,
    base_last: u64,
}

/// Both copies as they are on disk. A commit counts if either has it.
pub(super) struct Reading {
    paths: [PathBuf; 2],
    copies: [Bytes; 2],
    /// Each commit and its frame, by number.
    commits: BTreeMap<u64, (Commit, Bytes)>,
}

impl Reading {
    pub fn of(directory: &Directory) -> Result<Self> {
        let paths = directory.ledgers();
        // A bad sector fails the whole read, and is what the other copy is for.
        let copies = match paths.each_ref().map(|path| disk::read(path)) {
            [Err(error), Err(_)] => return Err(error),
            read => read.map(|bytes| Bytes::from(bytes.ok().flatten().unwrap_or_default())),
        };
        let mut commits = BTreeMap::new();
        for copy in &copies[..if copies[0] == copies[1] { 1 } else { 2 }] {
            for (_, frame) in frame::frames(copy) {
                check_format("store", frame.format(), FORMAT.into())?;
                let commit = Commit::decode(copy.slice_ref(frame.payload()))
                    .context(Reason::Damaged, "cannot read the ledger")?;
                commits.entry(commit.number).or_insert((commit, copy.slice_ref(frame.bytes)));
            }
        }
        Ok(Self { paths, copies, commits })
    }

    /// The latest commit that was read, whatever is missing before it.
    pub fn last(&self) -> Option<Head> {
        let &(Commit { number, sum, base_first, base_last, .. }, _) = self.commits.values().next_back()?;
        Some(Head { number, sum, base_first, base_last })
    }

    /// The latest commit, unless one is lost before it or after it.
    pub fn head(&self) -> Option<Head> {
        // A crash tears only one copy, so bytes after the last commit in both were a commit too.
        let has_more = |copy: &Bytes, head: &Head| self.rest_of(copy, head.number).is_some_and(|rest| !is_blank(rest));
        self.whole().filter(|head| !self.copies.iter().all(|copy| has_more(copy, head)))
    }

    /// The latest commit, if every one that it builds on was read too.
    fn whole(&self) -> Option<Head> {
        self.last().filter(|head| {
            head.number >= head.base_last
                && (head.base_first..head.number).all(|number| self.commits.contains_key(&number))
        })
    }

    /// The catalog, as far as the commits that were read can say.
    pub fn replay(&self) -> Entries {
        let mut entries = Entries::new();
        self.standing().flat_map(|(commit, _)| &commit.changes).for_each(|change| change.apply_to(&mut entries));
        entries
    }

    /// Whether it still holds something that a commit has purged.
    pub fn has_purge(&self) -> bool {
        self.standing().any(|(commit, _)| commit.purges)
    }

    /// The copies that lack a commit numbered `through` or lower.
    pub fn damaged_copies(&self, through: u64) -> impl Iterator<Item = &PathBuf> {
        let copies = self.paths.iter().zip(&self.copies);
        copies.filter(move |(_, copy)| self.rest_of(copy, through).is_none()).map(|(path, _)| path)
    }

    /// What `copy` has after the commits up to `through`, if it has them all.
    fn rest_of<'a>(&self, copy: &'a [u8], through: u64) -> Option<&'a [u8]> {
        let mut frames = self.standing().take_while(|(commit, _)| commit.number <= through);
        frames.try_fold(copy, |rest, (_, frame)| rest.strip_prefix(&frame[..]))
    }

    /// The commits from the latest whole base on. A crash can leave an earlier base in one copy.
    fn standing(&self) -> impl Iterator<Item = &(Commit, Bytes)> {
        self.commits.range(self.whole().map_or(0, |head| head.base_first)..).map(|(_, commit)| commit)
    }
}

/// The ledger, open for commits.
#[derive(Debug)]
pub(super) struct Ledger {
    copies: [(PathBuf, File); 2],
    head: Head,
    /// Where the next commit goes.
    length: u64,
    /// Where the zeros end.
    room: u64,
}

impl Ledger {
    /// Goes on from `head`. A copy that lacks anything is mended in place.
    pub fn open(directory: &Directory, reading: &Reading, head: Head) -> Result<Self> {
        let length: usize = reading.standing().map(|(_, frame)| frame.len()).sum();
        let room = reading.copies[0].len().min(reading.copies[1].len()).max(length);
        let ledger = Self { copies: open_copies(directory)?, head, length: length as u64, room: room as u64 };
        for ((path, file), copy) in ledger.copies.iter().zip(&reading.copies) {
            let rest = reading.rest_of(copy, head.number);
            if rest.is_some_and(is_blank) {
                continue;
            }
            let mut bytes: Vec<u8> = reading.standing().flat_map(|(_, frame)| frame).copied().collect();
            bytes.resize(copy.len().max(length), 0);
            explain(file.write_all_at(&bytes, 0).and_then(|()| file.sync_data()), "mend", path)?;
            disk::sync(directory.path())?;
        }
        Ok(ledger)
    }

    /// Writes a ledger that is only a base of `entries`, numbered after `last`, in place of any other.
    pub fn create(directory: &Directory, entries: &Entries, last: u64) -> Result<Self> {
        let mut groups = vec![Vec::new()];
        let mut filled = 0;
        for (key, value) in entries {
            if filled >= BASE_COMMIT_BYTES {
                groups.push(Vec::new());
                filled = 0;
            }
            filled += key.len() + value.0.len();
            groups
                .last_mut()
                .expect("it starts with one")
                .push(KeyChange { key: key.clone(), value: Some(value.0.clone()) });
        }
        let number = last + groups.len() as u64;
        let head = Head { number, sum: Totals::of(entries).sum, base_first: last + 1, base_last: number };
        let mut bytes = Vec::new();
        for (changes, number) in groups.into_iter().zip(head.base_first..) {
            bytes.extend(encode(Head { number, ..head }, changes, false));
        }
        let length = bytes.len() as u64;
        let room = length + RESERVE + GROWTH;
        bytes.resize(room as usize, 0);
        directory.ledgers().iter().try_for_each(|path| disk::write_durably(path, &bytes, &directory.scratch()))?;
        Ok(Self { copies: open_copies(directory)?, head, length, room })
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// Whether it is time to write it again, for a catalog with these `totals`.
    pub fn has_outgrown(&self, totals: Totals) -> bool {
        self.length > 2 * totals.bytes + (1 << 20)
    }

    /// Makes sure that the reserve would be whole after a commit of `changes`.
    pub fn keep_reserve(&mut self, changes: &[KeyChange]) -> Result<()> {
        let needed = self.length + RESERVE + changes.iter().map(|change| change.encoded_len() as u64).sum::<u64>();
        if needed > self.room {
            let zeros = vec![0; (needed + GROWTH - self.room) as usize];
            self.write(&zeros, self.room)?;
            self.room += zeros.len() as u64;
        }
        Ok(())
    }

    /// Adds a commit, after which the catalog's entries have `sum`. If this fails, the next commit
    /// is written over it, so a sync that has failed is never trusted.
    pub fn append(&mut self, changes: Vec<KeyChange>, sum: u64, purges: bool) -> Result<()> {
        let head = Head { number: self.head.number + 1, sum, ..self.head };
        let frame = encode(head, changes, purges);
        if let Err(error) = self.write(&frame, self.length) {
            self.write(&vec![0; frame.len()], self.length).ok();
            return Err(error);
        }
        self.head = head;
        self.length += frame.len() as u64;
        self.room = self.room.max(self.length);
        Ok(())
    }

    /// One copy is synced before the other is touched, so a power cut can tear only one.
    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.copies.iter().try_for_each(|(path, file)| {
            explain(file.write_all_at(bytes, offset).and_then(|()| file.sync_data()), "write", path)
        })
    }
}

fn encode(Head { number, sum, base_first, base_last }: Head, changes: Vec<KeyChange>, purges: bool) -> Vec<u8> {
    frame::encode(&Commit { number, base_first, base_last, sum, changes, purges })
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |any, byte| any | byte) == 0
}

fn open_copies(directory: &Directory) -> Result<[(PathBuf, File); 2]> {
    let [first, second] = directory.ledgers().map(|path| disk::open_in_place(&path).map(|file| (path, file)));
    Ok([first?, second?])
}
