//! Makes child versions from recorded splits.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::error::{Reason, Result};
use fitstore_core::memory::{Job, Leased};
use fitstore_core::monitor::Resmoothing;
use fitstore_core::steps::target_encoding::{Method, Smoothing};
use fitstore_core::transform::Plan;

use super::named::{Splits, TRAIN, too_large};
use crate::versions::{Added, LOADING, Version};

/// How a child is to differ from its parent.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChildOrder<'a> {
    /// The splits to add.
    pub names: &'a [String],
    /// What they change.
    pub method: Method,
    /// A new m, or a new rule for it.
    pub smoothing: Option<Smoothing>,
    /// Whether to leave out the splits that the parent used.
    pub from_training: bool,
}

impl Splits {
    /// Stores a child of `parent`, made from its statistics and recorded splits.
    pub fn resmooth(&self, job: &Job, parent: &Arc<Version>, order: ChildOrder<'_>, lineage: Lineage) -> Result<Added> {
        let ChildOrder { names, method, smoothing, from_training } = order;
        parent.require_published()?;
        if parent.record.windows.is_some() {
            return Err(Reason::InvalidRequest
                .because(format_args!("{} has windows, so it cannot be re-smoothed", parent.record))
                .remedy("Give it newer rows with `fitstore update`, or fit it again"));
        }
        // The child holds a copy of each split and new tables, which are then encoded.
        let read: usize = names.iter().map(|name| self.bytes(&parent.record, name)).sum();
        job.reserve(self.versions.plan_bytes(parent) + LOADING * parent.record.bytes + 3 * read)?;
        self.versions.require_live(&parent.record)?;
        let plan = self.versions.plan_for(job, parent)?;
        let mut splits = Vec::new();
        let mut leases = Vec::new();
        for name in names.iter().collect::<BTreeSet<_>>() {
            if name == TRAIN {
                return Err(Reason::InvalidRequest
                    .because("re-smoothing always includes `train`")
                    .remedy("Name only the other splits"));
            }
            let Leased { value, lease } = self.distribution(job, parent, name, None)?;
            splits.push((name.clone(), value));
            leases.push(lease);
        }
        let resmoothing = Resmoothing { splits, method, smoothing, from_training };
        let _child = job.need(plan.resmoothing_bytes(&resmoothing)).map_err(too_large)?;
        let child = Artifact::new(Arc::new(Plan::new(plan.resmooth(parent.record.digest, resmoothing)?)?));
        job.cancel().check()?;
        // The child's training file is its parent's.
        let Lineage { source, source_fingerprint, decimal_comma, .. } = parent.record.lineage.clone();
        let lineage = Lineage { source, source_fingerprint, decimal_comma, ..lineage };
        self.versions.begin_change_to(&parent.record)?.add(&parent.record.pipeline, child, lineage)
    }
}
