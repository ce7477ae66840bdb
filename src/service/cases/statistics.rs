//! Records distributions, compares them with training, and corrects for the difference.

use std::collections::BTreeMap;

use bytes::Bytes;
use fitstore_core::artifact::Lineage;
use fitstore_core::digest::Digest;
use fitstore_core::error::Result;
use fitstore_core::fit::Settings;
use fitstore_core::fit::rounds::Partial;
use fitstore_core::monitor::{ColumnDrift, EncodingMove, EncodingSkill, Observation, Observer, drift, skills};
use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::Plan;
use fitstore_registry::report;
use fitstore_registry::splits::{ChildOrder, Existing, Observed, Splits};
use jiff::Timestamp;

use super::compare::compare;
use super::describe::Listing;
use super::keep::Kept;
use crate::service::payload::join;
use crate::service::threads::as_fit;
use crate::service::{EncodedRows, Work, to};

/// Where an observation goes.
pub struct ObserveOrder {
    /// A version. The split belongs to its original fit.
    pub reference: String,
    /// The split's name.
    pub split: String,
    /// What to do if the split already holds other rows.
    pub existing: Existing,
}

/// How far a split is from training.
pub struct Drifted {
    /// The version whose training it was compared with.
    pub listing: Listing,
    /// The split's rows.
    pub rows: u64,
    /// The worst first.
    pub columns: Vec<ColumnDrift>,
    /// How many of the rows have labels.
    pub labelled_rows: u64,
    /// How well each target encoding predicts those, with the greatest fall first.
    pub encodings: Vec<EncodingSkill>,
}

/// The child version to make.
pub struct ResmoothOrder {
    /// Its parent.
    pub reference: String,
    /// The splits to add.
    pub splits: Vec<String>,
    /// What they change.
    pub method: Method,
    /// A new smoothing, as a spec would write it.
    pub smoothing: Option<String>,
    /// Whether to leave out the splits that the parent used.
    pub from_training: bool,
    /// The caller's own notes, for the lineage.
    pub labels: BTreeMap<String, String>,
}

/// A child version.
pub struct Resmoothed {
    /// The child.
    pub kept: Kept,
    /// How far its encodings are from its parent's.
    pub encodings: Vec<EncodingMove>,
}

impl Work<to::ObserveSplit> {
    /// Records the distribution of `batches`.
    pub fn observe_rows(
        &self,
        order: &ObserveOrder,
        batches: impl Iterator<Item = Result<impl EncodedRows>>,
    ) -> Result<Observed> {
        self.observe(order, |plan, _, settings| {
            let job = settings.job.clone();
            let mut observer = Observer::new(plan, settings)?;
            job.reserve(0)?;
            for rows in batches {
                observer.push(&as_fit(|| rows?.decode())?)?;
            }
            observer.finish()
        })
    }

    /// Records a distribution that workers have summarised, which comes in `chunks`.
    pub fn observe_summary(
        &self,
        order: &ObserveOrder,
        chunks: impl Iterator<Item = Result<Bytes>>,
    ) -> Result<Observed> {
        self.observe(order, |plan, digest, settings| {
            let summary = join(chunks, &settings.job)?;
            // It is decoded, then added to a blank distribution, which is encoded again.
            let mut lease = settings.job.lease();
            lease.resize(3 * summary.len(), 3 * summary.len() + 2 * plan.fit().training().bytes())?;
            let partial = Partial::from_bytes(&summary)?;
            drop(summary);
            let (_, whole) = Partial::merge_observed(digest, plan.fit().training(), vec![partial])?;
            lease.resize(whole.distribution.bytes(), 0)?;
            lease.keep();
            Ok(whole)
        })
    }

    /// Records what `measure` makes with the version's plan and digest.
    fn observe(
        &self,
        order: &ObserveOrder,
        measure: impl FnOnce(&Plan, Digest, Settings) -> Result<Observation>,
    ) -> Result<Observed> {
        let registry = self.registry();
        registry.versions.require_writable()?;
        let version = self.resolve(&order.reference)?;
        Splits::check_observable(&version, &order.split)?;
        let settings = self.settings();
        let job = settings.job.clone();
        // Observing starts from a copy of the training categories, which is smaller than the plan.
        job.reserve(registry.versions.plan_bytes(&version) + 2 * version.record.bytes)?;
        let observation = measure(&*registry.versions.plan_for(&job, &version)?, version.record.digest, settings)?;
        registry.splits.observe(&job, &version, &order.split, &observation, order.existing)
    }
}

impl Work<to::GetDrift> {
    /// Compares a split, or the traffic `since` a time, with training.
    pub fn drift(&self, reference: &str, split: &str, since: Option<Timestamp>) -> Result<Drifted> {
        let registry = self.registry();
        let version = self.resolve(reference)?;
        let job = self.job();
        job.reserve(registry.versions.plan_bytes(&version) + registry.splits.bytes(&version.record, split))?;
        let distribution = registry.splits.distribution(&job, &version, split, since)?;
        let plan = registry.versions.plan_for(&job, &version)?;
        Ok(Drifted {
            listing: Listing::of(registry, version),
            rows: distribution.rows,
            columns: drift(&plan, &distribution),
            labelled_rows: distribution.labelled_rows(),
            encodings: skills(&plan, &distribution),
        })
    }
}

impl Work<to::ResmoothVersion> {
    /// Makes a child version from the training statistics and recorded splits.
    pub fn resmooth(&self, order: ResmoothOrder) -> Result<Resmoothed> {
        let registry = self.registry();
        let smoothing = order.smoothing.map(|text| text.parse()).transpose()?;
        let lineage = Lineage { labels: order.labels, caller: self.caller().to_owned(), ..Lineage::default() };
        let parent = self.resolve(&order.reference)?;
        let job = self.job();
        let how =
            ChildOrder { names: &order.splits, method: order.method, smoothing, from_training: order.from_training };
        let child = registry.splits.resmooth(&job, &parent, how, lineage)?;
        let encodings = compare(registry, &job, &parent, &child.version)?.encodings;
        Ok(Resmoothed { kept: Kept::of(registry, child)?, encodings })
    }
}

impl Work<to::GetReport> {
    /// A version's report, as one HTML page.
    pub fn report(&self, reference: &str) -> Result<String> {
        report::render(&self.registry().splits, &self.job(), &self.resolve(reference)?)
    }
}
