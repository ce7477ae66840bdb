//! A follower hands a restored hub the versions, alias moves and deletions that it has lost.

use std::collections::HashMap;

use bytes::Bytes;
use fitstore_core::error::{Reason, Result, unless_damaged};

use super::mirror::Mirror;
use super::shipment::{Cargo, Courier, HandBack};
use super::update::{Update, Watch, includes, known};
use crate::versions::{Reference, VersionRecord};

impl Mirror {
    /// Hands back whatever this store has and the hub's whole `offer` lacks. False if there was nothing.
    pub fn hand_back(&self, offer: &[Update], courier: impl Courier) -> Result<bool> {
        let surplus = self.surplus(offer)?;
        let Some(first) = surplus.first() else { return Ok(false) };
        let source = self.source()?;
        let ship = |update: &Update, fit: Option<Bytes>| {
            let cargo = Cargo::HandBack(HandBack {
                eras: source.eras.clone(),
                is_same_address: source.address == *self.address,
                update: update.to_bytes().into(),
                fit: fit.map(|fit| Vec::from(fit).into()),
            });
            self.ship(cargo, &courier).map_err(|error| match error.reason() {
                Reason::Diverged => {
                    Reason::Diverged.because(format_args!("the hub lacks {}: {error}", first.subject()))
                }
                _ => error,
            })
        };
        // A hub that will refuse does so before any fit is sent.
        ship(&Update::Moves(0, Vec::new()), None)?;
        for update in &surplus {
            let fit = match update {
                Update::Version(record) => {
                    let reference = Reference::pinned(&record.pipeline, record.number);
                    unless_damaged(self.versions.fit_bytes(&*self.versions.resolve(reference)?))?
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
                    known(&self.versions, record)?;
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
        Ok(Watch::new(Vec::new()).round(&self.versions)?.updates.into_iter().filter(is_surplus).collect())
    }
}
