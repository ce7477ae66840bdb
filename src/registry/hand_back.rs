//! A restored hub gets back the versions, alias moves and deletions that its followers still have.
//!
//! A follower may otherwise change nothing on its hub. So a hub takes only what is from before its
//! restore, only for a while after it, and never in place of what it has.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::Registry;
use super::aliases::AliasMove;
use super::mirror::Mirror;
use super::numbering::Restored;
use super::reference::{Reference, Selector, check_alias_name, check_name};
use super::shipment::Cargo;
use super::shipper::Courier;
use super::update::{Update, Watch, includes};
use super::version::VersionRecord;
use super::versions::Candidate;
use crate::error::{Error, Reason, Result, unless_damaged};

/// How long after its restore a hub takes things back.
const OPEN_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Mirror {
    /// Hands back whatever this store has and the hub's whole `offer` lacks. False if there was nothing.
    pub fn hand_back(&self, offer: &[Update], courier: impl Courier) -> Result<bool> {
        let surplus = self.surplus(offer)?;
        let Some(first) = surplus.first() else { return Ok(false) };
        let ship = |update: &Update, fit: Option<Vec<u8>>| {
            let cargo = Cargo::HandBack { update: update.to_bytes().into(), fit: fit.map(Into::into) };
            self.ship(cargo, &courier).map_err(|error| match error.reason() {
                Reason::Diverged => Reason::Diverged.because(format_args!("the hub lacks {}: {error}", subject(first))),
                _ => error,
            })
        };
        // A hub that will refuse does so before any fit is sent.
        ship(&Update::Moves(0, Vec::new()), None)?;
        for update in &surplus {
            let fit = match update {
                Update::Version(record) => {
                    let reference = Reference { pipeline: &record.pipeline, selector: Selector::Number(record.number) };
                    unless_damaged(self.registry.fit_bytes(&*self.registry.resolve(reference)?))?
                }
                _ => None,
            };
            ship(update, fit)?;
        }
        Ok(true)
    }

    fn surplus(&self, offer: &[Update]) -> Result<Vec<Update>> {
        let mut versions = HashMap::new();
        let mut histories = HashMap::new();
        for update in offer {
            match update {
                Update::Version(record) | Update::Tombstone(record, _) => {
                    self.registry.known(record)?;
                    versions.insert((record.pipeline.as_str(), record.number), Some(record));
                }
                Update::Unreadable(pipeline, number) => drop(versions.insert((pipeline.as_str(), *number), None)),
                Update::Moves(_, moves) => {
                    histories.extend(moves.last().map(|last| ((&last.pipeline, &last.alias), moves)))
                }
            }
        }
        // A hub keeps a version that an alias points to, and this store then takes it again.
        let could_go = |record: &VersionRecord| {
            let mut targets = histories.values().filter_map(|moves| moves.last());
            record.deleted.is_none()
                && !targets.any(|last| last.pipeline == record.pipeline && last.version == Some(record.number))
        };
        let is_surplus = |update: &Update| match update {
            Update::Version(record) => !versions.contains_key(&(record.pipeline.as_str(), record.number)),
            Update::Tombstone(record, _) => versions
                .get(&(record.pipeline.as_str(), record.number))
                .is_none_or(|theirs| theirs.is_some_and(could_go)),
            Update::Moves(_, ours) => ours.last().is_some_and(|last| {
                histories.get(&(&last.pipeline, &last.alias)).is_none_or(|theirs| !includes(theirs, ours))
            }),
            Update::Unreadable(..) => false,
        };
        Ok(Watch::new(Vec::new()).updates(&self.registry)?.into_iter().filter(is_surplus).collect())
    }
}

impl Registry {
    pub(super) fn take_back(&self, update: Update, fit: Option<Vec<u8>>, caller: &str) -> Result<()> {
        let candidate = match (&update, fit) {
            (Update::Version(record), Some(fit)) => Some(Candidate::from_bytes(fit, record.digest)?),
            _ => None,
        };
        let _writing = self.begin_change()?;
        let restored = self.restored()?.filter(|restored| Timestamp::now().duration_since(restored.time) < OPEN_FOR);
        let restored = restored.ok_or_else(|| refusal("it has not been restored lately"))?;
        let subject = subject(&update);
        let known = |record: &VersionRecord| {
            if !(1..restored.first_number).contains(&record.number) {
                return Err(refusal(&format!("{record} is from after its restore")));
            }
            record.lineage.check().and_then(|()| self.known(record))
        };
        match update {
            Update::Version(record) if known(&record)?.is_none() => drop(self.insert(record, candidate)?),
            Update::Tombstone(record, spec) if known(&record)?.is_none_or(|known| known.deleted.is_none()) => {
                if self
                    .pipeline(&record.pipeline)
                    .is_ok_and(|pipeline| pipeline.aliases_of(record.number).next().is_some())
                {
                    return Ok(());
                }
                self.bury(record, &spec)?;
            }
            Update::Moves(_, moves) if !moves.is_empty() => self.merge_history(moves, restored)?,
            _ => return Ok(()),
        }
        tracing::warn!(from = caller, "took back {subject}, which the restore had lost");
        Ok(())
    }

    /// Fits the moves that it lacks of a follower's `history` in among its own, by time.
    fn merge_history(&self, history: Vec<AliasMove>, restored: Restored) -> Result<()> {
        let AliasMove { pipeline, alias, .. } = &history[0];
        check_name("pipeline", pipeline).and_then(|()| check_alias_name(alias))?;
        let mut merged = self.alias_history(pipeline, alias).unwrap_or_default();
        let mut place = 0;
        for change in &history {
            if let Some(found) = merged[place..].iter().position(|ours| ours == change) {
                place += found + 1;
                continue;
            }
            if (&change.pipeline, &change.alias) != (pipeline, alias) || change.time >= restored.time {
                return Err(refusal(&format!("a move of {pipeline}@{alias} is from after its restore")));
            }
            place +=
                merged[place..].iter().take_while(|ours| ours.time < change.time && !history.contains(ours)).count();
            merged.insert(place, change.clone());
            place += 1;
        }
        self.replace_history(&merged)
    }
}

fn subject(update: &Update) -> String {
    match update {
        Update::Version(record) => record.to_string(),
        Update::Unreadable(pipeline, number) => format!("{pipeline}@{number}"),
        Update::Tombstone(record, _) => format!("the deletion of {record}"),
        Update::Moves(_, moves) => {
            moves.first().map(|first| format!("moves of {}@{}", first.pipeline, first.alias)).unwrap_or_default()
        }
    }
}

fn refusal(why: &str) -> Error {
    Reason::Diverged.because(format_args!("the hub takes nothing back, since {why}")).remedy(
        "Check that `--follow` names the right hub. If that has lost data, run `fitstore repair --restored` on it",
    )
}
