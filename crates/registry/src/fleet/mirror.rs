//! A follower's side of mirroring: applying what the hub sends.

use std::sync::Arc;

use bytes::Bytes;
use fitstore_core::artifact::parts_of;
use fitstore_core::cancel::Cancel;
use fitstore_core::digest::Digest;
use fitstore_core::error::{Reason, Result, some_of, unless_damaged};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::following::Following;
use super::shipment::{Cargo, Courier, Shipment};
use super::update::{Round, Update, includes, known, require_fit_of};
use crate::keys;
use crate::splits::Traffic;
use crate::store::Edit;
use crate::store::journal::Origin;
use crate::versions::{AliasMove, Contents, Reference, VersionRecord, Versions, check_name};

/// The hub that a follower last mirrored anything from.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LastHub {
    pub address: String,
    pub eras: Vec<Uuid>,
}

/// Gets from the hub the bytes of a pinned reference, or one of the parts that they name.
pub trait Fetch: Fn(String, Option<Digest>) -> Result<Vec<u8>> {}

impl<F: Fn(String, Option<Digest>) -> Result<Vec<u8>>> Fetch for F {}

/// Whether a stored part is taken to be sound.
#[derive(Clone, Copy)]
enum Stored {
    Trusted,
    Suspect,
}

/// The only writer of a follower's versions and aliases.
#[derive(Clone)]
pub struct Mirror {
    pub(super) versions: Arc<Versions>,
    pub(super) traffic: Arc<Traffic>,
    pub(super) following: Arc<Following>,
    id: Uuid,
    pub(super) address: Arc<str>,
    /// The pipelines to mirror. All, if empty.
    wanted: Arc<[String]>,
}

impl Mirror {
    pub(crate) fn new(
        traffic: Arc<Traffic>,
        following: Arc<Following>,
        address: &str,
        wanted: &[String],
    ) -> Result<Self> {
        let id = following.begin()?;
        let versions = traffic.versions.clone();
        match versions.pipelines().keys().find(|name| !wanted.is_empty() && !wanted.contains(name)) {
            None => Ok(Self { versions, traffic, following, id, address: address.into(), wanted: wanted.into() }),
            Some(name) => Err(Reason::InvalidRequest
                .because(format_args!(
                    "this store has mirrored {name:?}, whose aliases would now fall behind the hub's"
                ))
                .remedy("Add it to `--pipelines`, or give the follower a new `--store`")),
        }
    }

    /// Fails while it lacks a pipeline that it was told to mirror. It never waits for the disk.
    pub fn readiness(&self) -> Result<()> {
        let absent: Vec<_> = self.wanted.iter().filter(|name| self.versions.pipeline(name).is_err()).collect();
        if absent.is_empty() {
            return Ok(());
        }
        Err(Reason::NotFound
            .because(format_args!("the hub has sent no pipeline {}", some_of(absent)))
            .remedy("Check `--pipelines`, or fit it on the hub"))
    }

    /// Whether it has ever had all that the hub had, and so can serve while the hub is down.
    pub fn has_caught_up(&self) -> bool {
        self.following.standing().is_some_and(|standing| standing.has_caught_up)
    }

    /// Notes that it has all that the hub has.
    pub fn note_caught_up(&self) -> Result<()> {
        self.following.change(|standing| standing.has_caught_up = true)
    }

    /// Applies a round's updates in order.
    ///
    /// A version that cannot be stored, as on a full disk, must not hold up a rollback that comes
    /// after it. So moves to versions that are here go on, and the first failure is returned last.
    pub fn apply(&self, Round { updates, eras }: Round, fetch: impl Fetch) -> Result<()> {
        let source = LastHub { address: self.address.to_string(), eras };
        if !source.eras.is_empty() && source != self.source()? {
            self.versions.catalog().commit_urgently(&[Edit::Put(keys::SOURCE.to_owned(), &keys::to_json(&source))])?;
        }
        let mut outcome = Ok(());
        let is_one_burial = |a: &Update, b: &Update| matches!((a, b), (Update::Tombstone(a, _), Update::Tombstone(b, _)) if a.pipeline == b.pipeline);
        for run in updates.chunk_by(is_one_burial) {
            if outcome.is_ok() || self.stands_alone(&run[0]) {
                outcome = outcome.and(self.apply_run(run, &fetch));
            }
        }
        outcome
    }

    pub(super) fn source(&self) -> Result<LastHub> {
        self.versions.catalog().read_json(keys::SOURCE).map(Option::unwrap_or_default)
    }

    pub(super) fn ship(&self, cargo: Cargo, courier: &impl Courier) -> Result<Option<Origin>> {
        courier(Shipment { follower: self.id, cargo }.to_bytes())
    }

    fn stands_alone(&self, update: &Update) -> bool {
        let Update::Moves(_, moves) = update else { return false };
        moves.last().is_some_and(|AliasMove { pipeline, version, .. }| {
            version.is_none_or(|number| self.versions.find(Reference::pinned(pipeline, number)).is_ok())
        })
    }

    /// Applies one update, or the tombstones of one pipeline together, since each burial writes the catalog again.
    fn apply_run(&self, run: &[Update], fetch: &impl Fetch) -> Result<()> {
        let mut dead: Vec<(VersionRecord, Value)> = Vec::new();
        for update in run {
            match update {
                Update::Version(record) if self.lacks_fit(record)? => self.copy(record, Stored::Trusted, fetch)?,
                Update::Tombstone(record, spec)
                    if known(&self.versions, record)?.is_none_or(|it| it.deleted.is_none()) =>
                {
                    dead.push((record.clone(), spec.clone()));
                }
                Update::Version(_) | Update::Tombstone(..) => {}
                Update::Unreadable(name, number) => self.note_unreadable(name, *number)?,
                Update::Moves(place, moves) => self.apply_moves(*place, moves, fetch)?,
            }
        }
        self.versions.writing().bury(&dead)
    }

    /// Stores the hub's copy of a version. If that is damaged, the version refuses its own requests
    /// here too, and the next connection tries again.
    fn copy(&self, record: &VersionRecord, stored: Stored, fetch: &impl Fetch) -> Result<()> {
        let mut room = self.versions.pool.job(Cancel::default()).estimate(record.own_bytes())?;
        let mut gather = || {
            let bytes = Bytes::from(fetch(record.to_string(), None)?);
            require_fit_of(record, &bytes)?;
            let parts = self.versions.parts(&record.pipeline);
            let named = parts_of(&bytes).unwrap_or_default();
            let (lacking, present): (Vec<_>, Vec<_>) = match stored {
                Stored::Trusted => named.into_iter().partition(|&part| parts.size(part) == 0),
                Stored::Suspect => (parts.unreadable(named)?, Vec::new()),
            };
            room.resize(0, record.bytes.saturating_sub(present.into_iter().map(|part| parts.size(part)).sum()))?;
            let get = |part| match fetch(record.to_string(), Some(part))? {
                bytes if Digest::of(&bytes) == part => Ok((part, bytes.into())),
                _ => Err(Reason::Damaged.because(format_args!("the part {part} sent for {record} has another digest"))),
            };
            Ok(Contents { bytes, parts: lacking.into_iter().map(get).collect::<Result<_>>()? })
        };
        let contents = unless_damaged(gather())?;
        self.versions.writing().insert_copy(record.clone(), contents.as_ref())
    }

    /// Unless it has the version, keeps its number, so that `latest` is refused as it is on the hub.
    fn note_unreadable(&self, name: &str, number: u64) -> Result<()> {
        check_name("pipeline", name)?;
        let writing = self.versions.writing();
        match writing.catalog().size(&keys::version(name, number))? {
            Some(_) => Ok(()),
            None => writing.insert_unreadable(name, number),
        }
    }

    /// Whether its fit is absent, or its object missing or cut short. Other damage shows when it is loaded.
    fn lacks_fit(&self, record: &VersionRecord) -> Result<bool> {
        let size = self.versions.stored_size(&keys::fit(&record.pipeline, record.number));
        Ok(known(&self.versions, record)?.is_none() || size != record.own_bytes())
    }

    fn apply_moves(&self, place: usize, moves: &[AliasMove], fetch: &impl Fetch) -> Result<()> {
        let Some(AliasMove { pipeline, alias, version, .. }) = moves.last() else { return Ok(()) };
        let ours = self.versions.alias_history(pipeline, alias).unwrap_or_default();
        if ours.get(place..).is_none_or(|rest| !includes(moves, rest)) {
            return Err(Reason::Diverged.because(format_args!("the hub lacks moves of {pipeline}@{alias}")));
        }
        // Loading the plan first means that no request waits for it once the alias has moved.
        if let Some(target) = version.and_then(|number| self.versions.resolve(Reference::pinned(pipeline, number)).ok())
            && self.versions.plan(&target).is_err_and(|error| error.reason() == Reason::Damaged)
        {
            self.copy(&target.record, Stored::Suspect, fetch)?;
        }
        self.versions.writing().replace_history(&[&ours[..place], moves].concat())
    }
}
