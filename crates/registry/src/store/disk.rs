//! File operations that survive a power cut.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use fitstore_core::error::{Context, Reason, Result};

/// Names the action and the path in an I/O error.
pub(super) fn explain<T>(result: io::Result<T>, action: &str, path: &Path) -> Result<T> {
    result.context(Reason::Io, format_args!("cannot {action} {}", path.display()))
}

/// What was done to a file, or `None` if there is no such file.
pub(super) fn if_present<T>(result: io::Result<T>, action: &str, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => explain(result, action, path).map(Some),
    }
}

/// A file's bytes, if it is there.
pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(std::fs::read(path), "read", path)
}

/// Makes a file's contents, or a directory's entries, durable.
pub(super) fn sync(path: &Path) -> Result<()> {
    explain(File::open(path).and_then(|file| file.sync_all()), "sync", path)
}

/// Writes `path` whole or not at all, by way of a temporary file in `scratch`.
pub(super) fn write_durably(path: &Path, bytes: &[u8], scratch: &Path) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(scratch)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    explain(write(), "write", path)?;
    path.parent().map_or(Ok(()), sync)
}

/// Opens or creates a file to be written in place.
pub(super) fn open_in_place(path: &Path) -> Result<File> {
    explain(File::options().create(true).truncate(false).write(true).mode(0o600).open(path), "open", path)
}

/// Makes a directory. Stored statistics reveal training labels, so only the owner may enter.
pub(super) fn create_private(path: &Path) -> Result<()> {
    explain(DirBuilder::new().recursive(true).mode(0o700).create(path), "create", path)
}

/// The names in a directory. An absent one has none.
pub(super) fn list(directory: &Path) -> Result<Vec<String>> {
    let name = |entry: io::Result<std::fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names = std::fs::read_dir(directory).and_then(|entries| entries.map(name).collect());
    if_present(names, "list", directory).map(Option::unwrap_or_default)
}

/// The files at any depth under `directory`, in order, as paths from it.
pub(super) fn files_under(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for name in list(directory)?.into_iter().map(PathBuf::from) {
        match directory.join(&name) {
            inner if inner.is_dir() => files.extend(files_under(&inner)?.iter().map(|file| name.join(file))),
            _ => files.push(name),
        }
    }
    files.sort();
    Ok(files)
}

/// Removes a file or a whole directory, if it is there.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
    if_present(removed, "remove", path).map(drop)
}

/// A file's length, or zero if it is absent.
pub(super) fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// Fails unless the disk that `path` is on has `bytes` free.
pub(super) fn require_free(path: &Path, bytes: u64) -> Result<()> {
    let disk = rustix::fs::statvfs(path).context(Reason::Io, "cannot measure the store's disk")?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) >= bytes {
        return Ok(());
    }
    Err(Reason::Io
        .because(format_args!("the store's disk is full: it has under {} MiB free", bytes.div_ceil(1 << 20)))
        .remedy("Make room, then try again"))
}
