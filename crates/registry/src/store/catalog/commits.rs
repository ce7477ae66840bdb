//! Reads the catalog, and turns edits into commits.

use std::collections::BTreeMap;

use fitstore_core::error::{Error, Result};
use parking_lot::{Mutex, RwLock};

use super::entries::{Entries, KeyChange, Value};
use super::ledger::{Ledger, Reading};
use super::map::{CatalogMap, LEAST_FREE};
use super::objects::{Objects, read_object};
use super::writer::{CatalogWriter, describe_damage, read_ledger};
use crate::store::directory::Directory;
use crate::store::disk;
use crate::store::lock::Lock;

const LARGEST_INLINE: usize = 4000;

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
    map: RwLock<CatalogMap>,
    objects: Objects,
    /// The error, for a store that can only be read.
    writer: Result<Mutex<CatalogWriter>, Error>,
}

/// Whether `directory` has any of a ledger that this release can read.
pub(in crate::store) fn has_ledger(directory: &Directory) -> bool {
    Reading::of(directory).is_ok_and(|reading| reading.last().is_some())
}

/// Starts a catalog of `entries` in `directory`, in place of any other.
pub(in crate::store) fn create(directory: &Directory, entries: &Entries) -> Result<()> {
    disk::remove(&directory.catalog_seal())?;
    Ledger::create(directory, entries, 0).map(drop)
}

impl Catalog {
    /// Opens the catalog of a held store. Damage in any one place is mended.
    pub(in crate::store) fn open(lock: &Lock) -> Result<Self> {
        let directory = lock.directory();
        let (writer, map) = match lock.require_writable() {
            Ok(()) => CatalogWriter::open(directory).map(|(writer, map)| (Ok(Mutex::new(writer)), map))?,
            Err(refusal) => (Err(refusal), CatalogMap::Memory(read_ledger(directory)?.0.replay())),
        };
        Ok(Self { map: RwLock::new(map), objects: Objects(directory.clone()), writer })
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        loop {
            let Some(value) = self.read(|map| map.get(key))? else { return Ok(None) };
            let Some(digest) = value.object() else { return Ok(Some(value.bytes().to_vec())) };
            let bytes = read_object(&self.objects.path(key, digest), digest);
            // A commit may have replaced the value, and removed its object.
            if bytes.is_ok() || self.read(|map| map.get(key))? == Some(value) {
                return bytes.map(Some);
            }
        }
    }

    /// The length of the value of `key`, which is not read.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        let size = |value: Value| match value.object() {
            Some(digest) => disk::length(&self.objects.path(key, digest)),
            None => value.bytes().len() as u64,
        };
        Ok(self.read(|map| map.get(key))?.map(size))
    }

    /// The keys that start with `prefix`, in order.
    pub fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        self.read(|map| {
            map.fold(prefix, Vec::new(), |mut keys, key, _| {
                keys.push(key.to_owned());
                keys
            })
        })
    }

    /// The keys that start with `prefix`, in order, each with its value. It is quicker than a look-up for each.
    pub(super) fn scan(&self, prefix: &str) -> Result<impl Iterator<Item = (String, Result<Option<Vec<u8>>>)>> {
        let found = self.read(|map| {
            map.fold(prefix, Vec::new(), |mut found, key, value| {
                found.push((key.to_owned(), value.clone()));
                found
            })
        })?;
        Ok(found.into_iter().map(|(key, value)| {
            let bytes = if value.object().is_some() { self.get(&key) } else { Ok(Some(value.bytes().to_vec())) };
            (key, bytes)
        }))
    }

    /// Every key and value as they are now, however long they take to read and whatever changes
    /// meanwhile. Objects are held by hard links, unless nothing can change or no link can be made.
    pub(in crate::store) fn freeze(&self) -> Result<impl Iterator<Item = (String, Result<Vec<u8>>)> + use<>> {
        let mut writer = self.writer.as_ref().ok().map(Mutex::lock);
        let entries = self.read_with(writer.as_deref_mut(), CatalogMap::entries)?;
        let hold = |(key, value): (String, Value)| {
            let object = value.object().map(|digest| {
                let link = writer.as_ref().and_then(|_| self.objects.link(&key, digest).ok());
                (link, self.objects.path(&key, digest), digest)
            });
            (key, value, object)
        };
        let held: Vec<_> = entries.into_iter().map(hold).collect();
        Ok(held.into_iter().map(|(key, value, object)| match object {
            Some((link, path, digest)) => (key, read_object(link.as_deref().unwrap_or(&path), digest)),
            None => (key, Ok(value.bytes().to_vec())),
        }))
    }

    /// Makes all of `edits` or none. Once this returns they survive `kill -9` and a power cut.
    /// It is refused if the disk is nearly full.
    pub fn commit(&self, edits: &[Edit<'_>]) -> Result<()> {
        self.write(edits, Urgency::Ordinary)
    }

    /// As [`Self::commit`], but even on a full disk, for which the ledger keeps some room.
    pub fn commit_urgently(&self, edits: &[Edit<'_>]) -> Result<()> {
        self.write(edits, Urgency::Urgent)
    }

    /// As [`Self::commit_urgently`], for edits whose removals must leave the disk too. They do at the
    /// next [`Self::rewrite`], or else when the store is next opened.
    pub fn purge(&self, edits: &[Edit<'_>]) -> Result<()> {
        self.write(edits, Urgency::Purge)
    }

    /// What is damaged in the ledger and in sled's files. Objects are checked as they are read.
    pub fn check(&self) -> Result<Vec<String>> {
        match &self.writer {
            Ok(writer) => writer.lock().check(&self.map.read()),
            Err(_) => {
                let (reading, head) = read_ledger(&self.objects.0)?;
                Ok(reading.damaged_copies(head.number - 1).map(|path| describe_damage(path)).collect())
            }
        }
    }

    /// Writes the ledger and sled's files again from the present entries, which mends what [`Self::check`] finds.
    pub fn rewrite(&self) -> Result<()> {
        self.writer.as_ref().map_err(Error::clone)?.lock().rewrite(&self.map)
    }

    /// Has sled write what it holds. No commit waits for that, but a server must do it soon after
    /// each, so that sled is left with nothing to write if the disk fills.
    pub fn flush(&self) {
        if let Some(mut writer) = self.writer.as_ref().ok().and_then(Mutex::try_lock) {
            writer.flush(&self.map.read());
        }
    }

    /// Lets the next process trust sled's files, if nothing more is committed.
    pub fn seal(&self) {
        self.writer.iter().for_each(|writer| writer.lock().seal(&self.map.read()));
    }

    fn read<T>(&self, read: impl Fn(&CatalogMap) -> Result<T>) -> Result<T> {
        let first = read(&self.map.read());
        first.or_else(|_| self.read_with(self.writer.as_ref().ok().map(Mutex::lock).as_deref_mut(), read))
    }

    /// Reads the map. If sled fails, `writer` builds it again.
    fn read_with<T>(&self, writer: Option<&mut CatalogWriter>, read: impl Fn(&CatalogMap) -> Result<T>) -> Result<T> {
        let first = read(&self.map.read());
        let (Err(error), Some(writer)) = (&first, writer) else { return first };
        tracing::error!(%error, "building the catalog again from the ledger");
        writer.recover(&self.map)?;
        read(&self.map.read())
    }

    fn write(&self, edits: &[Edit<'_>], urgency: Urgency) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut writer = self.writer.as_ref().map_err(Error::clone)?.lock();
        if urgency == Urgency::Ordinary {
            let size = |edit: &Edit<'_>| if let Edit::Put(_, bytes) = edit { bytes.len() as u64 } else { 0 };
            disk::require_free(self.objects.0.path(), LEAST_FREE + edits.iter().map(size).sum::<u64>())?;
        }
        let mut values = BTreeMap::new();
        for edit in edits {
            match edit {
                Edit::Remove(key) => values.insert(key, None),
                // An object would need free room.
                Edit::Put(key, bytes) if bytes.len() <= LARGEST_INLINE || self.is_short_of_room(urgency) => {
                    values.insert(key, Some(Value::inline(bytes)))
                }
                Edit::Put(key, bytes) => values.insert(key, Some(Value::in_object(self.objects.put(key, bytes)?))),
            };
        }
        let mut totals = writer.totals;
        let mut replaced = Vec::new();
        for (&key, new) in &values {
            let old = self.read_with(Some(&mut writer), |map| map.get(key))?;
            totals = old.iter().fold(totals, |totals, old| totals.without(key, old));
            totals = new.iter().fold(totals, |totals, new| totals.with(key, new));
            replaced.extend(old.filter(|old| Some(old) != new.as_ref()).and_then(|old| Some((key, old.object()?))));
        }
        let changes = values.into_iter().map(|(key, new)| KeyChange { key: key.clone(), value: new.map(|new| new.0) });
        writer.commit(&self.map, changes.collect(), totals, urgency == Urgency::Purge)?;

        for error in replaced.into_iter().filter_map(|(key, digest)| self.objects.remove(key, digest).err()) {
            tracing::warn!(%error, "a replaced value stays on disk");
        }
        Ok(())
    }

    fn is_short_of_room(&self, urgency: Urgency) -> bool {
        urgency != Urgency::Ordinary && disk::require_free(self.objects.0.path(), LEAST_FREE).is_err()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Urgency {
    Ordinary,
    Urgent,
    Purge,
}

impl Drop for Catalog {
    fn drop(&mut self) {
        self.seal();
    }
}
