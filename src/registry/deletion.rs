//! Deleting a version, without breaking the audit trail.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::reference::Reference;
use super::version::{Version, VersionRecord};
use super::{Registry, keys};
use crate::error::{Reason, Result, some_of};
use crate::store::Edit;
use crate::store::journal::{FIRST_NUMBER, Filter};

/// Whether children and journal records stop a deletion. An alias always does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// They do.
    Enforce,
    /// They do not.
    Override,
}

impl Registry {
    /// Removes a version's fit and statistics, and leaves a tombstone with its digest, spec and
    /// lineage. What it learned is then in no file of the store, and its number is never used again.
    pub fn delete(&self, reference: Reference<'_>, protection: Protection) -> Result<Arc<Version>> {
        let _writing = self.begin_change()?;
        let version = self.resolve(reference)?;
        version.require_published()?;
        self.check_unused(&version.record, protection)?;

        let spec = match self.plan(&version) {
            Ok(plan) => plan.fit().spec().to_json(),
            Err(_) if protection == Protection::Override => Value::Null,
            Err(error) => return Err(error.remedy("To delete it without keeping its spec, use `--force`")),
        };
        self.bury(VersionRecord { deleted: Some(Timestamp::now()), ..version.record.clone() }, &spec)
    }

    /// Puts a tombstone in a version's place. The caller holds the writer's lock.
    pub(super) fn bury(&self, record: VersionRecord, spec: &Value) -> Result<Arc<Version>> {
        let tombstone = Version::new(record);
        let (pipeline, number, origin) =
            (&tombstone.record.pipeline, tombstone.record.number, tombstone.record.origin());
        let mut prefixes = vec![keys::fit(pipeline, number), keys::traffic(pipeline, number)];
        if self
            .pipeline(pipeline)
            .unwrap_or_default()
            .live()
            .all(|other| other.record.number == number || other.record.origin() != origin)
        {
            prefixes.extend([keys::split(pipeline, origin, ""), keys::distribution(pipeline, origin, "")]);
        }
        let (spec, record) = (keys::to_json(&spec), keys::to_json(&tombstone.record));
        let mut edits = vec![
            Edit::Put(keys::tombstone(pipeline, number), &spec),
            Edit::Put(keys::version(pipeline, number), &record),
        ];
        for prefix in prefixes {
            edits.extend(self.catalog.keys(&prefix)?.into_iter().map(Edit::Remove));
        }
        self.catalog.purge(&edits)?;
        self.update(|snapshot| snapshot.pipeline_mut(pipeline).put(tombstone.clone()));
        tracing::info!(version = %tombstone.record, "deleted");
        Ok(tombstone)
    }

    /// The spec in a deleted version's tombstone.
    pub fn tombstone_spec(&self, record: &VersionRecord) -> Result<Value> {
        self.catalog.read_json(&keys::tombstone(&record.pipeline, record.number)).map(Option::unwrap_or_default)
    }

    fn check_unused(&self, record: &VersionRecord, protection: Protection) -> Result<()> {
        let pipeline = self.pipeline(&record.pipeline)?;
        let refuse = |why: String, remedy: &str| {
            Err(Reason::VersionInUse.because(format_args!("{record} {why}")).remedy(remedy))
        };
        if pipeline.aliases_of(record.number).next().is_some() {
            let aliases = some_of(pipeline.aliases_of(record.number));
            return refuse(format!("is what {aliases} points to"), "Move the alias, or run `fitstore alias remove`");
        }
        if protection == Protection::Override {
            return Ok(());
        }
        if let Some(child) = pipeline.children_of(record.digest).next() {
            return refuse(format!("is the parent of version {child}"), "To delete it anyway, use `--force`");
        }
        let filter =
            Filter { pipeline: Some(record.pipeline.clone()), version: Some(record.number), ..Filter::default() };
        let found = self.journal.search(&filter, FIRST_NUMBER, 1)?;
        match (found.records.first(), found.damage.first()) {
            (None, None) => Ok(()),
            (None, Some(damage)) => {
                refuse(format!("may have answered requests: {damage}"), "To delete it anyway, use `--force`")
            }
            (Some(first), _) => refuse(
                format!("has answered requests in the journal, the first at {:.0}", first.time),
                "Without it they can still be traced, but not verified. To delete it anyway, use `--force`",
            ),
        }
    }
}
