//! What a hub and its followers tell each other of versions and aliases.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitstore_core::digest::Digest;
use fitstore_core::error::{Context, Reason, Result, unless_damaged};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::keys;
use crate::versions::{AliasMove, Pipeline, VersionRecord, Versions, check_name};

/// One thing to mirror. Versions are sent first, then moves, then tombstones, so that an alias
/// always points to something.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// A live version, whose fit is fetched if the follower lacks it.
    Version(VersionRecord),
    /// The pipeline and number of a version whose record cannot be read.
    Unreadable(String, u64),
    /// An alias's history from this place on.
    Moves(usize, Vec<AliasMove>),
    /// A deleted version, and its spec.
    Tombstone(VersionRecord, Value),
}

impl Update {
    /// What it is about, for a message.
    pub(super) fn subject(&self) -> String {
        match self {
            Self::Version(record) => record.to_string(),
            Self::Unreadable(pipeline, number) => format!("{pipeline}@{number}"),
            Self::Tombstone(record, _) => format!("the deletion of {record}"),
            Self::Moves(_, moves) => {
                moves.first().map(|first| format!("moves of {}@{}", first.pipeline, first.alias)).unwrap_or_default()
            }
        }
    }

    /// The form that it is sent in.
    pub fn to_bytes(&self) -> Vec<u8> {
        keys::to_json(self)
    }

    /// Reads that form. A version whose record a later release wrote is taken as unreadable, so
    /// that it holds up nothing else.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let unreadable = |error| {
            let update: Value = serde_json::from_slice(bytes)?;
            let record = update.get("version").unwrap_or(&update["tombstone"][0]);
            let name = record["pipeline"].as_str().zip(record["number"].as_u64());
            name.map(|(pipeline, number)| Self::Unreadable(pipeline.to_owned(), number)).ok_or(error)
        };
        serde_json::from_slice(bytes).or_else(unreadable).context(Reason::NewerFormat, "cannot read the hub's update")
    }
}

/// All that has changed on a hub since it last said.
#[derive(Debug, Default)]
pub struct Round {
    /// The changes.
    pub updates: Vec<Update>,
    /// If there are any, the hub's eras. See [`Store::eras`](crate::store::Store::eras).
    pub eras: Vec<Uuid>,
}

/// What one follower has been told.
#[derive(Debug)]
pub struct Watch {
    /// Empty for all.
    wanted: Vec<String>,
    sent: BTreeMap<String, Arc<Pipeline>>,
}

impl Watch {
    /// Starts with nothing told of the pipelines `wanted`, or of all if none is named.
    pub fn new(wanted: Vec<String>) -> Self {
        Self { wanted, sent: BTreeMap::new() }
    }

    /// What has changed since the last call. If nothing has, this reads no disk.
    pub fn round(&mut self, versions: &Versions) -> Result<Round> {
        let mut updates = Vec::new();
        let pipelines = versions.pipelines();
        for (name, now) in pipelines.iter().filter(|(name, _)| self.wanted.is_empty() || self.wanted.contains(name)) {
            if self.sent.get(name).is_some_and(|before| Arc::ptr_eq(before, now)) {
                continue;
            }
            let before = self.sent.insert(name.clone(), now.clone()).unwrap_or_default();
            let changed = now.versions().iter().filter(|&(number, version)| {
                before.versions().get(number).is_none_or(|old| !Arc::ptr_eq(old, version))
            });
            let (live, deleted): (Vec<_>, Vec<_>) =
                changed.map(|(_, version)| version.record.clone()).partition(|record| record.deleted.is_none());
            updates.extend(live.into_iter().map(Update::Version));
            let unreadable = now.unreadable.keys().filter(|&number| !before.unreadable.contains_key(number));
            updates.extend(unreadable.map(|&number| Update::Unreadable(name.clone(), number)));
            for (alias, moves) in now.histories() {
                // Moves that a follower has handed back can come before some that were sent.
                let sent = before.histories().get(alias).into_iter().flatten();
                let place = sent.zip(moves).take_while(|(sent, present)| sent == present).count();
                updates.extend(
                    (place < moves.len()).then(|| Update::Moves(place, moves.skip(place).into_iter().collect())),
                );
            }
            for record in deleted {
                let spec = unless_damaged(versions.tombstone_spec(&record))?;
                updates.push(Update::Tombstone(record, spec.unwrap_or_default()));
            }
        }
        let eras = if updates.is_empty() { Vec::new() } else { versions.store.eras()? };
        Ok(Round { updates, eras })
    }
}

/// Whether `whole` has every move of `part`, in the same order.
pub(super) fn includes(whole: &[AliasMove], part: &[AliasMove]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|change| rest.any(|other| other == change))
}

/// The record that `versions` already has under the number of another store's, which must be the same fit.
pub(super) fn known(versions: &Versions, record: &VersionRecord) -> Result<Option<VersionRecord>> {
    check_name("pipeline", &record.pipeline)?;
    let pipeline = versions.pipeline(&record.pipeline).unwrap_or_default();
    match pipeline.versions().get(&record.number).map(|known| &known.record) {
        Some(known) if known.digest != record.digest => {
            let is_hub = versions.store.journal.run().is_none();
            let [hub, follower] = if is_hub { [known, record] } else { [record, known] }.map(|record| record.digest);
            Err(Reason::Diverged
                .because(format_args!("the hub's {record} has the digest {hub}, and the follower's has {follower}"))
                .remedy("Check that `--follow` names the right hub"))
        }
        known => Ok(known.cloned()),
    }
}

/// Fails unless the bytes that another store has sent are the fit of `record`.
pub(super) fn require_fit_of(record: &VersionRecord, fit: &[u8]) -> Result<()> {
    match Digest::of(fit) {
        digest if digest == record.digest => Ok(()),
        digest => Err(Reason::Damaged.because(format_args!("the fit sent for {record} has the digest {digest}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_whose_record_is_of_a_later_release_is_only_unreadable() {
        let update = Update::from_bytes(br#"{"version": {"pipeline": "p", "number": 7, "parent": "another kind"}}"#);
        assert!(matches!(update, Ok(Update::Unreadable(pipeline, 7)) if pipeline == "p"));
        assert_eq!(Update::from_bytes(br#"{"unheard_of": 1}"#).unwrap_err().reason(), Reason::NewerFormat);
    }
}
