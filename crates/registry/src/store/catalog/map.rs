//! Where the catalog is looked up: sled, or memory while sled cannot be used.
//!
//! sled 0.34 takes a bad checksum for the end of its log, can panic on other damage, and can hang
//! on a full disk. So its files are opened only if they hash as they did when they were sealed,
//! what they hold is then summed against the ledger, and it is never asked to write without room.

use std::hash::Hasher;
use std::io::{BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use fitstore_core::error::{Context, Reason, Result};
use twox_hash::XxHash3_64;

use super::entries::{Entries, KeyChange, Totals, Value};
use super::ledger::Head;
use crate::store::directory::Directory;
use crate::store::disk::{self, explain};
use crate::store::frame;

/// sled is not asked to write with less than this free.
pub(super) const LEAST_FREE: u64 = 4 << 20;

#[derive(Debug)]
pub(super) enum CatalogMap {
    Sled(sled::Db),
    /// For a store that is read-only, or whose disk is full.
    Memory(Entries),
}

/// Vouches for sled's files while nothing writes to them.
#[derive(Clone, Copy, prost::Message)]
pub(super) struct Seal {
    /// The ledger's latest commit, and the catalog's sum after it.
    #[prost(uint64, tag = "1")]
    pub commit: u64,
    #[prost(fixed64, tag = "2")]
    pub sum: u64,
    #[prost(fixed64, tag = "3")]
    files: u64,
}

impl Seal {
    pub fn read(directory: &Directory) -> Option<Self> {
        frame::decode(&std::fs::read(directory.catalog_seal()).ok()?)
    }

    /// Whether sled's files are as they were when it was written.
    pub fn holds(&self, directory: &Directory) -> bool {
        hash_files(&directory.catalog()).is_ok_and(|hash| hash == self.files)
    }

    /// It is not synced, since to lose it only means that sled's files are built again.
    pub fn write(directory: &Directory, head: Head) -> Result<()> {
        let seal = Self { commit: head.number, sum: head.sum, files: hash_files(&directory.catalog())? };
        explain(std::fs::write(directory.catalog_seal(), frame::encode(&seal)), "write", &directory.catalog_seal())
    }
}

impl CatalogMap {
    /// Opens sled's files, and totals what they hold.
    pub fn open(directory: &Directory) -> Result<(Self, Totals)> {
        let map = Self::Sled(open_sled(&directory.catalog())?);
        let totals = map.totals()?;
        Ok((map, totals))
    }

    /// Writes `entries` to new files of sled's, in place of any others.
    pub fn build(directory: &Directory, entries: &Entries) -> Result<Self> {
        disk::remove(&directory.catalog_seal())?;
        disk::remove(&directory.catalog())?;
        // sled writes a page again at each split.
        disk::require_free(directory.path(), LEAST_FREE + 4 * Totals::of(entries).bytes)?;
        disk::create_private(&directory.catalog())?;
        let db = open_sled(&directory.catalog())?;
        guarded(|| {
            entries.iter().try_for_each(|(key, value)| db.insert(key, &value.0[..]).map(drop))?;
            db.flush()
        })?;
        Ok(Self::Sled(db))
    }

    pub fn get(&self, key: &str) -> Result<Option<Value>> {
        match self {
            Self::Sled(db) => Ok(guarded(|| db.get(key))?.map(|value| Value(Bytes::from_owner(value)))),
            Self::Memory(entries) => Ok(entries.get(key).cloned()),
        }
    }

    /// Folds the entries whose keys start with `prefix`, in order.
    pub fn fold<T>(&self, prefix: &str, start: T, mut add: impl FnMut(T, &str, &Value) -> T) -> Result<T> {
        match self {
            Self::Sled(db) => guarded(|| {
                db.scan_prefix(prefix).try_fold(start, |total, entry| {
                    entry.map(|(key, value)| {
                        add(total, &String::from_utf8_lossy(&key), &Value(Bytes::from_owner(value)))
                    })
                })
            }),
            Self::Memory(entries) => {
                let found = entries.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
                Ok(found.fold(start, |total, (key, value)| add(total, key, value)))
            }
        }
    }

    pub fn totals(&self) -> Result<Totals> {
        self.fold("", Totals::default(), Totals::with)
    }

    pub fn entries(&self) -> Result<Entries> {
        self.fold("", Entries::new(), |mut entries, key, value| {
            entries.insert(key.to_owned(), value.clone());
            entries
        })
    }

    /// How many bytes were written, if it is now all in sled's files.
    pub fn flush(&self) -> Option<usize> {
        if let Self::Sled(db) = self { guarded(|| db.flush()).ok() } else { None }
    }

    /// sled keeps the changes in memory until [`Self::flush`].
    pub fn apply(&mut self, changes: &[KeyChange]) -> Result<()> {
        match self {
            Self::Sled(db) => guarded(|| {
                for KeyChange { key, value } in changes {
                    match value {
                        Some(value) => db.insert(key, &value[..])?,
                        None => db.remove(key)?,
                    };
                }
                Ok(())
            }),
            Self::Memory(entries) => {
                changes.iter().for_each(|change| change.apply_to(entries));
                Ok(())
            }
        }
    }
}

/// What sled finds in the files at `path`, which nothing vouches for. Opening damaged files
/// destroys more of them, so it is given a copy in `scratch`.
pub(in crate::store) fn read_unproven(path: &Path, scratch: &Path) -> Result<Entries> {
    if disk::length(&path.join("db")) == 0 {
        return Err(Reason::Damaged.because(format_args!("{} is empty or missing", path.join("db").display())));
    }
    let copy = explain(tempfile::tempdir_in(scratch), "write to", scratch)?;
    for file in disk::files_under(path)? {
        let target = copy.path().join(&file);
        target.parent().map_or(Ok(()), disk::create_private)?;
        let bytes = disk::read(&path.join(&file))?.unwrap_or_default();
        explain(std::fs::write(&target, bytes), "write", &target)?;
    }
    disk::require_free(scratch, LEAST_FREE)?;
    let entries = open_sled(copy.path()).and_then(|db| CatalogMap::Sled(db).entries());
    entries.context(Reason::Damaged, format_args!("{} is damaged", path.display()))
}

fn open_sled(path: &Path) -> Result<sled::Db> {
    let config = sled::Config::new().path(path).cache_capacity(8 << 20).flush_every_ms(None);
    // The last holder's sled can keep its own lock for a moment after ours is free.
    for _ in 0..500 {
        match guarded(|| config.open()) {
            Err(error) if error.to_string().contains("could not acquire lock") => {}
            opened => return opened,
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    guarded(|| config.open())
}

/// Whoever gets an error from this stops using the map, so no broken state is seen again.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    let result =
        catch_unwind(AssertUnwindSafe(work)).map_err(|_| Reason::Damaged.because("sled gave up on its files"))?;
    result.context(Reason::Io, "sled failed")
}

fn hash_files(directory: &Path) -> Result<u64> {
    let mut hasher = XxHash3_64::new();
    for name in disk::files_under(directory)? {
        hasher.write(name.as_os_str().as_encoded_bytes());
        let path = directory.join(name);
        let mut file = BufReader::with_capacity(1 << 18, explain(std::fs::File::open(&path), "open", &path)?);
        while let bytes @ [_, ..] = explain(file.fill_buf(), "read", &path)? {
            hasher.write(bytes);
            let length = bytes.len();
            file.consume(length);
        }
    }
    Ok(hasher.finish())
}
