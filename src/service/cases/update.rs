//! Gives a version with windows newer rows, and keeps the child. An update that fails or is cancelled keeps nothing.

use std::sync::Arc;

use fitstore_core::artifact::Lineage;
use fitstore_core::error::Result;
use fitstore_core::frame::Features;
use fitstore_core::memory::{Lease, Leased};
use fitstore_core::update::{UpdateRules, Updater};
use fitstore_registry::versions::{Version, check_alias_name};

use super::keep::Kept;
use crate::service::threads::as_fit;
use crate::service::{EncodedRows, Work, to};

/// What a caller says of an update, besides its rows.
pub struct UpdateOrder {
    /// The version to start from.
    pub reference: String,
    /// Which periods the rows replace.
    pub rules: UpdateRules,
    /// The alias to move from the parent to the child.
    pub alias: Option<String>,
    /// Whether the rows' own features are wanted.
    pub with_features: bool,
    /// Only its source and labels are used.
    pub lineage: Lineage,
}

/// An update that is taking its rows.
pub struct Updating {
    work: Work<to::UpdateVersion>,
    parent: Arc<Version>,
    alias: Option<String>,
    lineage: Lineage,
    updater: Updater,
    _parent_room: Lease,
}

impl Work<to::UpdateVersion> {
    /// Checks all that can be checked without rows.
    pub fn begin(self, order: UpdateOrder) -> Result<Updating> {
        let UpdateOrder { reference, rules, alias, with_features, lineage: Lineage { source, labels, .. } } = order;
        alias.as_deref().map_or(Ok(()), check_alias_name)?;
        let parent = self.resolve(&reference)?;
        // The child's training file is its parent's.
        let lineage = Lineage { source, labels, caller: self.caller().to_owned(), ..parent.record.lineage.clone() };
        lineage.check()?;
        let settings = self.settings();
        let Leased { value: artifact, lease } = self.registry().versions.to_update(&settings.job, &parent)?;
        let updater = Updater::new(artifact, rules, settings)?;
        let updater = if with_features { updater.with_features() } else { updater };
        Ok(Updating { work: self, parent, alias, lineage, updater, _parent_room: lease })
    }
}

impl Updating {
    /// Takes the next rows.
    pub fn push(&mut self, rows: impl EncodedRows) -> Result<()> {
        self.updater.push(&as_fit(|| rows.decode())?)
    }

    /// Makes the child, and keeps it once `deliver` has taken any features, in batches of at most `cells` values.
    pub fn finish(self, cells: usize, mut deliver: impl FnMut(Features) -> Result<()>) -> Result<Kept> {
        let updated = self.updater.finish()?;
        let mut batches = updated.features(cells);
        std::iter::from_fn(|| as_fit(|| batches.next())).try_for_each(|features| deliver(features?))?;
        self.work.cancel.check()?;
        let registry = self.work.registry();
        let child = updated.artifact.clone();
        Kept::of(registry, registry.versions.store_update(&self.parent, child, self.lineage, self.alias.as_deref())?)
    }
}
