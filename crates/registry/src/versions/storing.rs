//! Turns fits into versions and drafts.

use std::sync::Arc;

use bytes::Bytes;
use fitstore_core::artifact::{Artifact, Lineage, Succession, parts_of};
use fitstore_core::digest::Digest;
use fitstore_core::error::{Result, unless_damaged};
use jiff::Timestamp;

use super::alias::AliasMove;
use super::numbering::Restored;
use super::reading::Versions;
use super::reference::check_name;
use super::version::{Parent, Predecessor, Version, VersionRecord, Windows};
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
        let version = Version::with(record, Some(artifact), Arc::default());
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
        self.add_with(pipeline, artifact, lineage, |_| None)
    }

    /// The same. If the version is new, the move that `aim` makes of its number is in the same commit.
    pub(super) fn add_with(
        &self,
        pipeline: &str,
        artifact: Artifact,
        lineage: Lineage,
        aim: impl FnOnce(u64) -> Option<AliasMove>,
    ) -> Result<Added> {
        let known = self.pipeline(pipeline).unwrap_or_default();
        if let Some(version) = known.with_digest(artifact.digest()) {
            let is_sound = unless_damaged(self.fit_bytes(version))?.is_some()
                && self.parts(pipeline).unreadable(artifact.parts().keys().copied())?.is_empty();
            return match is_sound {
                true => Ok(Added { version: version.clone(), is_new: false }),
                false => self.mend(version.record.clone(), artifact),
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
        let change = aim(record.number);
        Ok(Added { version: self.insert(record, &artifact, change.as_ref())?, is_new: true })
    }

    fn mend(&self, record: VersionRecord, artifact: Artifact) -> Result<Added> {
        let version = self.insert(record, &artifact, None)?;
        tracing::warn!("{} was damaged, and is now mended", version.record);
        Ok(Added { version, is_new: false })
    }

    fn record(&self, pipeline: &str, number: u64, artifact: &Artifact, lineage: Lineage) -> Result<VersionRecord> {
        check_name("pipeline", pipeline)?;
        lineage.check()?;
        let fit = artifact.plan().fit();
        let known = self.pipeline(pipeline).unwrap_or_default();
        let number_of = |digest: Digest| known.with_digits(&digest.hex()).last().map(|version| version.record.number);
        let size = |part| artifact.parts().get(&part).map_or_else(|| self.parts(pipeline).size(part), Bytes::len);
        let sizes: Vec<usize> = parts_of(artifact.bytes())?.into_iter().map(size).collect();
        let windows = fit.history().map(|history| {
            let origin = artifact.succession().map_or(artifact.digest(), |succession| succession.origin);
            let relative = known.live().rfind(|version| version.record.origin() == origin);
            let predecessor =
                |Succession { parent, origin }| Predecessor { number: number_of(parent), digest: parent, origin };
            Windows {
                rows_until: history.timeline().start(history.horizon().rows_until),
                labels_until: history.reads_labels().then(|| history.timeline().start(history.horizon().labels_until)),
                predecessor: artifact.succession().map(predecessor),
                family: relative.map_or(number, |relative| relative.record.family()),
                root_bytes: artifact.bytes().len(),
                fit_bytes: sizes[0],
            }
        });
        let parent = fit.descent().map(|descent| Parent {
            number: number_of(descent.parent),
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
            bytes: artifact.bytes().len() + sizes.iter().sum::<usize>(),
            parent,
            lineage,
            windows,
        })
    }
}
