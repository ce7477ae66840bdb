//! The one writer. Every change to a version or an alias is a method of its guard, so none can be
//! made without the lock. Each goes to the disk first, and then into the snapshot.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use fitstore_core::artifact::Artifact;
use fitstore_core::error::{Reason, Result, some_of};
use parking_lot::MutexGuard;
use serde_json::Value;

use super::alias::AliasMove;
use super::numbering::{Notice, Restored};
use super::parts::Contents;
use super::pipeline::Pipeline;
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

    /// Stores a version, or mends it. An alias's next move, if there is a `change`, is in the same commit.
    pub fn insert(
        &self,
        record: VersionRecord,
        artifact: &Artifact,
        change: Option<&AliasMove>,
    ) -> Result<Arc<Version>> {
        let version = Version::new(record);
        // No request that follows the alias is to wait for the plan.
        version.plan.store(Some(artifact.plan().clone()));
        self.put(&version, Some(&artifact.into()), change)?;
        self.keep(&version, artifact);
        Ok(version)
    }

    /// Stores another store's version, whose `contents` are absent if it is damaged there. One that this
    /// release cannot load is kept all the same, and refuses its own requests until an upgrade.
    pub fn insert_copy(&self, record: VersionRecord, contents: Option<&Contents>) -> Result<()> {
        let version = Version::new(record);
        self.put(&version, contents, None)?;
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

    /// Puts tombstones, each with its spec, in the places of some versions of one pipeline. What only they
    /// learned is then in no file of the store.
    pub fn bury(&self, dead: &[(VersionRecord, Value)]) -> Result<()> {
        let Some((VersionRecord { pipeline: name, .. }, _)) = dead.first() else { return Ok(()) };
        let mut after = Pipeline::clone(&self.pipeline(name).unwrap_or_default());
        for (record, _) in dead {
            let usage = after.versions().get(&record.number).map(|version| version.usage.clone());
            after.put(Version::with(record.clone(), None, usage.unwrap_or_default()));
        }
        let mut edits = self.remains(name, dead, &after)?;
        // A new follower gets tombstones of versions that it never had.
        let has_remains = !edits.is_empty();
        let values: Vec<_> = dead.iter().map(|(record, spec)| (keys::to_json(record), keys::to_json(spec))).collect();
        for ((VersionRecord { number, .. }, _), (record, spec)) in dead.iter().zip(&values) {
            edits.push(Edit::Put(keys::version(name, *number), record));
            edits.push(Edit::Put(keys::tombstone(name, *number), spec));
        }
        if has_remains { self.catalog().purge(&edits) } else { self.catalog().commit_urgently(&edits) }?;
        self.update(|snapshot| *snapshot.pipeline_mut(name) = after);
        dead.iter().for_each(|(record, _)| tracing::info!(version = %record, "deleted"));
        if has_remains && let Err(error) = self.catalog().rewrite() {
            let dead = some_of(dead.iter().map(|(record, _)| record.to_string()));
            return Err(Reason::Io
                .because(format_args!("{dead} is deleted, but what it learned is still on disk: {error}"))
                .remedy("Once that is put right, run `fitstore repair`"));
        }
        Ok(())
    }

    /// The removal of all that is stored for the `dead` and for none of those that live `after` them.
    fn remains(&self, name: &str, dead: &[(VersionRecord, Value)], after: &Pipeline) -> Result<Vec<Edit<'static>>> {
        let living = || after.live().rev().map(|version| &version.record);
        let origins: HashSet<_> = living().map(VersionRecord::origin).collect();
        let families: HashSet<_> = living().map(VersionRecord::family).collect();
        let mut prefixes = HashSet::new();
        for (record, _) in dead {
            let origin = record.origin();
            prefixes.insert(keys::fit(name, record.number));
            prefixes.extend((!families.contains(&record.family())).then(|| keys::traffic(name, record.family())));
            if !origins.contains(&origin) {
                prefixes.extend([keys::split(name, origin, ""), keys::distribution(name, origin, "")]);
            }
        }
        let mut edits = Vec::new();
        for prefix in prefixes {
            edits.extend(self.catalog().keys(&prefix)?.into_iter().map(Edit::Remove));
        }
        if dead.iter().any(|(record, _)| record.windows.is_some()) {
            let sharers = living().filter(|record| record.windows.is_some()).map(|record| record.number);
            edits.extend(self.parts(name).removals(sharers.chain(after.unreadable.keys().copied()))?);
        }
        Ok(edits)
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

    fn put(&self, version: &Arc<Version>, contents: Option<&Contents>, change: Option<&AliasMove>) -> Result<()> {
        let VersionRecord { pipeline, number, digest, .. } = &version.record;
        let record = keys::to_json(&version.record);
        let mut edits = vec![Edit::Put(keys::version(pipeline, *number), &record)];
        if let Some(contents) = contents {
            edits.push(Edit::Put(keys::fit(pipeline, *number), &contents.bytes));
            edits.extend(self.parts(pipeline).additions(contents)?);
        }
        let moved = change.map(|change| (&change.alias, keys::to_json(change)));
        if let Some((alias, record)) = &moved {
            let place = self.pipeline(pipeline)?.histories().get(*alias).map_or(0, |moves| moves.len());
            edits.push(Edit::Put(keys::alias_move(pipeline, alias, place), record));
        }
        self.catalog().commit(&edits)?;
        self.update(|snapshot| {
            let pipeline = snapshot.pipeline_mut(pipeline);
            pipeline.put(version.clone());
            change.into_iter().for_each(|change| pipeline.push(change.clone()));
            snapshot.drafts.retain(|draft| !draft.is_same_fit(version));
        });
        tracing::info!(version = %version.record, %digest, "stored");
        change.inspect(|change| tracing::info!(pipeline, alias = change.alias, version = number, "alias moved"));
        Ok(())
    }
}
