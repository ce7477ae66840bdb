//! Stores an update, and has an alias follow it.

use std::sync::Arc;

use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::error::{Reason, Result};
use fitstore_core::memory::{Job, Leased};
use jiff::Timestamp;

use super::alias::{AliasAction, AliasMove};
use super::reading::Versions;
use super::storing::Added;
use super::version::Version;

impl Versions {
    /// A version, in the form that an update starts from.
    pub fn to_update(&self, job: &Job, parent: &Arc<Version>) -> Result<Leased<Artifact>> {
        self.require_writable()?;
        parent.require_published()?;
        // While its plan is held, none of its parts is read again.
        let Leased { value: _plan, lease } = self.plan_for(job, parent)?;
        Ok(lease.of(self.read(parent, &self.shared)?))
    }

    /// Stores the `child` of `parent`, unless the pipeline has it, and moves `alias` from one to the other.
    /// If the alias points to neither, nothing changes.
    pub fn store_update(
        &self,
        parent: &Version,
        child: Artifact,
        lineage: Lineage,
        alias: Option<&str>,
    ) -> Result<Added> {
        let parent = &parent.record;
        let name = &parent.pipeline;
        let writing = self.begin_change_to(parent)?;
        let known = self.pipeline(name)?;
        let stored = known.with_digest(child.digest()).map(|version| version.record.number);
        let behind = alias.filter(|alias| stored.is_none() || known.target_of(alias) != stored);
        if let Some(alias) = behind.filter(|alias| known.target_of(alias) != Some(parent.number)) {
            let target = known.target_of(alias).map_or("no version".to_owned(), |number| format!("version {number}"));
            return Err(Reason::DigestMismatch
                .because(format_args!("{name}@{alias} points to {target}, and not to {parent}, so nothing was stored"))
                .remedy("Update the version that the alias points to, or leave out `--alias`"));
        }
        let caller = lineage.caller.clone();
        let aim = |number| {
            Some(AliasMove {
                pipeline: name.clone(),
                alias: behind?.to_owned(),
                time: Timestamp::now(),
                action: AliasAction::Set,
                version: Some(number),
                previous: Some(parent.number),
                caller: caller.clone(),
            })
        };
        let added = writing.add_with(name, child, lineage, aim)?;
        if let Some(change) = aim(added.version.record.number).filter(|_| !added.is_new) {
            self.plan(&added.version)?;
            writing.write_moves(known.histories()[&change.alias].len(), &[change])?;
        }
        Ok(added)
    }
}
