//! Named splits: storing them, finding them, and re-smoothing from them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};

use super::cache::LOADING;
use super::reference::{Reference, Selector, check_name};
use super::traffic::traffic_bytes;
use super::version::{Lineage, Version, VersionRecord};
use super::versions::{Candidate, Stored};
use super::{Registry, keys};
use crate::error::{Error, Reason, Result, some_of, unless_damaged};
use crate::memory::{Job, Leased};
use crate::pipeline::{Distribution, Observation, Plan, Resmoothing};
use crate::steps::target::{Method, Smoothing};
use crate::store::Edit;

/// The split that holds the training rows.
pub const TRAIN: &str = "train";
/// The split that holds what a version has been asked to transform.
pub const TRAFFIC: &str = "traffic";

/// What is known of a named split without loading its distribution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SplitRecord {
    /// Its name.
    pub name: String,
    /// When it last changed.
    pub updated: Timestamp,
    /// Its rows.
    pub rows: u64,
    /// How many of them had labels.
    pub labelled_rows: u64,
    /// The fingerprint of each set of rows that it holds.
    parts: Vec<String>,
}

/// What to do when a split already holds other rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    /// Fail.
    Refuse,
    /// Add to them.
    Append,
    /// Discard them.
    Replace,
}

/// The result of observing.
#[derive(Debug)]
pub struct Observed {
    /// The split as it now is.
    pub split: SplitRecord,
    /// False if it already held these rows.
    pub is_new: bool,
}

impl Registry {
    /// Checks that rows can be observed under `name`, before any is read.
    pub fn check_observable(version: &Version, name: &str) -> Result<()> {
        version.require_published()?;
        if [TRAIN, TRAFFIC].contains(&name) {
            return Err(Reason::InvalidRequest
                .because("is a split that fitstore records itself")
                .with_value(name)
                .remedy("Choose another name"));
        }
        check_name("split", name)
    }

    /// Stores an observation as the split `name` of a version and all its relatives.
    pub fn observe(
        &self,
        job: &Job,
        version: &Version,
        name: &str,
        observation: &Observation,
        existing: Existing,
    ) -> Result<Observed> {
        Self::check_observable(version, name)?;
        if observation.distribution.rows == 0 {
            return Err(Reason::InvalidData.because("there are no rows to observe"));
        }
        let record = &version.record;
        let record_key = keys::split(&record.pipeline, record.origin(), name);
        let part = format!("{:032x}", observation.fingerprint);
        // The writer's lock cannot be held while waiting for memory. So the new split is made
        // without it, and made again if another call has changed the old one meanwhile.
        loop {
            job.cancel().check()?;
            let before: Option<SplitRecord> = self.catalog.read_json(&record_key)?;
            self.require_live(record)?;
            let (split, bytes) = match (before.clone(), existing) {
                (Some(split), _) if split.parts == [part.as_str()] => {
                    if unless_damaged(self.named_split(job, &distribution_key(record, name)))?.flatten().is_some() {
                        return Ok(Observed { split, is_new: false });
                    }
                    encode(job, name, split.parts, &observation.distribution)?
                }
                (None, _) | (_, Existing::Replace) => encode(job, name, vec![part.clone()], &observation.distribution)?,
                (Some(split), _) if split.parts.contains(&part) => return Ok(Observed { split, is_new: false }),
                (Some(split), Existing::Append) => {
                    let total = self.appended(job, record, name, &observation.distribution)?;
                    encode(job, name, [split.parts, vec![part.clone()]].concat(), &total)?
                }
                (Some(split), Existing::Refuse) => {
                    return Err(Reason::SplitExists
                        .because(format_args!("the split {name:?} already holds {} other rows", split.rows))
                        .remedy("Use `--append` to add to them, or `--replace` to discard them"));
                }
            };
            let _writing = self.begin_change_to(record)?;
            if self.catalog.read_json(&record_key)? == before {
                let data = Edit::Put(distribution_key(record, name), &bytes);
                self.catalog.commit(&[data, Edit::Put(record_key, &keys::to_json(&split))])?;
                return Ok(Observed { split, is_new: true });
            }
        }
    }

    /// Takes the writer's lock in order to store something about a version, which therefore
    /// cannot be deleted meanwhile. Fails if it already has been.
    pub(super) fn begin_change_to(&self, record: &VersionRecord) -> Result<MutexGuard<'_, ()>> {
        let writing = self.begin_change()?;
        self.require_live(record).map(|()| writing)
    }

    /// Fails if a version has been deleted since it was resolved.
    pub(super) fn require_live(&self, record: &VersionRecord) -> Result<()> {
        if record.number == 0 {
            return Ok(());
        }
        self.resolve(Reference { pipeline: &record.pipeline, selector: Selector::Number(record.number) }).map(drop)
    }

    /// The split `name`, with `more` added to it.
    fn appended(
        &self,
        job: &Job,
        record: &VersionRecord,
        name: &str,
        more: &Distribution,
    ) -> Result<Leased<Distribution>> {
        let key = distribution_key(record, name);
        job.reserve(self.stored_size(&key) * LOADING + LOADING * more.bytes())?;
        let Leased { value: mut total, mut lease } = match self.named_split(job, &key)? {
            Some(known) => known,
            None => job.lease().of(more.blank()),
        };
        lease.resize(total.bytes() + total.absorbing_bytes(more), 0).map_err(too_large)?;
        total.absorb(more)?;
        lease.resize(total.bytes(), 0)?;
        Ok(lease.of(total))
    }

    /// The named splits of a version and its relatives.
    pub fn splits(&self, record: &VersionRecord) -> Result<Vec<SplitRecord>> {
        self.catalog.read_all(&keys::split(&record.pipeline, record.origin(), ""))
    }

    /// About the memory that it takes to read a version's split `name`.
    pub fn split_bytes(&self, record: &VersionRecord, name: &str) -> usize {
        match name {
            TRAIN | TRAFFIC => traffic_bytes(record),
            _ => record.bytes + self.stored_size(&distribution_key(record, name)) * LOADING,
        }
    }

    /// The distribution of any split. `since` is for `traffic`, and counts from the start of its hour.
    pub fn distribution(
        &self,
        job: &Job,
        version: &Arc<Version>,
        name: &str,
        since: Option<Timestamp>,
    ) -> Result<Leased<Distribution>> {
        let record = &version.record;
        let absent = |problem: String| Reason::NotFound.because(format_args!("{record} {problem}"));
        match (name, since) {
            (TRAFFIC, None) => self.traffic_for(job, record, None)?.ok_or_else(|| absent("has had no traffic".into())),
            (TRAFFIC, Some(time)) => self
                .traffic_for(job, record, since)?
                .ok_or_else(|| absent(format!("has had no traffic since {time:.0}"))),
            (_, Some(_)) => Err(Reason::InvalidRequest
                .because("only the split `traffic` is kept by time")
                .remedy("Leave out `--since`")),
            (TRAIN, None) => {
                let plan = self.plan_for(job, version)?;
                let training = plan.fit().training();
                Ok(job.need(training.bytes())?.of(training.clone()))
            }
            (_, None) => {
                let known =
                    some_of(self.splits(record)?.iter().map(|split| split.name.as_str()).chain([TRAIN, TRAFFIC]));
                self.named_split(job, &distribution_key(record, name))?.ok_or_else(|| {
                    absent(format!("has no split {name:?}; it has {known}"))
                        .remedy("Record one with `fitstore observe`")
                })
            }
        }
    }

    fn named_split(&self, job: &Job, key: &str) -> Result<Option<Leased<Distribution>>> {
        // Its bytes and their decoded form are held together, and the second is never much smaller.
        let stored = self.stored_size(key);
        let mut lease = job.lease();
        lease.resize(2 * stored, (LOADING - 2) * stored).map_err(too_large)?;
        let Some(distribution) = self.read_distribution(key)? else { return Ok(None) };
        lease.resize(distribution.bytes(), 0).map_err(too_large)?;
        Ok(Some(lease.of(distribution)))
    }

    /// Stores a child of `parent`, made from its training statistics and the splits `names`.
    pub fn resmooth(
        &self,
        job: &Job,
        parent: &Arc<Version>,
        names: &[String],
        method: Method,
        smoothing: Option<Smoothing>,
        lineage: Lineage,
    ) -> Result<Stored> {
        parent.require_published()?;
        // The child holds a copy of each split and new tables, which are then encoded.
        let read: usize = names.iter().map(|name| self.split_bytes(&parent.record, name)).sum();
        job.reserve(self.plan_bytes(parent) + LOADING * parent.record.bytes + 3 * read)?;
        self.require_live(&parent.record)?;
        let plan = self.plan_for(job, parent)?;
        let mut splits = Vec::new();
        let mut leases = Vec::new();
        for name in names.iter().collect::<BTreeSet<_>>() {
            if name == TRAIN {
                return Err(Reason::InvalidRequest
                    .because("re-smoothing always starts from `train`")
                    .remedy("Name only the other splits"));
            }
            let Leased { value, lease } = self.distribution(job, parent, name, None)?;
            splits.push((name.clone(), value));
            leases.push(lease);
        }
        let resmoothing = Resmoothing { splits, method, smoothing };
        let _child = job.need(plan.resmoothing_bytes(&resmoothing)).map_err(too_large)?;
        let child = Candidate::new(Arc::new(Plan::new(plan.resmooth(parent.record.digest, resmoothing)?)?));
        job.cancel().check()?;
        // The child's training file is its parent's.
        let Lineage { source, source_fingerprint, decimal_comma, .. } = parent.record.lineage.clone();
        let lineage = Lineage { source, source_fingerprint, decimal_comma, ..lineage };
        let _writing = self.begin_change_to(&parent.record)?;
        self.add(&parent.record.pipeline, child, lineage)
    }

    pub(super) fn read_distribution(&self, key: &str) -> Result<Option<Distribution>> {
        self.catalog.get(key)?.map(|bytes| Distribution::from_bytes(&bytes)).transpose()
    }
}

fn distribution_key(record: &VersionRecord, name: &str) -> String {
    keys::distribution(&record.pipeline, record.origin(), name)
}

/// The record of a split that holds `distribution`, and that in its stored form.
///
/// This takes more memory than reading the split will, so none is stored that cannot be read.
fn encode(
    job: &Job,
    name: &str,
    parts: Vec<String>,
    distribution: &Distribution,
) -> Result<(SplitRecord, Leased<Vec<u8>>)> {
    // The bytes are copied as they grow.
    let lease = job.need(2 * distribution.stored_bytes()).map_err(too_large)?;
    let split = SplitRecord {
        name: name.to_owned(),
        updated: Timestamp::now(),
        rows: distribution.rows,
        labelled_rows: distribution.labelled_rows(),
        parts,
    };
    Ok((split, lease.of(distribution.to_bytes())))
}

fn too_large(error: Error) -> Error {
    match error.reason() {
        Reason::LimitExceeded => error.remedy("Raise `--memory`, or use a split with fewer new categories"),
        _ => error,
    }
}
