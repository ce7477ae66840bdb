//! Finds a version's splits by name.

use std::sync::Arc;

use fitstore_core::error::{Error, Reason, Result, some_of};
use fitstore_core::memory::{Job, Leased};
use fitstore_core::monitor::TRAFFIC;
use fitstore_core::stats::Distribution;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored::read_distribution;
use super::traffic::{Traffic, traffic_bytes};
use crate::keys;
use crate::versions::{LOADING, Version, VersionRecord, Versions};

/// The split that holds the training rows.
pub const TRAIN: &str = "train";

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
    pub(super) parts: Vec<String>,
}

/// The splits of one store.
pub struct Splits {
    pub(crate) versions: Arc<Versions>,
    traffic: Arc<Traffic>,
}

impl Splits {
    pub(crate) fn new(versions: Arc<Versions>, traffic: Arc<Traffic>) -> Self {
        Self { versions, traffic }
    }

    /// The named splits of a version and its relatives.
    pub fn named(&self, record: &VersionRecord) -> Result<Vec<SplitRecord>> {
        self.versions.catalog().read_all(&keys::split(&record.pipeline, record.origin(), ""))
    }

    /// About the memory that it takes to read a version's split `name`.
    pub fn bytes(&self, record: &VersionRecord, name: &str) -> usize {
        match name {
            TRAIN | TRAFFIC => traffic_bytes(record),
            _ => record.bytes + self.versions.stored_size(&distribution_key(record, name)) * LOADING,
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
            (TRAFFIC, None) => {
                self.traffic.for_job(job, record, None)?.ok_or_else(|| absent("has had no traffic".into()))
            }
            (TRAFFIC, Some(time)) => self
                .traffic
                .for_job(job, record, since)?
                .ok_or_else(|| absent(format!("has had no traffic since {time:.0}"))),
            (_, Some(_)) => Err(Reason::InvalidRequest
                .because("only the split `traffic` is kept by time")
                .remedy("Leave out `--since`")),
            (TRAIN, None) => {
                let plan = self.versions.plan_for(job, version)?;
                let training = plan.fit().training();
                Ok(job.need(training.bytes())?.of(training.clone()))
            }
            (_, None) => {
                let known =
                    some_of(self.named(record)?.iter().map(|split| split.name.as_str()).chain([TRAIN, TRAFFIC]));
                self.named_split(job, &distribution_key(record, name))?.ok_or_else(|| {
                    absent(format!("has no split {name:?}; it has {known}"))
                        .remedy("Record one with `fitstore observe`")
                })
            }
        }
    }

    pub(super) fn named_split(&self, job: &Job, key: &str) -> Result<Option<Leased<Distribution>>> {
        // Its bytes and their decoded form are held together, and the second is never much smaller.
        let stored = self.versions.stored_size(key);
        let mut lease = job.lease();
        lease.resize(2 * stored, (LOADING - 2) * stored).map_err(too_large)?;
        let Some(distribution) = read_distribution(self.versions.catalog(), key)? else { return Ok(None) };
        lease.resize(distribution.bytes(), 0).map_err(too_large)?;
        Ok(Some(lease.of(distribution)))
    }
}

pub(super) fn distribution_key(record: &VersionRecord, name: &str) -> String {
    keys::distribution(&record.pipeline, record.origin(), name)
}

pub(super) fn too_large(error: Error) -> Error {
    match error.reason() {
        Reason::LimitExceeded => error.remedy("Raise `--memory`, or use a split with fewer new categories"),
        _ => error,
    }
}
