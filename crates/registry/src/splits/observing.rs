//! Stores observations as named splits.

use fitstore_core::error::{Reason, Result, unless_damaged};
use fitstore_core::memory::{Job, Leased};
use fitstore_core::monitor::{Observation, TRAFFIC};
use fitstore_core::stats::Distribution;
use jiff::Timestamp;

use super::named::{SplitRecord, Splits, TRAIN, distribution_key, too_large};
use crate::keys;
use crate::store::Edit;
use crate::versions::{LOADING, Version, VersionRecord, check_name};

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

impl Splits {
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
            let before: Option<SplitRecord> = self.versions.catalog().read_json(&record_key)?;
            self.versions.require_live(record)?;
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
            let _writing = self.versions.begin_change_to(record)?;
            if self.versions.catalog().read_json(&record_key)? == before {
                let data = Edit::Put(distribution_key(record, name), &bytes);
                self.versions.catalog().commit(&[data, Edit::Put(record_key, &keys::to_json(&split))])?;
                return Ok(Observed { split, is_new: true });
            }
        }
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
        job.reserve(self.versions.stored_size(&key) * LOADING + LOADING * more.bytes())?;
        let Leased { value: mut total, mut lease } = match self.named_split(job, &key)? {
            Some(known) => known,
            None => job.lease().of(more.blank()),
        };
        lease.resize(total.bytes() + total.absorbing_bytes(more), 0).map_err(too_large)?;
        total.absorb(more)?;
        lease.resize(total.bytes(), 0)?;
        Ok(lease.of(total))
    }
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
