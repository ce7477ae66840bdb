//! Who holds a store, and whether they may write to it.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use fitstore_core::error::{Error, Reason, Result};
use tempfile::TempDir;

use super::directory::Directory;
use super::disk::{self, explain, if_present};

/// The use of a store, until this is dropped or the process ends. A writer has it alone.
#[derive(Debug)]
pub struct Lock {
    directory: Directory,
    /// Why nothing may be written, if that is so.
    refusal: Option<Error>,
    _file: File,
    _stand_in: Option<TempDir>,
}

impl Lock {
    /// Takes the store, making its directory if need be. `None` if another process holds it.
    pub fn try_take(directory: &Directory) -> Result<Option<Self>> {
        disk::create_private(directory.path())?;
        let names = disk::list(directory.path())?;
        if names.iter().any(|name| !name.starts_with('.') && name != "lost+found")
            && !names.iter().any(|name| name.starts_with("fitstore-"))
        {
            return Err(Reason::InvalidRequest
                .because(format_args!("{} holds other files and is not a store", directory.path().display()))
                .remedy("Give `--store` a new or empty directory"));
        }
        let path = directory.lock_file();
        let (file, refusal) = match File::options().create(true).append(true).open(&path) {
            Ok(file) => (file, of_another_user(directory)?),
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
                let refusal = Reason::ReadOnly
                    .because(format_args!("cannot write to the store at {}: {error}", directory.path().display()))
                    .remedy("Use a store that can be written, such as one that `fitstore backup` makes of this");
                (if_present(File::open(&path), "open", &path)?.ok_or_else(|| refusal.clone())?, Some(refusal))
            }
            Err(error) => return explain(Err(error), "open", &path),
        };
        match if refusal.is_some() { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) => Ok(Some(Self { directory: directory.clone(), refusal, _file: file, _stand_in: None })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => explain(Err(error), "lock", &path),
        }
    }

    /// Says that this process waits for a store, for as long as the result is kept.
    pub fn await_turn(directory: &Directory) -> Option<File> {
        File::open(directory.path()).ok().filter(|directory| directory.lock_shared().is_ok())
    }

    /// Whether another process waits for a store.
    pub fn is_awaited(directory: &Directory) -> bool {
        File::open(directory.path())
            .is_ok_and(|directory| matches!(directory.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// The store that it holds.
    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// Fails if the store can only be read.
    pub fn require_writable(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// Goes on holding the store, but reads `stand_in` in its place.
    pub(super) fn redirect(self, stand_in: TempDir) -> Self {
        Self { directory: Directory::new(stand_in.path()), _stand_in: Some(stand_in), ..self }
    }
}

/// A refusal, if the store's owner could not use the files that this process would make.
fn of_another_user(directory: &Directory) -> Result<Option<Error>> {
    let path = directory.lock_file();
    let owner = explain(path.metadata(), "read", &path)?.uid();
    // A network file system may give our files to another user than the one that we run as.
    let makes_theirs = || tempfile::tempfile_in(directory.path())?.metadata().map(|made| made.uid() == owner);
    if rustix::process::geteuid().as_raw() == owner || makes_theirs().unwrap_or(false) {
        return Ok(None);
    }
    let problem = format!("the store at {} belongs to the user with uid {owner}", directory.path().display());
    Ok(Some(Reason::ReadOnly.because(problem).remedy("Run this as that user, or through their server")))
}
