//! A durable, ordered map from text keys to bytes, on sled.
//!
//! Two facts of sled 0.34 shape this. Its `flush` does not fsync, so each commit syncs sled's
//! file itself. And it puts large values in side files that it never syncs, so anything over
//! 4 KB goes to a file of our own and sled holds only its digest.

use std::fs::File;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use twox_hash::XxHash3_64;

use super::directory::Lock;
use super::disk::{self, explain};
use super::objects::{Objects, read_object};
use crate::digest::Digest;
use crate::error::{Context, Error, Reason, Result};

const LARGEST_INLINE: usize = 4000;
/// The first byte of a value in sled. The value's XXH3 and the value follow, or its file's digest.
const INLINE: u8 = b'=';
const IN_FILE: u8 = b'@';
/// sled can hang on a full disk, so it is not asked to write with less than this free.
const LEAST_FREE: u64 = 4 << 20;

/// One change to the catalog.
#[derive(Debug)]
pub enum Edit<'a> {
    /// Sets a key.
    Put(String, &'a [u8]),
    /// Removes a key, if it is there.
    Remove(String),
}

/// The map.
#[derive(Debug)]
pub struct Catalog {
    db: sled::Db,
    db_file: File,
    objects: Objects,
    /// Held for a commit. After sled fails a write its state is unknown, and the failure stays here.
    writer: Mutex<Option<Error>>,
    /// Held to read a file, and exclusively to remove one.
    files: RwLock<()>,
}

impl Catalog {
    /// Opens or creates the catalog of a held store.
    pub fn open(lock: &Lock) -> Result<Self> {
        let path = lock.directory().catalog();
        let is_new = !path.join("db").exists();
        let config = sled::Config::new().path(&path).cache_capacity(8 << 20).flush_every_ms(None);
        // The last holder's sled can keep its own lock for a moment after ours is free.
        let is_held = |error: &sled::Error| error.to_string().contains("could not acquire lock");
        let mut opened = config.open();
        for _ in 0..500 {
            if opened.as_ref().is_err_and(is_held) {
                std::thread::sleep(Duration::from_millis(10));
                opened = config.open();
            }
        }
        let db = opened.context(Reason::Io, format_args!("cannot open {}", path.display()))?;
        if is_new {
            db.flush().context(Reason::Io, "cannot write the catalog")?;
            disk::list(&path)?.iter().try_for_each(|name| disk::sync(&path.join(name)))?;
            disk::sync(&path)?;
        }
        let db_file = explain(File::open(path.join("db")), "open", &path)?;
        Ok(Self {
            db,
            db_file,
            objects: Objects(lock.directory().clone()),
            writer: Mutex::default(),
            files: RwLock::default(),
        })
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let _reading = self.files.read();
        let value = |stored: sled::IVec| match file_digest(&stored) {
            Some(digest) => read_object(&self.objects.path(key, digest), digest),
            None => inline_value(key, &stored),
        };
        self.stored(key)?.map(value).transpose()
    }

    /// The length of the value of `key`, which is not read.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        let size = |stored: sled::IVec| match file_digest(&stored) {
            Some(digest) => self.objects.path(key, digest).metadata().map_or(0, |file| file.len()),
            None => stored.len() as u64,
        };
        Ok(self.stored(key)?.map(size))
    }

    /// Every key and value as they are now, however long they take to read and whatever changes
    /// meanwhile. Large values are held by hard links.
    pub fn freeze(&self) -> Result<impl Iterator<Item = (String, Result<Vec<u8>>)> + use<>> {
        let _writing = self.writer.lock();
        let mut entries = Vec::new();
        for key in self.keys("")? {
            let stored = self.stored(&key)?.unwrap_or_default();
            let link = file_digest(&stored).map(|digest| (self.objects.link(&key, digest), digest));
            entries.push((key, stored, link));
        }
        Ok(entries.into_iter().map(|(key, stored, link)| {
            let value = link.map_or_else(|| inline_value(&key, &stored), |(link, digest)| read_object(&link?, digest));
            (key, value)
        }))
    }

    /// The keys that start with `prefix`, in order.
    pub fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        let keys =
            self.db.scan_prefix(prefix).keys().map(|key| key.map(|key| String::from_utf8_lossy(&key).into_owned()));
        keys.collect::<Result<_, _>>().context(Reason::Io, "cannot read the catalog")
    }

    /// Makes all of `edits` or none. Once this returns they survive `kill -9` and a power cut.
    pub fn commit(&self, edits: &[Edit<'_>]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut failure = self.writer.lock();
        if let Some(error) = &*failure {
            return Err(error.clone());
        }
        let (mut batch, mut added, mut replaced) = (sled::Batch::default(), Vec::new(), Vec::new());
        for edit in edits {
            let (key, stored) = match edit {
                Edit::Remove(key) => (key, None),
                Edit::Put(key, value) if value.len() <= LARGEST_INLINE => {
                    (key, Some([&[INLINE][..], &XxHash3_64::oneshot(value).to_le_bytes(), value].concat()))
                }
                Edit::Put(key, value) => {
                    (key, Some([&[IN_FILE], self.objects.put(key, value)?.hex().as_bytes()].concat()))
                }
            };
            let (old, new) =
                (self.stored(key)?.and_then(|old| file_digest(&old)), stored.as_deref().and_then(file_digest));
            if old != new {
                replaced.extend(old.map(|digest| (key, digest)));
                added.extend(new.map(|digest| (key, digest)));
            }
            match stored {
                Some(stored) => batch.insert(key.as_bytes(), stored),
                None => batch.remove(key.as_bytes()),
            }
        }
        if let Err(error) = disk::require_free(&self.db_file, LEAST_FREE) {
            // Nothing points to the files just written, and removing them gives their room back.
            return added.into_iter().try_for_each(|(key, digest)| self.objects.remove(key, digest)).and(Err(error));
        }
        let written =
            self.db.apply_batch(batch).and_then(|()| self.db.flush()).and_then(|_| Ok(self.db_file.sync_all()?));
        if let Err(error) = written.context(Reason::Io, "cannot write the catalog") {
            return Err(failure
                .insert(error.remedy("Serving goes on, but nothing can be stored until fitstore restarts"))
                .clone());
        }
        let _removing = self.files.write();
        for error in replaced.into_iter().filter_map(|(key, digest)| self.objects.remove(key, digest).err()) {
            tracing::warn!(%error, "a replaced value stays on disk");
        }
        Ok(())
    }

    fn stored(&self, key: &str) -> Result<Option<sled::IVec>> {
        self.db.get(key).context(Reason::Io, "cannot read the catalog")
    }
}

fn file_digest(stored: &[u8]) -> Option<Digest> {
    str::from_utf8(stored.strip_prefix(&[IN_FILE])?).ok()?.parse().ok()
}

fn inline_value(key: &str, stored: &[u8]) -> Result<Vec<u8>> {
    let parts = stored.strip_prefix(&[INLINE]).and_then(<[u8]>::split_first_chunk);
    let value = parts
        .filter(|(checksum, value)| **checksum == XxHash3_64::oneshot(value).to_le_bytes())
        .map(|(_, value)| value.to_vec());
    value.ok_or_else(|| Reason::Damaged.because(format_args!("the catalog's entry {key:?} fails its checksum")))
}
