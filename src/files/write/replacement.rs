//! Replaces a file only once its new contents are whole.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fitstore_core::error::{Context, Reason, Result};
use tempfile::TempPath;

/// A file being written beside the one that it will replace. Dropping it leaves that one as it was.
#[derive(Debug)]
pub struct Replacement {
    name: String,
    /// `None` for a device or a pipe, which is written directly.
    pending: Option<(TempPath, PathBuf)>,
}

impl Replacement {
    /// Starts to replace `path`.
    pub fn create(path: &Path) -> Result<(Self, File)> {
        let create = || match path.metadata() {
            Ok(existing) if !existing.is_file() => Ok((None, File::options().write(true).open(path)?)),
            existing => {
                // Through a link, it is the link's target that is replaced.
                let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
                let mode = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
                let directory = target.parent().unwrap_or(&target);
                let (file, temporary) = tempfile::Builder::new()
                    .prefix(".fitstore-")
                    .permissions(mode)
                    .tempfile_in(directory)?
                    .into_parts();
                Ok((Some((temporary, target)), file))
            }
        };
        let created: io::Result<_> = create();
        let (pending, file) = created
            .map_err(|error| io::Error::from(error.kind()))
            .context(Reason::Io, format_args!("cannot write {}", path.display()))?;
        Ok((Self { name: path.display().to_string(), pending }, file))
    }

    /// The file being written, if it is a temporary one.
    pub fn temporary(&self) -> Option<&Path> {
        self.pending.as_ref().map(|(temporary, _)| &**temporary)
    }

    /// Puts the new file in place.
    pub fn commit(self) -> Result<()> {
        let persist = |(temporary, target): (TempPath, PathBuf)| temporary.persist(target);
        self.pending.map_or(Ok(()), persist).context(Reason::Io, format_args!("cannot write {}", self.name))
    }
}
