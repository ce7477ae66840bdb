//! Moves aliases, and answers from their whole history.

use fitstore_core::error::{Reason, Result, some_of};
use fitstore_core::monitor::{FeatureChange, Redefinition};
use fitstore_core::transform::Plan;
use jiff::Timestamp;

use super::alias::{AliasAction, AliasMove};
use super::reading::Versions;
use super::reference::{Reference, check_alias_name};
use super::writing::Writing;

/// Whether an alias may move to a version with another feature list, or whose features mean something else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FeatureCheck {
    /// It may not, since the models behind it would break.
    Enforce,
    /// It may.
    Skip,
}

/// Which alias is to move, and who asks.
struct Aim<'a> {
    pipeline: &'a str,
    alias: &'a str,
    caller: &'a str,
}

impl Versions {
    /// Points an alias at a version. If it is there already, returns the move that put it there.
    pub fn set_alias(&self, alias: &str, to: Reference<'_>, check: FeatureCheck, caller: &str) -> Result<AliasMove> {
        check_alias_name(alias)?;
        let writing = self.begin_change()?;
        let version = self.resolve(to)?;
        version.require_published()?;
        writing.move_alias(
            Aim { pipeline: to.pipeline, alias, caller },
            AliasAction::Set,
            Some(version.record.number),
            check,
        )
    }

    /// Undoes the latest move that still stands. Repeating it goes further back.
    pub fn rollback_alias(&self, pipeline: &str, alias: &str, check: FeatureCheck, caller: &str) -> Result<AliasMove> {
        let writing = self.begin_change()?;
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
        writing.move_alias(Aim { pipeline, alias, caller }, AliasAction::Rollback, earlier, check).map_err(|error| {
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
        let writing = self.begin_change()?;
        self.alias_history(pipeline, alias)?;
        writing.move_alias(Aim { pipeline, alias, caller }, AliasAction::Remove, None, FeatureCheck::Skip)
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
}

impl Writing<'_> {
    fn move_alias(
        &self,
        aim: Aim<'_>,
        action: AliasAction,
        version: Option<u64>,
        check: FeatureCheck,
    ) -> Result<AliasMove> {
        let Aim { pipeline, alias, caller } = aim;
        let known = self.pipeline(pipeline)?;
        let history = known.histories().get(alias).cloned().unwrap_or_default();
        let previous = known.target_of(alias);
        if let Some(last) = history.last().filter(|_| version == previous) {
            return Ok(last.clone());
        }
        // Loading the plan first means that no request waits for it once the alias has moved.
        let plan = |number| self.plan(&self.resolve(Reference::pinned(pipeline, number))?);
        if let (Some(after), Some(before), FeatureCheck::Enforce) = (version.map(plan).transpose()?, previous, check) {
            let remedy = "To move the alias without comparing their features, use `--force`";
            if let Some(difference) = difference(&*plan(before).map_err(|error| error.remedy(remedy))?, &after) {
                return Err(Reason::FeaturesDiffer
                    .because(format_args!("{pipeline}@{alias} is version {before}, and {difference}"))
                    .remedy("A model trained on one cannot read the other. To move the alias anyway, use `--force`"));
            }
        }
        let change = AliasMove {
            pipeline: pipeline.to_owned(),
            alias: alias.to_owned(),
            time: Timestamp::now(),
            action,
            version,
            previous,
            caller: caller.to_owned(),
        };
        self.write_moves(history.len(), std::slice::from_ref(&change)).map(|()| change)
    }
}

/// Why a model that reads the features of `before` cannot read those of `after`.
fn difference(before: &Plan, after: &Plan) -> Option<String> {
    let change = FeatureChange::between(before.names(), after.names());
    if !change.is_empty() {
        return Some(format!("the new version has other features: {change}"));
    }
    Redefinition::between(before.fit(), after.fit()).map(|redefinition| format!("in the new version {redefinition}"))
}
