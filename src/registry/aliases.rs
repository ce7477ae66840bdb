//! Movable names for versions, with their whole history.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reference::{Reference, Selector, check_alias_name};
use super::{Registry, keys};
use crate::error::{Reason, Result, some_of};
use crate::pipeline::FeatureChange;
use crate::store::Edit;

/// One entry in an alias's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AliasMove {
    /// The pipeline's name.
    pub pipeline: String,
    /// The alias's name.
    pub alias: String,
    /// When it took effect.
    pub time: Timestamp,
    /// What was asked for.
    pub action: AliasAction,
    /// What the alias meant from then on; nothing, if it was removed.
    pub version: Option<u64>,
    /// What it meant before.
    pub previous: Option<u64>,
    /// Who moved it.
    pub caller: String,
}

/// How an alias came to move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AliasAction {
    /// It was pointed at a version.
    Set,
    /// The latest move that still stood was undone.
    Rollback,
    /// It was made to mean nothing.
    Remove,
}

/// Whether an alias may move to a version with another feature list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FeatureCheck {
    /// It may not, since the models behind it would break.
    Enforce,
    /// It may.
    Skip,
}

impl Registry {
    /// Points an alias at a version. If it is there already, returns the move that put it there.
    pub fn set_alias(&self, alias: &str, to: Reference<'_>, check: FeatureCheck, caller: &str) -> Result<AliasMove> {
        check_alias_name(alias)?;
        let _writing = self.begin_change()?;
        let version = self.resolve(to)?;
        version.require_published()?;
        self.move_alias(to.pipeline, alias, (AliasAction::Set, Some(version.record.number)), check, caller)
    }

    /// Undoes the latest move that still stands. Repeating it goes further back.
    pub fn rollback_alias(&self, pipeline: &str, alias: &str, check: FeatureCheck, caller: &str) -> Result<AliasMove> {
        let _writing = self.begin_change()?;
        let mut standing = Vec::new();
        for change in self.alias_history(pipeline, alias)? {
            match change.action {
                AliasAction::Rollback => drop(standing.pop()),
                AliasAction::Set | AliasAction::Remove => standing.push(change.version),
            }
        }
        let [.., earlier, _] = standing[..] else {
            return Err(
                Reason::NotFound.because(format_args!("{pipeline}@{alias} has no earlier version to go back to"))
            );
        };
        self.move_alias(pipeline, alias, (AliasAction::Rollback, earlier), check, caller).map_err(|error| {
            match error.reason() {
                Reason::VersionDeleted => {
                    error.remedy("Choose another from `fitstore alias history`, and use `fitstore alias set`")
                }
                _ => error,
            }
        })
    }

    /// Makes an alias mean nothing. Its history stays.
    pub fn remove_alias(&self, pipeline: &str, alias: &str, caller: &str) -> Result<AliasMove> {
        let _writing = self.begin_change()?;
        self.alias_history(pipeline, alias)?;
        self.move_alias(pipeline, alias, (AliasAction::Remove, None), FeatureCheck::Skip, caller)
    }

    /// An alias's moves, oldest first.
    pub fn alias_history(&self, pipeline: &str, alias: &str) -> Result<Vec<AliasMove>> {
        let known = self.pipeline(pipeline)?;
        known.histories().get(alias).map(|moves| moves.iter().cloned().collect()).ok_or_else(|| {
            Reason::NotFound.because(format_args!(
                "{pipeline} has never had an alias {alias:?}; it has had {}",
                some_of(known.histories().keys())
            ))
        })
    }

    /// The move that was in force at `time`.
    pub fn alias_at(&self, pipeline: &str, alias: &str, time: Timestamp) -> Result<AliasMove> {
        let history = self.alias_history(pipeline, alias)?;
        history.iter().rfind(|change| change.time <= time).cloned().ok_or_else(|| {
            Reason::NotFound.because(format_args!(
                "{pipeline}@{alias} meant nothing at {time}; it was first set at {}",
                history[0].time
            ))
        })
    }

    fn move_alias(
        &self,
        pipeline: &str,
        alias: &str,
        to: (AliasAction, Option<u64>),
        check: FeatureCheck,
        caller: &str,
    ) -> Result<AliasMove> {
        let ((action, version), known) = (to, self.pipeline(pipeline)?);
        let (history, previous) = (known.histories().get(alias).cloned().unwrap_or_default(), known.target_of(alias));
        if let Some(last) = history.last().filter(|_| version == previous) {
            return Ok(last.clone());
        }
        // Loading the plan first means that no request waits for it once the alias has moved.
        let plan = |number| self.plan(&self.resolve(Reference { pipeline, selector: Selector::Number(number) })?);
        if let (Some(after), Some(before), FeatureCheck::Enforce) = (version.map(plan).transpose()?, previous, check) {
            let remedy = "To move the alias without comparing their features, use `--force`";
            let change =
                FeatureChange::between(plan(before).map_err(|error| error.remedy(remedy))?.names(), after.names());
            if !change.is_empty() {
                return Err(Reason::FeaturesDiffer
                    .because(format_args!(
                        "{pipeline}@{alias} is version {before}, and the new version has other features: {change}"
                    ))
                    .remedy("A model trained on one cannot read the other. To move the alias anyway, use `--force`"));
            }
        }
        let (pipeline, alias, caller) = (pipeline.to_owned(), alias.to_owned(), caller.to_owned());
        let change = AliasMove { pipeline, alias, time: Timestamp::now(), action, version, previous, caller };
        self.write_moves(history.len(), std::slice::from_ref(&change)).map(|()| change)
    }

    /// Gives an alias a `history` that has every move of its present one. The caller holds the writer's lock.
    pub(super) fn replace_history(&self, history: &[AliasMove]) -> Result<()> {
        let Some(AliasMove { pipeline, alias, .. }) = history.last() else { return Ok(()) };
        let known = self.pipeline(pipeline).unwrap_or_default();
        let present = known.histories().get(alias).into_iter().flatten();
        let place = present.zip(history).take_while(|(present, new)| present == new).count();
        self.write_moves(place, &history[place..])
    }

    /// Makes `moves` the end of one alias's history, from `place` on. A full disk does not stop it.
    /// The caller holds the writer's lock.
    fn write_moves(&self, place: usize, moves: &[AliasMove]) -> Result<()> {
        let Some(AliasMove { pipeline, alias, version, .. }) = moves.last() else { return Ok(()) };
        let records: Vec<Vec<u8>> = moves.iter().map(keys::to_json).collect();
        let edits =
            records.iter().zip(place..).map(|(record, at)| Edit::Put(keys::alias_move(pipeline, alias, at), record));
        self.catalog.commit_urgently(&edits.collect::<Vec<_>>())?;
        self.update(|snapshot| {
            let pipeline = snapshot.pipeline_mut(pipeline);
            pipeline.truncate_history(alias, place);
            moves.iter().for_each(|change| pipeline.push(change.clone()));
        });
        tracing::info!(pipeline, alias, version, "alias moved");
        Ok(())
    }

    /// Numbers each alias's moves again if some are lost, or a new move could take an old one's place.
    pub(super) fn close_up_histories(&self) -> Result<()> {
        for (name, pipeline) in &self.pipelines() {
            for (alias, moves) in pipeline.histories() {
                let stored = self.catalog.keys(&keys::alias_moves(name, alias))?;
                if stored.last() != Some(&keys::alias_move(name, alias, moves.len() - 1)) {
                    let records: Vec<Vec<u8>> = moves.iter().map(keys::to_json).collect();
                    let put = |(place, record)| Edit::Put(keys::alias_move(name, alias, place), record);
                    let puts = records.iter().map(Vec::as_slice).enumerate().map(put);
                    self.catalog.commit(&Vec::from_iter(stored.into_iter().map(Edit::Remove).chain(puts)))?;
                }
            }
        }
        Ok(())
    }
}
