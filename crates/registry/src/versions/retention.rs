//! Removes the old updates that nothing needs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fitstore_core::error::{Result, unless_damaged};
use jiff::Timestamp;
use serde_json::Value;

use super::pipeline::Pipeline;
use super::reading::Versions;
use super::version::{Version, VersionRecord};

impl Versions {
    /// Deletes the updates that have been out of use since `time`, and that no record in the journal names.
    /// A follower leaves that to its hub.
    pub(crate) fn forget_updates_before(&self, time: Timestamp) -> Result<()> {
        if self.require_writable().is_err() || self.pipelines().values().all(|it| disused(it, time).is_empty()) {
            return Ok(());
        }
        let writing = self.begin_change()?;
        let answerers = self.store.journal.answerers()?;
        let answered: HashSet<_> = answerers.iter().map(|answerer| (&answerer.pipeline, answerer.version)).collect();
        for (name, pipeline) in &self.pipelines() {
            let mut specs = HashMap::new();
            let mut dead = Vec::new();
            for version in disused(pipeline, time) {
                let record = &version.record;
                if answered.contains(&(name, record.number)) {
                    continue;
                }
                let spec = specs.entry(record.family()).or_insert_with(|| self.spec_of(pipeline, record.family()));
                dead.push((VersionRecord { deleted: Some(Timestamp::now()), ..record.clone() }, spec.clone()?));
            }
            if !dead.is_empty() {
                writing.bury(&dead)?;
                tracing::info!("`--retain-for` removed {} of the updates of {name} from before {time:.0}", dead.len());
            }
        }
        Ok(())
    }

    /// The spec that a family shares, from the member that is likeliest to be in memory.
    fn spec_of(&self, pipeline: &Pipeline, family: u64) -> Result<Value> {
        let plan = pipeline.latest_of(family).map(|latest| unless_damaged(self.plan(latest))).transpose()?;
        Ok(plan.flatten().map(|plan| plan.fit().spec().to_json()).unwrap_or_default())
    }
}

/// The updates that were stored before `time`, and that no alias has pointed to since. A family's latest is never one.
fn disused(pipeline: &Pipeline, time: Timestamp) -> Vec<&Arc<Version>> {
    let moves = pipeline.histories().values().flatten().filter(|change| change.time >= time);
    let aliased: HashSet<u64> =
        moves.filter_map(|change| change.previous).chain(pipeline.aliases().map(|(_, number)| number)).collect();
    let mut families = HashSet::new();
    let superseded = pipeline.live().rev().filter(|version| !families.insert(version.record.family()));
    let is_disused = |record: &VersionRecord| {
        record.predecessor().is_some() && record.created < time && !aliased.contains(&record.number)
    };
    superseded.filter(|version| is_disused(&version.record)).collect()
}
