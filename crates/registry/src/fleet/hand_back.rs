//! A follower hands a restored hub the versions, alias moves and deletions that it has lost.

use std::collections::{HashMap, HashSet};

use fitstore_core::artifact::parts_of;
use fitstore_core::digest::Digest;
use fitstore_core::error::{Reason, Result, unless_damaged};

use super::mirror::Mirror;
use super::shipment::{Cargo, Courier, HandBack};
use super::update::{Update, Watch, includes, known};
use crate::versions::{Contents, Reference, VersionRecord};

impl Mirror {
    /// Hands back whatever this store has and the hub's whole `offer` lacks. False if there was nothing.
    pub fn hand_back(&self, offer: &[Update], courier: impl Courier) -> Result<bool> {
        let surplus = self.surplus(offer)?;
        let Some(first) = surplus.first() else { return Ok(false) };
        let source = self.source()?;
        let ship = |update: &Update, contents: Option<Contents>| {
            let (fit, parts) = contents.map(|contents| (contents.bytes, contents.parts)).unzip();
            let cargo = Cargo::HandBack(HandBack {
                eras: source.eras.clone(),
                is_same_address: source.address == *self.address,
                update: update.to_bytes().into(),
                fit: fit.map(|fit| Vec::from(fit).into()),
                parts: parts.into_iter().flatten().map(|(_, part)| Vec::from(part).into()).collect(),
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
        let mut sent = HashSet::new();
        for update in &surplus {
            let contents = match update {
                Update::Version(record) => unless_damaged(self.unsent(record, &mut sent))?,
                _ => None,
            };
            ship(update, contents)?;
        }
        Ok(true)
    }

    /// A version's bytes, with the parts that its pipeline has not `sent` yet.
    fn unsent<'a>(&self, record: &'a VersionRecord, sent: &mut HashSet<(&'a str, Digest)>) -> Result<Contents> {
        let pipeline = record.pipeline.as_str();
        let bytes = self.versions.fit_bytes(&*self.versions.resolve(Reference::pinned(pipeline, record.number))?)?;
        let unsent = parts_of(&bytes).unwrap_or_default().into_iter().filter(|&part| !sent.contains(&(pipeline, part)));
        let read = |part| Ok((part, self.versions.parts(pipeline).get(part)?));
        let parts: HashMap<_, _> = unsent.map(read).collect::<Result<_>>()?;
        sent.extend(parts.keys().map(|&part| (pipeline, part)));
        Ok(Contents { bytes, parts })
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
