//! Keeps the map in step with the ledger.

use std::path::Path;

use fitstore_core::error::Result;
use parking_lot::RwLock;

use super::entries::{Entries, KeyChange, Totals};
use super::ledger::{Head, Ledger, Reading};
use super::map::{CatalogMap, LEAST_FREE, Seal};
use super::objects::Objects;
use super::salvage::refusal;
use crate::store::directory::Directory;
use crate::store::disk;

/// What only the catalog's one writer may touch.
#[derive(Debug)]
pub(super) struct CatalogWriter {
    directory: Directory,
    /// `None` if a failure may have left the copies unlike. They are then read again before use.
    ledger: Option<Ledger>,
    pub totals: Totals,
    /// Whether there is a seal, which the next commit must remove.
    is_sealed: bool,
    /// Whether sled has changes that it has not written.
    is_dirty: bool,
}

/// The ledger, and its latest commit. Damage to one copy is logged.
pub(super) fn read_ledger(directory: &Directory) -> Result<(Reading, Head)> {
    let reading = Reading::of(directory)?;
    let sealed = Seal::read(directory).map_or(0, |seal| seal.commit);
    let head = reading.head().filter(|head| head.number >= sealed).ok_or_else(|| refusal(directory))?;
    // A crash can leave the latest commit in only one.
    for path in reading.damaged_copies(sealed.max(head.number - 1)) {
        tracing::warn!("{} is damaged, and its twin has all that it lacks", path.display());
    }
    Ok((reading, head))
}

pub(super) fn describe_damage(path: &Path) -> String {
    format!("{} lacks some of what was committed", path.display())
}

impl CatalogWriter {
    /// Consults the ledger, and then sled only if it can be trusted. Whatever is damaged is mended.
    pub fn open(directory: &Directory) -> Result<(Self, CatalogMap)> {
        let seal = Seal::read(directory);
        let (read, is_intact) = std::thread::scope(|scope| {
            let is_intact = scope.spawn(|| seal.is_some_and(|seal| seal.holds(directory)));
            (read_ledger(directory), is_intact.join().unwrap_or(false))
        });
        let (reading, head) = read?;
        let ledger = Some(Ledger::open(directory, &reading, head)?);
        let mut writer =
            Self { directory: directory.clone(), ledger, totals: Totals::default(), is_sealed: false, is_dirty: false };
        let seal = seal.filter(|seal| seal.commit == head.number);
        let map = match seal.and_then(|_| writer.open_sealed(head, is_intact)) {
            Some(map) => map,
            None => {
                let entries = reading.replay();
                Objects(directory.clone()).sweep(&entries)?;
                writer.build(entries)
            }
        };
        let map = RwLock::new(map);
        if reading.has_purge()
            && let Err(error) = writer.rewrite(&map)
        {
            tracing::warn!(%error, "a deleted value is still on disk");
        }
        Ok((writer, map.into_inner()))
    }

    /// Makes `changes` durable and then visible, after which the entries have these `totals`.
    pub fn commit(
        &mut self,
        map: &RwLock<CatalogMap>,
        changes: Vec<KeyChange>,
        totals: Totals,
        purges: bool,
    ) -> Result<()> {
        let has_room = disk::require_free(self.directory.path(), LEAST_FREE).is_ok();
        let is_in_memory = matches!(*map.read(), CatalogMap::Memory(_));
        if has_room == is_in_memory {
            let entries = self.entries(map)?;
            *map.write() = if has_room { self.build(entries) } else { CatalogMap::Memory(entries) };
        }
        if std::mem::take(&mut self.is_sealed) {
            disk::remove(&self.directory.catalog_seal())?;
        }
        let ledger = self.ledger()?;
        // The reserve is used only when the disk has no room at all.
        ledger.keep_reserve(&changes).or_else(|error| if has_room { Err(error) } else { Ok(()) })?;
        ledger.append(changes.clone(), totals.sum, purges)?;
        let has_outgrown = has_room && ledger.has_outgrown(totals);
        self.totals = totals;
        self.is_dirty = true;
        let applied = map.write().apply(&changes);
        if let Err(error) = applied {
            tracing::error!(%error, "building the catalog again from the ledger");
            self.recover(map)?;
        }
        if has_outgrown && let Err(error) = self.entries(map).and_then(|entries| self.compact(&entries)) {
            tracing::warn!(%error, "the ledger stays longer than it need be");
        }
        Ok(())
    }

    /// Writes sled's files and the ledger again, so that the disk holds the present entries and nothing else.
    pub fn rewrite(&mut self, map: &RwLock<CatalogMap>) -> Result<()> {
        let entries = self.entries(map)?;
        Objects(self.directory.clone()).sweep(&entries)?;
        // The ledger goes last, since its purge is what makes the next process try again.
        *map.write() = self.build(entries.clone());
        self.compact(&entries)
    }

    /// Replaces a map that has failed.
    pub fn recover(&mut self, map: &RwLock<CatalogMap>) -> Result<()> {
        let entries = read_ledger(&self.directory)?.0.replay();
        *map.write() = self.build(entries);
        Ok(())
    }

    /// What is damaged in the ledger and the map.
    pub fn check(&mut self, map: &CatalogMap) -> Result<Vec<String>> {
        let head = self.ledger()?.head();
        let reading = Reading::of(&self.directory)?;
        let mut paths: Vec<_> = match reading.head() == Some(head) {
            true => reading.damaged_copies(head.number).cloned().collect(),
            false => self.directory.ledgers().into(),
        };
        paths.extend((map.totals().ok() != Some(self.totals)).then(|| self.directory.catalog()));
        let remains = reading.has_purge().then(|| "the ledger still holds what a deleted version learned".to_owned());
        Ok(paths.iter().map(|path| describe_damage(path)).chain(remains).collect())
    }

    pub fn flush(&mut self, map: &CatalogMap) {
        if std::mem::take(&mut self.is_dirty) && disk::require_free(self.directory.path(), LEAST_FREE).is_ok() {
            map.flush();
        }
    }

    /// Vouches for sled's files, which spares the next process from building them.
    pub fn seal(&mut self, map: &CatalogMap) {
        let Some(ledger) = &self.ledger else { return };
        let flushed = disk::require_free(self.directory.path(), LEAST_FREE).ok().and_then(|()| map.flush());
        // Even a look-up can leave sled with something to write. If nothing has, a seal still holds.
        if flushed.is_some_and(|bytes| bytes > 0 || !self.is_sealed) {
            self.is_sealed |= Seal::write(&self.directory, ledger.head()).is_ok();
        }
    }

    /// Opens the files that were sealed at `head`, if they are still intact.
    fn open_sealed(&mut self, head: Head, is_intact: bool) -> Option<CatalogMap> {
        disk::require_free(self.directory.path(), LEAST_FREE).ok()?;
        // sled writes to its files as it opens them.
        disk::remove(&self.directory.catalog_seal()).ok()?;
        let opened = is_intact.then(|| CatalogMap::open(&self.directory).ok()).flatten();
        let Some((map, totals)) = opened.filter(|(_, totals)| totals.sum == head.sum) else {
            tracing::warn!("{} is damaged, and is built again from the ledger", self.directory.catalog().display());
            return None;
        };
        self.totals = totals;
        Some(map)
    }

    /// A map of `entries`: in sled, or else in memory until a later commit can build it.
    fn build(&mut self, entries: Entries) -> CatalogMap {
        self.totals = Totals::of(&entries);
        self.is_sealed = false;
        CatalogMap::build(&self.directory, &entries).unwrap_or(CatalogMap::Memory(entries))
    }

    /// Every entry, from the map if that can be proved whole.
    fn entries(&self, map: &RwLock<CatalogMap>) -> Result<Entries> {
        match map.read().entries() {
            Ok(entries) if Totals::of(&entries) == self.totals => Ok(entries),
            _ => Ok(read_ledger(&self.directory)?.0.replay()),
        }
    }

    fn compact(&mut self, entries: &Entries) -> Result<()> {
        let last = self.ledger()?.head().number;
        self.ledger = None;
        self.ledger = Some(Ledger::create(&self.directory, entries, last)?);
        Ok(())
    }

    fn ledger(&mut self) -> Result<&mut Ledger> {
        match &mut self.ledger {
            Some(ledger) => Ok(ledger),
            none => {
                let (reading, head) = read_ledger(&self.directory)?;
                Ok(none.insert(Ledger::open(&self.directory, &reading, head)?))
            }
        }
    }
}
