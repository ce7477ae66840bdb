//! What a hub and its followers tell each other of versions and aliases.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::aliases::AliasMove;
use super::pipeline::Pipeline;
use super::version::VersionRecord;
use super::{Registry, keys};
use crate::error::{Context, Reason, Result, unless_damaged};

/// One thing to mirror. Versions are sent first, then moves, then tombstones, so that an alias
/// always points to something.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// A live version, whose fit is fetched if the follower lacks it.
    Version(VersionRecord),
    /// The pipeline and number of a version whose record is damaged on the hub.
    Unreadable(String, u64),
    /// An alias's history from this place on.
    Moves(usize, Vec<AliasMove>),
    /// A deleted version, and its spec.
    Tombstone(VersionRecord, Value),
}

impl Update {
    /// The form that it is sent in.
    pub fn to_bytes(&self) -> Vec<u8> {
        keys::to_json(self)
    }

    /// Reads that form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).context(Reason::NewerFormat, "cannot read the hub's update")
    }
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
    pub fn updates(&mut self, registry: &Registry) -> Result<Vec<Update>> {
        let mut updates = Vec::new();
        let pipelines = registry.pipelines();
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
                let spec = unless_damaged(registry.tombstone_spec(&record))?;
                updates.push(Update::Tombstone(record, spec.unwrap_or_default()));
            }
        }
        Ok(updates)
    }
}

/// Whether `whole` has every move of `part`, in the same order.
pub(super) fn includes(whole: &[AliasMove], part: &[AliasMove]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|change| rest.any(|other| other == change))
}
