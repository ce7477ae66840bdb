//! Opens a held store: makes it, upgrades it, or salvages it.

use std::sync::Arc;

use fitstore_core::error::{Reason, Result};
use fitstore_core::format::check_format;
use uuid::Uuid;

use super::catalog::{self, Catalog, Edit, Entries};
use super::directory::Directory;
use super::disk::{self, explain};
use super::format1;
use super::frame::FORMAT;
use super::identity::{self, BIRTH};
use super::journal::{self, Journal};
use super::lock::Lock;

/// An open store.
#[derive(Debug)]
pub struct Store {
    /// Its keys and values.
    pub catalog: Arc<Catalog>,
    /// Its audit log.
    pub journal: Journal,
    /// Last, so that it is held until the others have closed.
    pub lock: Lock,
}

/// What a store's directory holds.
#[derive(Debug, PartialEq)]
enum Found {
    Nothing,
    Format1,
    Current,
}

impl Store {
    /// Opens the store that `lock` holds, which is first made or upgraded if need be.
    pub fn open(mut lock: Lock) -> Result<Self> {
        let found = find(lock.directory())?;
        let directory = lock.directory().clone();
        if lock.require_writable().is_ok() {
            prepare(&directory)?;
            match found {
                Found::Nothing => create(&directory)?,
                Found::Format1 => format1::upgrade(&directory, &directory)?,
                Found::Current => {}
            }
            declare_format(&directory)?;
            format1::put_in_place(&directory)?;
        } else if found == Found::Nothing {
            lock.require_writable()?;
        } else if found == Found::Format1 || directory.upgraded_journal().exists() {
            lock = lock.redirect(format1::upgrade_aside(&directory, found == Found::Current)?);
        }
        let catalog = Arc::new(Catalog::open(&lock)?);
        Ok(Self { journal: Journal::open(&lock, catalog.clone())?, catalog, lock })
    }

    /// Whether it is a backup, or was written in another directory, so that its original may have gone on without it.
    pub fn is_copy(&self) -> Result<bool> {
        identity::is_copy(&self.catalog, self.lock.directory())
    }

    /// An id from when it was made, and one from each time since that it was [claimed](Self::claim).
    /// A copy shares the ids from before it was made.
    pub fn eras(&self) -> Result<Vec<Uuid>> {
        identity::eras(&self.catalog)
    }

    /// Makes it an original in a new era, in one commit with `edit`. This works on a full disk.
    pub fn claim(&self, edit: Edit<'_>) -> Result<()> {
        identity::claim(&self.catalog, self.lock.directory(), edit)
    }
}

/// Makes a store open again that would not, with all that is left of it. Returns what it did.
pub fn salvage(lock: &Lock) -> Result<Vec<String>> {
    lock.require_writable()?;
    let directory = lock.directory();
    // A later format changes the ledger too, so a ledger that reads shows that only the number is damaged.
    let has_wrong_number = find(directory).is_err() && catalog::has_ledger(directory);
    if !has_wrong_number && find(directory)? != Found::Current {
        return Ok(Vec::new());
    }
    prepare(directory)?;
    let mut done = Vec::from_iter(catalog::salvage(directory, BIRTH)?);
    if has_wrong_number {
        declare_format(directory)?;
        done.push(format!("wrote {} again", directory.format_file().display()));
    }
    Ok(done)
}

fn find(directory: &Directory) -> Result<Found> {
    let path = directory.format_file();
    let Some(text) = disk::read(&path)? else {
        // The number is written last, when a store is made and when it is upgraded.
        return Ok(match (catalog::has_ledger(directory), directory.catalog().join("db").exists()) {
            (true, _) => Found::Current,
            (false, true) => Found::Format1,
            (false, false) => Found::Nothing,
        });
    };
    match String::from_utf8_lossy(&text).trim().parse() {
        // Beside a ledger, this number is true only while an upgrade is unfinished.
        Ok(1) if !catalog::has_ledger(directory) || directory.upgraded_journal().exists() => Ok(Found::Format1),
        Ok(number @ 2..) => check_format("store", number, FORMAT.into()).map(|()| Found::Current).map_err(|error| {
            error.remedy(format_args!(
                "Upgrade fitstore. If no later release has used it, {} is damaged: run `fitstore repair`",
                path.display()
            ))
        }),
        _ if catalog::has_ledger(directory) => Ok(Found::Current),
        _ => Err(Reason::Damaged
            .because(format_args!("{} is damaged: it holds no format's number", path.display()))
            .remedy("Restore it from a backup")),
    }
}

/// Makes the directories that are absent, and clears what a crash left.
pub(super) fn prepare(directory: &Directory) -> Result<()> {
    for path in [directory.objects(), directory.journal(), directory.scratch(), directory.run()] {
        disk::create_private(&path)?;
    }
    for path in [directory.scratch(), directory.run()] {
        disk::list(&path)?.iter().try_for_each(|name| disk::remove(&path.join(name)))?;
    }
    Ok(())
}

fn create(directory: &Directory) -> Result<()> {
    journal::write_mark(directory, journal::FIRST_NUMBER)?;
    catalog::create(directory, &Entries::from(identity::first_entries(directory)))?;
    // Any of the parents may be new too. One that cannot be opened was there before.
    let path = explain(directory.path().canonicalize(), "resolve", directory.path())?;
    path.ancestors().skip(1).map_while(|parent| disk::sync(parent).ok()).for_each(drop);
    Ok(())
}

/// Writes the format's number, unless it is there. This is the step that makes an upgrade count.
pub(super) fn declare_format(directory: &Directory) -> Result<()> {
    let path = directory.format_file();
    let text = format!("{FORMAT}\n").into_bytes();
    if disk::read(&path)?.as_ref() == Some(&text) {
        Ok(())
    } else {
        disk::write_durably(&path, &text, &directory.scratch())
    }
}
