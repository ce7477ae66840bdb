//! Turns fits into versions and drafts.

use std::sync::Arc;

use jiff::Timestamp;

use super::budget::Budget;
use super::reference::check_name;
use super::version::{Lineage, Parent, Version, VersionRecord};
use super::{Registry, keys};
use crate::digest::Digest;
use crate::error::{Reason, Result, unless_damaged};
use crate::pipeline::{Fit, Plan};
use crate::store::Edit;

/// The oldest drafts are evicted beyond this many, or beyond [`Budget::drafts`].
const MOST_DRAFTS: usize = 256;

/// A fit on its way into a pipeline.
#[derive(Debug)]
pub struct Candidate {
    plan: Arc<Plan>,
    pub(super) bytes: Vec<u8>,
    digest: Digest,
}

impl Candidate {
    /// A fit made here.
    pub fn new(plan: Arc<Plan>) -> Self {
        let bytes = plan.fit().to_bytes();
        Self { plan, digest: Digest::of(&bytes), bytes }
    }

    /// The fit, ready to serve.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Its digest.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// A fit in its stored form, which must have the digest `expected`.
    pub(super) fn from_bytes(bytes: Vec<u8>, expected: Digest) -> Result<Self> {
        let digest = Digest::of(&bytes);
        if digest != expected {
            return Err(
                Reason::Damaged.because(format_args!("the fit's bytes have the digest {digest}, not {expected}"))
            );
        }
        Ok(Self { plan: Arc::new(Plan::new(Fit::from_bytes(&bytes)?)?), bytes, digest })
    }
}

/// The result of storing a fit.
#[derive(Debug)]
pub struct Stored {
    /// The version or draft.
    pub version: Arc<Version>,
    /// False if the pipeline already had this digest.
    pub is_new: bool,
}

impl Registry {
    /// Stores a fit as the pipeline's next version, unless it already has one with this digest.
    /// If that one is damaged, it is mended.
    pub fn store(&self, pipeline: &str, candidate: Candidate, lineage: Lineage) -> Result<Stored> {
        let _writing = self.begin_change()?;
        self.add(pipeline, candidate, lineage)
    }

    /// As [`Self::store`]. The caller holds the writer's lock.
    pub(super) fn add(&self, pipeline: &str, candidate: Candidate, lineage: Lineage) -> Result<Stored> {
        let known = self.pipeline(pipeline).unwrap_or_default();
        if let Some(version) = known.with_digest(candidate.digest) {
            let version = match unless_damaged(self.fit_bytes(version))? {
                Some(_) => version.clone(),
                None => self.mend(version.record.clone(), candidate)?,
            };
            return Ok(Stored { version, is_new: false });
        }
        for &number in known.unreadable.keys() {
            if unless_damaged(self.catalog.get(&keys::fit(pipeline, number)))?.flatten().as_ref()
                == Some(&candidate.bytes)
            {
                let record = self.record(pipeline, number, &candidate, lineage)?;
                return Ok(Stored { version: self.mend(record, candidate)?, is_new: false });
            }
        }
        let record = self.record(pipeline, self.next_number(&known)?, &candidate, lineage)?;
        Ok(Stored { version: self.insert(record, Some(candidate))?, is_new: true })
    }

    /// Stores a damaged version again. The caller holds the writer's lock.
    fn mend(&self, record: VersionRecord, candidate: Candidate) -> Result<Arc<Version>> {
        let version = self.insert(record, Some(candidate))?;
        tracing::warn!("{} was damaged, and is now mended", version.record);
        Ok(version)
    }

    /// Puts a version on disk, in the cache and in the snapshot. The caller holds the writer's lock.
    /// A follower has no `candidate` for one that is damaged on its hub.
    pub(super) fn insert(&self, record: VersionRecord, candidate: Option<Candidate>) -> Result<Arc<Version>> {
        let (version, record) = (Version::new(record.clone()), keys::to_json(&record));
        let (pipeline, number) = (&version.record.pipeline, version.record.number);
        let mut edits = vec![Edit::Put(keys::version(pipeline, number), &record)];
        edits.extend(candidate.as_ref().map(|candidate| Edit::Put(keys::fit(pipeline, number), &candidate.bytes)));
        self.catalog.commit(&edits)?;
        candidate.into_iter().for_each(|candidate| self.keep(&version, candidate.plan));
        self.update(|snapshot| {
            snapshot.pipeline_mut(pipeline).put(version.clone());
            snapshot.drafts.retain(|draft| !is_same_fit(draft, &version));
        });
        tracing::info!(version = %version.record, digest = %version.record.digest, "stored");
        Ok(version)
    }

    /// Holds a fit in memory as a draft, which its digest names until it is evicted.
    pub fn store_draft(&self, pipeline: &str, candidate: Candidate, lineage: Lineage) -> Result<Stored> {
        let _writing = self.begin_change()?;
        let version = Version::new(self.record(pipeline, 0, &candidate, lineage)?);
        version.plan.store(Some(candidate.plan));
        let mut is_new = true;
        self.update(|snapshot| {
            let drafts = &mut snapshot.drafts;
            is_new = drafts.extract_if(.., |draft| is_same_fit(draft, &version)).count() == 0;
            let bytes = |drafts: &[Arc<Version>]| {
                drafts.iter().chain([&version]).map(|draft| draft.record.bytes).sum::<usize>()
            };
            while drafts.len() >= MOST_DRAFTS || (!drafts.is_empty() && bytes(drafts) > Budget::drafts()) {
                drafts.remove(0);
            }
            drafts.push(version.clone());
        });
        Ok(Stored { version, is_new })
    }

    /// Makes a draft a version. A version is returned as it is.
    pub fn publish(&self, draft: &Arc<Version>) -> Result<Stored> {
        if !draft.is_draft() {
            return Ok(Stored { version: draft.clone(), is_new: false });
        }
        let candidate =
            Candidate { plan: self.plan(draft)?, bytes: self.fit_bytes(draft)?, digest: draft.record.digest };
        self.store(&draft.record.pipeline, candidate, draft.record.lineage.clone())
    }

    fn record(&self, pipeline: &str, number: u64, candidate: &Candidate, lineage: Lineage) -> Result<VersionRecord> {
        check_name("pipeline", pipeline)?;
        lineage.check()?;
        let (fit, known) = (candidate.plan.fit(), self.pipeline(pipeline).unwrap_or_default());
        let parent = fit.descent().map(|descent| Parent {
            number: known.with_digits(&descent.parent.hex()).last().map(|version| version.record.number),
            digest: descent.parent,
            origin: descent.origin,
            method: descent.method,
            splits: descent.splits.iter().map(|(name, _)| name.clone()).collect(),
        });
        Ok(VersionRecord {
            pipeline: pipeline.to_owned(),
            number,
            digest: candidate.digest,
            created: Timestamp::now(),
            deleted: None,
            rows: fit.training().rows,
            features: candidate.plan.names().count(),
            bytes: candidate.bytes.len(),
            parent,
            lineage,
        })
    }
}

fn is_same_fit(a: &Version, b: &Version) -> bool {
    a.record.digest == b.record.digest && a.record.pipeline == b.record.pipeline
}
