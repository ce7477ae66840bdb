//! Values too large for sled, each in a file named by a hash.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result};
use tempfile::TempPath;

use super::entries::Entries;
use crate::store::directory::Directory;
use crate::store::disk::{self, if_present};

/// The files. A name covers both key and content, so no two keys share a file and one can be
/// removed without counting references.
#[derive(Debug)]
pub(super) struct Objects(pub Directory);

impl Objects {
    /// Stores `bytes` durably and returns their digest.
    pub fn put(&self, key: &str, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        disk::write_durably(&self.path(key, digest), bytes, &self.0.scratch()).map(|()| digest)
    }

    /// A second name for a file, which keeps its bytes until it is dropped.
    pub fn link(&self, key: &str, digest: Digest) -> Result<TempPath> {
        let path = self.path(key, digest);
        let link = tempfile::Builder::new().make_in(self.0.scratch(), |link| std::fs::hard_link(&path, link));
        expect_present(link, "link to", &path).map(|link| link.into_temp_path())
    }

    pub fn remove(&self, key: &str, digest: Digest) -> Result<()> {
        disk::remove(&self.path(key, digest))
    }

    /// Removes the files that no entry points to, which a crash in a commit can leave.
    pub fn sweep(&self, entries: &Entries) -> Result<()> {
        let used: HashSet<PathBuf> =
            entries.iter().filter_map(|(key, value)| Some(self.path(key, value.object()?))).collect();
        let files = disk::list(&self.0.objects())?.into_iter().map(|name| self.0.objects().join(name));
        files.filter(|path| !used.contains(path)).try_for_each(|path| disk::remove(&path))
    }

    pub fn path(&self, key: &str, digest: Digest) -> PathBuf {
        self.0.objects().join(&*Digest::of(format!("{key}\n{digest}").as_bytes()).hex())
    }
}

/// Reads a file, and checks it against `digest`.
pub(super) fn read_object(path: &Path, digest: Digest) -> Result<Vec<u8>> {
    let bytes = expect_present(std::fs::read(path), "read", path)?;
    if Digest::of(&bytes) == digest { Ok(bytes) } else { Err(damage(path, "fails its checksum")) }
}

/// The catalog points to every object, so an absent one is damage.
fn expect_present<T>(result: io::Result<T>, doing: &str, path: &Path) -> Result<T> {
    if_present(result, doing, path)?.ok_or_else(|| damage(path, "is missing"))
}

fn damage(path: &Path, problem: &str) -> Error {
    Reason::Damaged
        .because(format_args!("{} {problem}", path.display()))
        .remedy("Fitting, importing or observing the same again mends it")
}
