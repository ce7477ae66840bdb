//! One pipeline's versions and aliases.
//!
//! Its maps are persistent, so a writer's copy costs the same with ten versions or ten thousand.

use std::sync::Arc;

use fitstore_core::digest::Digest;
use fitstore_core::error::Error;
use imbl::{OrdMap, OrdSet, Vector};

use super::alias::AliasMove;
use super::version::{Version, VersionRecord};

/// One pipeline.
#[derive(Debug, Clone, Default)]
pub struct Pipeline {
    versions: OrdMap<u64, Arc<Version>>,
    histories: OrdMap<String, Vector<AliasMove>>,
    /// The versions whose records are damaged. Each refuses its own requests and keeps its number.
    pub(crate) unreadable: OrdMap<u64, Error>,
    /// Each version's digest in hexadecimal, and its number.
    digests: OrdSet<(String, u64)>,
    /// Each alias that points to a version, after that version's number.
    targets: OrdSet<(u64, String)>,
}

impl Pipeline {
    /// By number, deleted ones included.
    pub fn versions(&self) -> &OrdMap<u64, Arc<Version>> {
        &self.versions
    }

    /// Each alias's moves, oldest first.
    pub fn histories(&self) -> &OrdMap<String, Vector<AliasMove>> {
        &self.histories
    }

    /// The versions that are not deleted, oldest first.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = &Arc<Version>> {
        self.versions.values().filter(|version| version.record.deleted.is_none())
    }

    /// The highest number that is not deleted.
    pub fn latest(&self) -> Option<u64> {
        self.live().next_back().map(|version| version.record.number).max(self.unreadable.keys().next_back().copied())
    }

    /// The version that an alias points to.
    pub fn target_of(&self, alias: &str) -> Option<u64> {
        self.histories.get(alias)?.last()?.version
    }

    /// Each alias that points to a version, and that version's number.
    pub fn aliases(&self) -> impl Iterator<Item = (&String, u64)> {
        self.targets.iter().map(|(number, alias)| (alias, *number))
    }

    /// The aliases that point to a version.
    pub fn aliases_of(&self, number: u64) -> impl Iterator<Item = &String> {
        self.targets.range((number, String::new())..).map_while(move |(it, alias)| (*it == number).then_some(alias))
    }

    /// Whether any alias points to a version.
    pub fn has_alias(&self, number: u64) -> bool {
        self.aliases_of(number).next().is_some()
    }

    /// The live versions that were re-smoothed or updated from the one with this digest.
    pub fn children_of(&self, digest: Digest) -> impl Iterator<Item = u64> {
        let is_child = move |record: &&VersionRecord| {
            record.parent.as_ref().is_some_and(|parent| parent.digest == digest)
                || record.predecessor().is_some_and(|predecessor| predecessor.digest == digest)
        };
        self.live().map(|version| &version.record).filter(is_child).map(|record| record.number)
    }

    /// The latest live version of a [family](VersionRecord::family).
    pub fn latest_of(&self, family: u64) -> Option<&Arc<Version>> {
        let first = self.versions.get(&family);
        match first.filter(|first| first.record.windows.is_none()) {
            Some(only) => only.record.deleted.is_none().then_some(only),
            None => self.live().rfind(|version| version.record.family() == family),
        }
    }

    /// The latest live version in the family of any that has had this digest.
    pub(crate) fn heir_of(&self, digest: Digest) -> Option<&Arc<Version>> {
        self.with_digits(&digest.hex()).find_map(|version| self.latest_of(version.record.family()))
    }

    /// The versions, deleted ones included, whose digests start with these hexadecimal `digits`.
    pub(super) fn with_digits<'a>(&'a self, digits: &str) -> impl Iterator<Item = &'a Arc<Version>> {
        let found = self.digests.range((digits.to_owned(), 0)..).take_while(move |(hex, _)| hex.starts_with(digits));
        found.map(|(_, number)| &self.versions[number])
    }

    /// The live version with this digest.
    pub(crate) fn with_digest(&self, digest: Digest) -> Option<&Arc<Version>> {
        self.with_digits(&digest.hex()).find(|version| version.record.deleted.is_none())
    }

    /// The highest number that has been given out; zero if none has.
    pub(super) fn highest_number(&self) -> u64 {
        self.versions.keys().next_back().max(self.unreadable.keys().next_back()).copied().unwrap_or(0)
    }

    /// Adds a version, or puts its tombstone in its place.
    pub(super) fn put(&mut self, version: Arc<Version>) {
        self.digests.insert((version.record.digest.hex().to_owned(), version.record.number));
        self.unreadable.remove(&version.record.number);
        self.versions.insert(version.record.number, version);
    }

    /// Forgets an alias's moves from `place` on, until [`Self::push`] gives it its latest.
    pub(super) fn truncate_history(&mut self, alias: &str, place: usize) {
        if let Some(target) = self.target_of(alias) {
            self.targets.remove(&(target, alias.to_owned()));
        }
        self.histories.get_mut(alias).into_iter().for_each(|moves| moves.truncate(place));
    }

    /// Adds the latest move of an alias.
    pub(super) fn push(&mut self, change: AliasMove) {
        if let Some(previous) = self.target_of(&change.alias) {
            self.targets.remove(&(previous, change.alias.clone()));
        }
        self.targets.extend(change.version.map(|number| (number, change.alias.clone())));
        self.histories.entry(change.alias.clone()).or_default().push_back(change);
    }
}
