//! The one writer. Every change to a version or an alias is a method of its guard, so none can be
//! made without the lock. Each goes to the disk first, and then into the snapshot.

use std::ops::Deref;
use std::sync::Arc;

use fitstore_core::artifact::Artifact;
use fitstore_core::error::{Reason, Result};
use parking_lot::MutexGuard;
use serde_json::Value;

use super::alias::AliasMove;
use super::numbering::{Notice, Restored};
use super::reading::Versions;
use super::snapshot::Snapshot;
use super::version::{Version, VersionRecord};
use crate::keys;
use crate::store::Edit;

/// The right to change a store's versions. What is read through it stays true until it is dropped.
pub(crate) struct Writing<'a> {
    versions: &'a Versions,
    _lock: MutexGuard<'a, ()>,
}

impl Deref for Writing<'_> {
    type Target = Versions;

    fn deref(&self) -> &Versions {
        self.versions
    }
}

impl Versions {
    /// Fails if this store can only be read, or mirrors a hub.
    pub fn require_writable(&self) -> Result<()> {
        self.store.lock.require_writable()?;
        if self.store.journal.run().is_none() {
            return Ok(());
        }
        Err(Reason::ReadOnly.because("this store mirrors a hub, and is read-only").remedy("Make the change on the hub"))
    }

    /// For a change of fitstore's own, such as a follower's. Never wait for a job's memory while holding this.
    pub(crate) fn writing(&self) -> Writing<'_> {
        Writing { versions: self, _lock: self.writer.lock() }
    }

    /// For a change that a user asked for.
    pub(crate) fn begin_change(&self) -> Result<Writing<'_>> {
        self.require_writable()?;
        let writing = self.writing();
        if self.store.is_copy()? {
            writing.note_restore(Notice::Found)?;
        }
        Ok(writing)
    }

    /// For storing something about a version, which therefore cannot be deleted meanwhile. Fails if it already has been.
    pub(crate) fn begin_change_to(&self, record: &VersionRecord) -> Result<Writing<'_>> {
        let writing = self.begin_change()?;
        writing.require_live(record).map(|()| writing)
    }
}

impl Writing<'_> {
    /// Skips every number that the store may have forgotten.
    pub fn note_restore(&self, notice: Notice) -> Result<Restored> {
        let numbers = self.pipelines().into_iter().map(|(_, pipeline)| pipeline.highest_number());
        Restored::note(&self.store, numbers.max().unwrap_or(0), notice)
    }

    /// Stores a version, or mends it.
    pub fn insert(&self, record: VersionRecord, artifact: Artifact) -> Result<Arc<Version>> {
        let version = self.put(record, Some(artifact.bytes()))?;
        self.keep(&version, artifact.plan().clone());
        Ok(version)
    }

    /// Stores another store's version, whose `fit` is absent if it is damaged there. One that this
    /// release cannot load is kept all the same, and refuses its own requests until an upgrade.
    pub fn insert_copy(&self, record: VersionRecord, fit: Option<&[u8]>) -> Result<()> {
        let version = self.put(record, fit)?;
        if let Err(error) = self.plan(&version) {
            tracing::error!(%error, "this version is refused, and the others go on");
        }
        Ok(())
    }

    /// Keeps the number of a version whose record in another store cannot be read.
    pub fn insert_unreadable(&self, pipeline: &str, number: u64) -> Result<()> {
        self.catalog().commit(&[Edit::Put(keys::version(pipeline, number), &[])])?;
        let error = Reason::Damaged.because(format_args!(
            "cannot load {pipeline}@{number}: its record is damaged on the hub, or of a later release"
        ));
        self.update(|snapshot| drop(snapshot.pipeline_mut(pipeline).unreadable.insert(number, error)));
        Ok(())
    }

    /// Puts a tombstone in a version's place. What the version learned is then in no file of the store.
    pub fn bury(&self, record: VersionRecord, spec: &Value) -> Result<Arc<Version>> {
        let tombstone = Version::new(record);
        let VersionRecord { pipeline, number, .. } = &tombstone.record;
        let origin = tombstone.record.origin();
        let mut prefixes = vec![keys::fit(pipeline, *number), keys::traffic(pipeline, *number)];
        let is_relative = |other: &&Arc<Version>| other.record.number != *number && other.record.origin() == origin;
        if self.pipeline(pipeline).unwrap_or_default().live().find(is_relative).is_none() {
            prefixes.extend([keys::split(pipeline, origin, ""), keys::distribution(pipeline, origin, "")]);
        }
        let spec = keys::to_json(&spec);
        let record = keys::to_json(&tombstone.record);
        let mut edits = vec![
            Edit::Put(keys::tombstone(pipeline, *number), &spec),
            Edit::Put(keys::version(pipeline, *number), &record),
        ];
        for prefix in prefixes {
            edits.extend(self.catalog().keys(&prefix)?.into_iter().map(Edit::Remove));
        }
        // A new follower gets tombstones of versions that it never had.
        let has_remains = edits.iter().any(|edit| matches!(edit, Edit::Remove(_)));
        if has_remains { self.catalog().purge(&edits) } else { self.catalog().commit_urgently(&edits) }?;
        self.update(|snapshot| snapshot.pipeline_mut(pipeline).put(tombstone.clone()));
        tracing::info!(version = %tombstone.record, "deleted");
        if has_remains && let Err(error) = self.catalog().rewrite() {
            return Err(Reason::Io
                .because(format_args!("{} is deleted, but what it learned is still on disk: {error}", tombstone.record))
                .remedy("Once that is put right, run `fitstore repair`"));
        }
        Ok(tombstone)
    }

    /// Gives an alias a `history` that has every move of its present one.
    pub fn replace_history(&self, history: &[AliasMove]) -> Result<()> {
        let Some(AliasMove { pipeline, alias, .. }) = history.last() else { return Ok(()) };
        let known = self.pipeline(pipeline).unwrap_or_default();
        let present = known.histories().get(alias).into_iter().flatten();
        let place = present.zip(history).take_while(|(present, new)| present == new).count();
        self.write_moves(place, &history[place..])
    }

    /// Makes `moves` the end of one alias's history, from `place` on. A full disk does not stop it.
    pub(super) fn write_moves(&self, place: usize, moves: &[AliasMove]) -> Result<()> {
        let Some(AliasMove { pipeline, alias, version, .. }) = moves.last() else { return Ok(()) };
        let records: Vec<Vec<u8>> = moves.iter().map(keys::to_json).collect();
        let edits =
            records.iter().zip(place..).map(|(record, at)| Edit::Put(keys::alias_move(pipeline, alias, at), record));
        self.catalog().commit_urgently(&edits.collect::<Vec<_>>())?;
        self.update(|snapshot| {
            let pipeline = snapshot.pipeline_mut(pipeline);
            pipeline.truncate_history(alias, place);
            moves.iter().for_each(|change| pipeline.push(change.clone()));
        });
        tracing::info!(pipeline, alias, version, "alias moved");
        Ok(())
    }

    /// Publishes a changed snapshot.
    pub(super) fn update(&self, change: impl FnOnce(&mut Snapshot)) {
        let mut snapshot = Snapshot::clone(&self.snapshot.load());
        change(&mut snapshot);
        self.snapshot.store(Arc::new(snapshot));
    }

    fn put(&self, record: VersionRecord, fit: Option<&[u8]>) -> Result<Arc<Version>> {
        let json = keys::to_json(&record);
        let version = Version::new(record);
        let VersionRecord { pipeline, number, digest, .. } = &version.record;
        let mut edits = vec![Edit::Put(keys::version(pipeline, *number), &json)];
        edits.extend(fit.map(|fit| Edit::Put(keys::fit(pipeline, *number), fit)));
        self.catalog().commit(&edits)?;
        self.update(|snapshot| {
            snapshot.pipeline_mut(pipeline).put(version.clone());
            snapshot.drafts.retain(|draft| !draft.is_same_fit(&version));
        });
        tracing::info!(version = %version.record, %digest, "stored");
        Ok(version)
    }
}
