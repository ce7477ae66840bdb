//! Deleting a version, without breaking the audit trail.

use std::sync::Arc;

use fitstore_core::error::{Reason, Result, some_of};
use jiff::Timestamp;
use serde_json::Value;

use super::reading::Versions;
use super::reference::Reference;
use super::version::{Version, VersionRecord};
use crate::keys;
use crate::store::journal::{FIRST_NUMBER, Filter};

/// Whether children and journal records stop a deletion. An alias always does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    /// They do.
    Enforce,
    /// They do not.
    Override,
}

impl Versions {
    /// Removes a version's fit and statistics, and leaves a tombstone with its digest, spec and
    /// lineage. What it learned is then in no file of the store, and its number is never used again.
    pub fn delete(&self, reference: Reference<'_>, protection: Protection) -> Result<Arc<Version>> {
        let writing = self.begin_change()?;
        let version = self.resolve(reference)?;
        version.require_published()?;
        self.check_unused(&version.record, protection)?;

        let spec = match self.plan(&version) {
            Ok(plan) => plan.fit().spec().to_json(),
            Err(_) if protection == Protection::Override => Value::Null,
            Err(error) => return Err(error.remedy("To delete it without keeping its spec, use `--force`")),
        };
        writing.bury(&[(VersionRecord { deleted: Some(Timestamp::now()), ..version.record.clone() }, spec)])?;
        self.find(Reference::pinned(reference.pipeline, version.record.number))
    }

    /// The spec in a deleted version's tombstone.
    pub fn tombstone_spec(&self, record: &VersionRecord) -> Result<Value> {
        self.catalog().read_json(&keys::tombstone(&record.pipeline, record.number)).map(Option::unwrap_or_default)
    }

    fn check_unused(&self, record: &VersionRecord, protection: Protection) -> Result<()> {
        let pipeline = self.pipeline(&record.pipeline)?;
        let refuse = |why: String, remedy: &str| {
            Err(Reason::VersionInUse.because(format_args!("{record} {why}")).remedy(remedy))
        };
        if pipeline.has_alias(record.number) {
            let aliases = some_of(pipeline.aliases_of(record.number));
            return refuse(format!("is what {aliases} points to"), "Move the alias, or run `fitstore alias remove`");
        }
        if protection == Protection::Override {
            return Ok(());
        }
        // An update holds all that it needs of its parent.
        if let Some(child) = pipeline.children_of(record.digest).next().filter(|_| record.windows.is_none()) {
            return refuse(format!("is the parent of version {child}"), "To delete it anyway, use `--force`");
        }
        let filter =
            Filter { pipeline: Some(record.pipeline.clone()), version: Some(record.number), ..Filter::default() };
        let found = self.store.journal.search(&filter, FIRST_NUMBER, 1)?;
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
