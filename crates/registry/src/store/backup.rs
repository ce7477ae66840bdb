//! A copy of a store, as a sequence of keys and values that can cross a network.

use std::fs::File;
use std::path::{Path, PathBuf};

use fitstore_core::error::{Context, Reason, Result, unless_damaged};
use tempfile::TempDir;

use super::catalog::{self, Catalog, Edit, Entries};
use super::directory::Directory;
use super::disk::{self, explain};
use super::identity::BIRTH;
use super::journal::write_mark;
use super::lock::Lock;
use super::open::{Store, declare_format, prepare};

/// What the key of a journal's file starts with. No key of the catalog has a colon there.
const JOURNAL_FILE: &str = "journal:";
/// The key of the number that the journal should reach.
const JOURNAL_END: &str = "journal-end:";
/// What the key of damage in the journal starts with. The rest describes it.
const JOURNAL_DAMAGE: &str = "the journal lacks";
/// What the name of a directory starts with while a copy is built in it.
const BUILDING: &str = ".fitstore-partial-";
/// Entries are committed together until they have this many bytes.
const COMMIT_BYTES: usize = 1 << 20;

/// One part of a store.
#[derive(Debug)]
pub struct Entry {
    /// What it is.
    pub key: String,
    /// `None` if it is damaged. The copy then gets no bytes under the key, and so is damaged in
    /// the same way. Leaving the key out could free a version's number.
    pub value: Option<Vec<u8>>,
}

/// Gives `send` everything in a store. The catalog is taken last, so that it has each record's
/// version, and accounts for whatever retention has removed meanwhile.
pub fn back_up(Store { catalog, journal, .. }: &Store, mut send: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let (end, damage) =
        journal.back_up(|name, bytes| send(Entry { key: format!("{JOURNAL_FILE}{name}"), value: Some(bytes) }))?;
    send(Entry { key: JOURNAL_END.to_owned(), value: Some(end.to_string().into_bytes()) })?;
    damage.into_iter().try_for_each(|key| send(Entry { key, value: None }))?;
    // Without this key the copy knows that it is one.
    let mut entries = catalog.freeze()?.filter(|(key, _)| key != BIRTH);
    entries.try_for_each(|(key, value)| send(Entry { key, value: unless_damaged(value)? }))
}

/// Builds a store from a copy. It gets its name only once it is whole, and is removed if it is dropped before that.
pub struct Restore {
    catalog: Catalog,
    lock: Lock,
    building: TempDir,
    /// Held on `building`, so that one which a killed process left can be told from one in use.
    _in_use: File,
    target: PathBuf,
    has_journal: bool,
    pending: Vec<(String, Vec<u8>)>,
    pending_bytes: usize,
}

impl Restore {
    /// Starts on `target`, which must be absent or empty.
    pub fn create(target: &Path) -> Result<Self> {
        if disk::list(target)?.iter().any(|name| name != "lost+found" && !name.starts_with(BUILDING)) {
            return Err(Reason::InvalidRequest
                .because(format_args!("{} is not empty", target.display()))
                .remedy("Name a new directory"));
        }
        let target = explain(std::path::absolute(target), "resolve", target)?;
        // A directory that is there may be a mount point, which nothing can be renamed onto.
        let parent = target.parent().filter(|_| !target.exists()).unwrap_or(&target);
        remove_abandoned(parent)?;
        let building = explain(tempfile::Builder::new().prefix(BUILDING).tempdir_in(parent), "write to", parent)?;
        let in_use =
            explain(File::open(building.path()).and_then(|it| it.lock().map(|()| it)), "lock", building.path())?;
        let directory = Directory::new(building.path().join("store"));
        let lock = Lock::try_take(&directory)?.expect("nothing else knows of a new directory");
        prepare(&directory)?;
        catalog::create(&directory, &Entries::new())?;
        let catalog = Catalog::open(&lock)?;
        Ok(Self {
            catalog,
            lock,
            building,
            _in_use: in_use,
            target,
            has_journal: false,
            pending: Vec::new(),
            pending_bytes: 0,
        })
    }

    /// Adds an entry that [`back_up`] gave.
    pub fn add(&mut self, key: String, value: Vec<u8>) -> Result<()> {
        let directory = self.lock.directory();
        if let Some(name) = key.strip_prefix(JOURNAL_FILE).filter(|name| !name.contains('/')) {
            return disk::write_durably(&directory.journal().join(name), &value, &directory.scratch());
        } else if key == JOURNAL_END {
            self.has_journal = true;
            return write_mark(directory, String::from_utf8_lossy(&value).parse().context(Reason::Damaged, &key)?);
        } else if key.starts_with(JOURNAL_DAMAGE) {
            return Ok(());
        } else if !self.has_journal {
            return Err(Reason::InvalidRequest
                .because("the server is of an earlier release, whose store this one cannot copy")
                .remedy("Run `backup` with the server's own release"));
        }
        self.pending_bytes += value.len();
        self.pending.push((key, value));
        if self.pending_bytes >= COMMIT_BYTES { self.commit() } else { Ok(()) }
    }

    /// Puts the store in place, durably.
    pub fn finish(mut self) -> Result<()> {
        self.commit()?;
        drop(self.catalog);
        declare_format(self.lock.directory())?;
        let built = self.lock.directory().path();
        let put = |from: &Path, to: &Path| {
            explain(std::fs::rename(from, to), "write", to)?;
            to.parent().map_or(Ok(()), disk::sync)
        };
        if !self.building.path().starts_with(&self.target) {
            return put(built, &self.target);
        }
        // A directory is taken for a store once it has a file of these names.
        let mut names = disk::list(built)?;
        names.sort_by_key(|name| name.starts_with("fitstore-"));
        names.iter().try_for_each(|name| put(&built.join(name), &self.target.join(name)))
    }

    fn commit(&mut self) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        self.catalog.commit(&Vec::from_iter(pending.iter().map(|(key, value)| Edit::Put(key.clone(), value))))
    }
}

/// Removes the partial copies in `parent` whose processes were killed.
fn remove_abandoned(parent: &Path) -> Result<()> {
    for path in disk::list(parent)?.iter().filter(|name| name.starts_with(BUILDING)).map(|name| parent.join(name)) {
        // One without a store in it may be about to be locked.
        if path.join("store").exists() && File::open(&path).is_ok_and(|building| building.try_lock().is_ok()) {
            disk::remove(&path)?;
        }
    }
    Ok(())
}
