//! Turns fits into versions and drafts.

use std::sync::Arc;

use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::error::{Result, unless_damaged};
use jiff::Timestamp;

use super::numbering::Restored;
use super::reading::Versions;
use super::reference::check_name;
use super::version::{Parent, Version, VersionRecord};
use super::writing::Writing;
use crate::budget::Budget;
use crate::keys;

/// The oldest drafts are evicted beyond this many, or beyond [`Budget::drafts`].
const MOST_DRAFTS: usize = 256;

/// The result of storing a fit.
#[derive(Debug)]
pub struct Added {
    /// The version or draft.
    pub version: Arc<Version>,
    /// False if the pipeline already had this digest.
    pub is_new: bool,
}

impl Versions {
    /// Stores a fit as the pipeline's next version, unless it already has one with this digest.
    /// If that one is damaged, it is mended.
    pub fn store(&self, pipeline: &str, artifact: Artifact, lineage: Lineage) -> Result<Added> {
        self.begin_change()?.add(pipeline, artifact, lineage)
    }

    /// Holds a fit in memory as a draft, which its digest names until it is evicted.
    pub fn store_draft(&self, pipeline: &str, artifact: Artifact, lineage: Lineage) -> Result<Added> {
        self.require_writable()?;
        let writing = self.writing();
        let record = writing.record(pipeline, 0, &artifact, lineage)?;
        let version = Version::with(record, Some(artifact));
        let mut is_new = true;
        writing.update(|snapshot| {
            let drafts = &mut snapshot.drafts;
            is_new = drafts.extract_if(.., |draft| draft.is_same_fit(&version)).count() == 0;
            let bytes = |drafts: &[Arc<Version>]| {
                drafts.iter().chain([&version]).map(|draft| draft.record.bytes).sum::<usize>()
            };
            while drafts.len() >= MOST_DRAFTS || (!drafts.is_empty() && bytes(drafts) > Budget::drafts()) {
                drafts.remove(0);
            }
            drafts.push(version.clone());
        });
        Ok(Added { version, is_new })
    }

    /// Makes a draft a version. A version is returned as it is.
    pub fn publish(&self, version: &Arc<Version>) -> Result<Added> {
        match &version.draft {
            Some(artifact) => self.store(&version.record.pipeline, artifact.clone(), version.record.lineage.clone()),
            None => Ok(Added { version: version.clone(), is_new: false }),
        }
    }
}

impl Writing<'_> {
    /// See [`Versions::store`].
    pub fn add(&self, pipeline: &str, artifact: Artifact, lineage: Lineage) -> Result<Added> {
        let known = self.pipeline(pipeline).unwrap_or_default();
        if let Some(version) = known.with_digest(artifact.digest()) {
            return match unless_damaged(self.fit_bytes(version))? {
                Some(_) => Ok(Added { version: version.clone(), is_new: false }),
                None => self.mend(version.record.clone(), artifact),
            };
        }
        for &number in known.unreadable.keys() {
            let fit = unless_damaged(self.catalog().get(&keys::fit(pipeline, number)))?.flatten();
            if fit.is_some_and(|fit| fit == *artifact.bytes()) {
                return self.mend(self.record(pipeline, number, &artifact, lineage)?, artifact);
            }
        }
        let lowest = Restored::read(&self.store)?.map_or(1, |restored| restored.first_number);
        let record = self.record(pipeline, lowest.max(known.highest_number() + 1), &artifact, lineage)?;
        Ok(Added { version: self.insert(record, artifact)?, is_new: true })
    }

    fn mend(&self, record: VersionRecord, artifact: Artifact) -> Result<Added> {
        let version = self.insert(record, artifact)?;
        tracing::warn!("{} was damaged, and is now mended", version.record);
        Ok(Added { version, is_new: false })
    }

    fn record(&self, pipeline: &str, number: u64, artifact: &Artifact, lineage: Lineage) -> Result<VersionRecord> {
        check_name("pipeline", pipeline)?;
        lineage.check()?;
        let fit = artifact.plan().fit();
        let known = self.pipeline(pipeline).unwrap_or_default();
        let parent = fit.descent().map(|descent| Parent {
            number: known.with_digits(&descent.parent.hex()).last().map(|version| version.record.number),
            digest: descent.parent,
            origin: descent.origin,
            method: descent.method,
            splits: descent.splits.iter().map(|split| split.name.clone()).collect(),
            methods: descent.splits.iter().map(|split| split.method).collect(),
        });
        Ok(VersionRecord {
            pipeline: pipeline.to_owned(),
            number,
            digest: artifact.digest(),
            created: Timestamp::now(),
            deleted: None,
            rows: fit.training().rows,
            features: artifact.plan().names().count(),
            bytes: artifact.bytes().len(),
            parent,
            lineage,
        })
    }
}
