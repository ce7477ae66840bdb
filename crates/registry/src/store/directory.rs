//! The store's directory, and where everything is in it.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fitstore_core::error::{Reason, Result};
use tempfile::TempDir;

use super::disk::explain;

const SOCKET: &str = "server.sock";
/// A socket's address holds 104 bytes on some systems and 108 on others.
const LONGEST_SOCKET_PATH: usize = 100;

/// Where a store is, or will be.
#[derive(Debug, Clone)]
pub struct Directory(PathBuf);

/// A path to the store's Unix socket that is short enough to bind or connect to.
#[derive(Debug)]
pub struct SocketPath {
    path: PathBuf,
    _shortcut: Option<TempDir>,
}

impl AsRef<Path> for SocketPath {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Directory {
    /// The store at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The path given.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Fails unless a store has been made here, so that a mistyped path is not taken for an empty store.
    pub fn require_existing(&self) -> Result<()> {
        if self.lock_file().exists() || self.format_file().exists() {
            return Ok(());
        }
        Err(Reason::NotFound
            .because(format_args!("there is no store at {}", self.0.display()))
            .remedy("Check `--store`, or make one with `fitstore fit`"))
    }

    /// Where the server that holds the store listens. A long path is reached through a link in a
    /// temporary directory.
    pub fn socket(&self) -> Result<SocketPath> {
        let run = explain(std::path::absolute(self.run()), "resolve", &self.0)?;
        if run.join(SOCKET).as_os_str().len() <= LONGEST_SOCKET_PATH {
            return Ok(SocketPath { path: run.join(SOCKET), _shortcut: None });
        }
        let shortcut = explain(tempfile::tempdir(), "write to", &std::env::temp_dir())?;
        let link = shortcut.path().join("run");
        explain(std::os::unix::fs::symlink(&run, &link), "link to", &run)?;
        Ok(SocketPath { path: link.join(SOCKET), _shortcut: Some(shortcut) })
    }

    /// When the directory was made, which a copy of it does not share. It is blank on a file
    /// system that does not say.
    pub(super) fn birth(&self) -> String {
        let made = self.0.metadata().and_then(|directory| directory.created()).ok();
        made.and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .map_or_else(String::new, |age| age.as_nanos().to_string())
    }

    /// Where files that do not outlive the process go.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    pub(super) fn format_file(&self) -> PathBuf {
        self.0.join("fitstore-format")
    }

    pub(super) fn lock_file(&self) -> PathBuf {
        self.0.join("fitstore-lock")
    }

    /// The ledger's two copies. They share no directory that could be removed by mistake.
    pub(super) fn ledgers(&self) -> [PathBuf; 2] {
        ["ledger-a", "ledger-b"].map(|name| self.0.join(name))
    }

    pub(super) fn catalog(&self) -> PathBuf {
        self.0.join("catalog")
    }

    pub(super) fn catalog_seal(&self) -> PathBuf {
        self.0.join("catalog-seal")
    }

    pub(super) fn objects(&self) -> PathBuf {
        self.0.join("objects")
    }

    pub(super) fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    /// Outside the journal's directory, so that it outlives that to say what it held.
    pub(super) fn journal_mark(&self) -> PathBuf {
        self.0.join("journal-mark")
    }

    /// Where an upgrade builds the journal that will take the old one's place.
    pub(super) fn upgraded_journal(&self) -> PathBuf {
        self.0.join("journal-upgraded")
    }

    pub(super) fn run(&self) -> PathBuf {
        self.0.join("run")
    }
}
