//! A follower's side of mirroring: applying what the hub sends.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::aliases::AliasMove;
use super::cache::LOADING;
use super::reference::{Reference, Selector, check_name};
use super::shipment::{Cargo, FORMAT, Shipment};
use super::shipper::Courier;
use super::update::{Update, includes};
use super::version::VersionRecord;
use super::versions::Candidate;
use super::{Registry, keys};
use crate::cancel::Cancel;
use crate::error::{Reason, Result, some_of, unless_damaged};
use crate::store::Edit;
use crate::store::journal::{FIRST_NUMBER, Origin};

/// What a store that mirrors a hub remembers of that.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Following {
    /// Names this store on the hub.
    pub id: Uuid,
    /// The id of this process's run.
    #[serde(skip)]
    pub run: u64,
    /// Whether it has ever had all that the hub had.
    pub has_caught_up: bool,
    /// The hub has every record before this number.
    pub journal_sent: u64,
    /// The hub has the final form of every traffic window before this hour.
    pub traffic_sent_before: i64,
}

/// The only writer of a follower's versions and aliases.
#[derive(Clone)]
pub struct Mirror {
    pub(super) registry: Arc<Registry>,
    /// The pipelines to mirror. All, if empty.
    wanted: Arc<[String]>,
}

impl Registry {
    /// Starts this process's run as a follower.
    pub(super) fn follow(&self, mut state: Following) -> Result<()> {
        if self.lock.require_writable().is_ok() {
            state.run = self.journal.begin_run(state.id)?.id;
        }
        // A backup's journal can end before the place that its catalog has reached.
        let stored = state;
        state.journal_sent = state.journal_sent.min(self.journal.end());
        if state != stored && self.lock.require_writable().is_ok() {
            self.catalog.commit_urgently(&[Edit::Put(keys::FOLLOWING.to_owned(), &keys::to_json(&state))])?;
        }
        *self.following.lock() = Some(state);
        Ok(())
    }

    /// The record that this store already has under the number of another store's, which must be the same fit.
    pub(super) fn known(&self, record: &VersionRecord) -> Result<Option<VersionRecord>> {
        check_name("pipeline", &record.pipeline)?;
        let pipeline = self.pipeline(&record.pipeline).unwrap_or_default();
        match pipeline.versions().get(&record.number).map(|known| &known.record) {
            Some(known) if known.digest != record.digest => {
                let is_hub = self.following.lock().is_none();
                let (hub, follower) = if is_hub { (known, record) } else { (record, known) };
                Err(Reason::Diverged
                    .because(format_args!(
                        "the hub's {record} has the digest {}, and the follower's has {}",
                        hub.digest, follower.digest
                    ))
                    .remedy("Check that `--follow` names the right hub"))
            }
            known => Ok(known.cloned()),
        }
    }
}

impl Mirror {
    /// Makes `registry` a follower for good, unless it has versions of its own.
    /// It mirrors the pipelines `wanted`, or all if none is named.
    pub fn new(registry: Arc<Registry>, wanted: &[String]) -> Result<Self> {
        if registry.following.lock().is_none() {
            if !registry.pipelines().is_empty() {
                return Err(Reason::InvalidRequest
                    .because("this store has versions of its own, so it cannot follow a hub")
                    .remedy("Give the follower a new `--store`"));
            }
            let id = Uuid::now_v7();
            let state =
                Following { id, run: 0, has_caught_up: false, journal_sent: FIRST_NUMBER, traffic_sent_before: 0 };
            registry.catalog.commit(&[Edit::Put(keys::FOLLOWING.to_owned(), &keys::to_json(&state))])?;
            registry.follow(state)?;
        }
        match registry.pipelines().keys().find(|name| !wanted.is_empty() && !wanted.contains(name)) {
            None => Ok(Self { registry, wanted: wanted.into() }),
            Some(name) => Err(Reason::InvalidRequest
                .because(format_args!(
                    "this store has mirrored {name:?}, whose aliases would now fall behind the hub's"
                ))
                .remedy("Add it to `--pipelines`, or give the follower a new `--store`")),
        }
    }

    /// Fails while it lacks a pipeline that it was told to mirror. It never waits for the disk.
    pub fn readiness(&self) -> Result<()> {
        let absent: Vec<_> = self.wanted.iter().filter(|name| self.registry.pipeline(name).is_err()).collect();
        if absent.is_empty() {
            return Ok(());
        }
        Err(Reason::NotFound
            .because(format_args!("the hub has sent no pipeline {}", some_of(absent)))
            .remedy("Check `--pipelines`, or fit it on the hub"))
    }

    /// Whether it has ever had all that the hub had, and so can serve while the hub is down.
    pub fn has_caught_up(&self) -> bool {
        self.state().has_caught_up
    }

    /// Notes that it has all that the hub has.
    pub fn note_caught_up(&self) -> Result<()> {
        self.change_state(|state| state.has_caught_up = true)
    }

    /// Whether `update` moves an alias to a version that is here, and so needs no update before it.
    pub fn can_apply_alone(&self, update: &Update) -> bool {
        let Update::Moves(_, moves) = update else { return false };
        moves.last().is_some_and(|AliasMove { pipeline, version, .. }| {
            version.is_none_or(|number| {
                self.registry.find(Reference { pipeline, selector: Selector::Number(number) }).is_ok()
            })
        })
    }

    /// Applies `update`. `fetch` gets the fit of a pinned reference from the hub.
    pub fn apply(&self, update: Update, fetch: impl FnOnce(String) -> Result<Vec<u8>>) -> Result<()> {
        let registry = &self.registry;
        match update {
            Update::Version(record) if self.lacks_fit(&record)? => self.copy(record, fetch),
            Update::Tombstone(record, spec) if registry.known(&record)?.is_none_or(|known| known.deleted.is_none()) => {
                let _writing = registry.writer.lock();
                registry.bury(record, &spec).map(drop)
            }
            Update::Version(_) | Update::Tombstone(..) => Ok(()),
            Update::Unreadable(name, number) => self.note_unreadable(&name, number),
            Update::Moves(place, moves) => self.apply_moves(place, moves, fetch),
        }
    }

    /// Stores the hub's copy of a version. If that is damaged, the version refuses its own requests
    /// here too, and the next connection tries again.
    fn copy(&self, record: VersionRecord, fetch: impl FnOnce(String) -> Result<Vec<u8>>) -> Result<()> {
        let _room = self.registry.pool().job(Cancel::default()).estimate(LOADING * record.bytes)?;
        let fetched = fetch(record.to_string()).and_then(|bytes| Candidate::from_bytes(bytes, record.digest));
        let candidate = unless_damaged(fetched)?;
        let _writing = self.registry.writer.lock();
        self.registry.insert(record, candidate).map(drop)
    }

    /// Unless it has the version, keeps its number with an empty record, so that `latest` is
    /// refused as it is on the hub.
    fn note_unreadable(&self, name: &str, number: u64) -> Result<()> {
        check_name("pipeline", name)?;
        let key = keys::version(name, number);
        let _writing = self.registry.writer.lock();
        if self.registry.catalog.size(&key)?.is_none() {
            self.registry.catalog.commit(&[Edit::Put(key, &[])])?;
            let error = Reason::Damaged.because(format_args!("cannot load {name}@{number}: it is damaged on the hub"));
            self.registry.update(|snapshot| drop(snapshot.pipeline_mut(name).unreadable.insert(number, error)));
        }
        Ok(())
    }

    /// Whether its fit is absent, or its object missing or cut short. Other damage shows when it is loaded.
    fn lacks_fit(&self, record: &VersionRecord) -> Result<bool> {
        let size = self.registry.catalog.size(&keys::fit(&record.pipeline, record.number))?;
        Ok(self.registry.known(record)?.is_none() || size != Some(record.bytes as u64))
    }

    fn apply_moves(
        &self,
        place: usize,
        moves: Vec<AliasMove>,
        fetch: impl FnOnce(String) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let Some(AliasMove { pipeline, alias, version, .. }) = moves.last().cloned() else { return Ok(()) };
        let ours = self.registry.alias_history(&pipeline, &alias).unwrap_or_default();
        if ours.get(place..).is_none_or(|rest| !includes(&moves, rest)) {
            return Err(Reason::Diverged.because(format_args!("the hub lacks moves of {pipeline}@{alias}")));
        }
        let find = |number| self.registry.find(Reference { pipeline: &pipeline, selector: Selector::Number(number) });
        if let Some(target) = version.and_then(|number| find(number).ok()).filter(|it| it.record.deleted.is_none())
            && unless_damaged(self.registry.plan(&target))?.is_none()
        {
            self.copy(target.record.clone(), fetch)?;
        }
        let _writing = self.registry.writer.lock();
        self.registry.replace_history(&[&ours[..place], &moves].concat())
    }

    pub(super) fn ship(&self, cargo: Cargo, courier: &impl Courier) -> Result<Option<Origin>> {
        courier(FORMAT.encode(&Shipment { follower: self.state().id, cargo }))
    }

    pub(super) fn state(&self) -> Following {
        self.registry.following.lock().expect("a mirror's store is following")
    }

    /// It works on a full disk, since retention frees only what the stored state says that the hub has.
    pub(super) fn change_state(&self, change: impl FnOnce(&mut Following)) -> Result<()> {
        let _writing = self.registry.writer.lock();
        let mut state = self.state();
        change(&mut state);
        if state != self.state() {
            self.registry.catalog.commit_urgently(&[Edit::Put(keys::FOLLOWING.to_owned(), &keys::to_json(&state))])?;
            *self.registry.following.lock() = Some(state);
        }
        Ok(())
    }
}
