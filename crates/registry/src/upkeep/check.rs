//! Reads the whole store, to find damage before a request does.

use std::collections::BTreeSet;

use fitstore_core::artifact::PartCache;
use fitstore_core::error::{Error, Result};
use fitstore_core::memory::Job;

use crate::keys;
use crate::splits::read_distribution;
use crate::store::journal::Answerer;
use crate::versions::{LOADING, Versions};

/// What a check found.
#[derive(Debug, Default)]
pub struct Findings {
    /// The versions that were loaded.
    pub versions: u64,
    /// The journal's whole records.
    pub records: u64,
    /// The journal's writes that were cut short. Their requests failed, so nothing is lost.
    pub torn: u64,
    /// What is damaged.
    pub problems: Vec<String>,
    /// The losses that a repair has recorded.
    pub losses: Vec<String>,
}

/// Proves the catalog whole, loads every version from disk, reads every split and journal
/// record, and looks up each version that the journal names.
pub fn check(versions: &Versions, job: &Job) -> Result<Findings> {
    let pipelines = versions.pipelines();
    let sizes = pipelines.values().flat_map(|pipeline| pipeline.live()).map(|version| version.record.bytes);
    let _room = job.estimate(sizes.fold(versions.largest_value(), usize::max) * LOADING)?;
    let journal = versions.store.journal.check()?;
    let mut findings = Findings {
        versions: 0,
        records: journal.records,
        torn: journal.torn,
        problems: [versions.catalog().check()?, journal.damage].concat(),
        losses: journal.losses,
    };
    for pipeline in versions.pipelines().values() {
        findings.problems.extend(pipeline.unreadable.values().map(ToString::to_string));
        // Each update stays in memory until the next is read, so that the parts that they share are read once.
        let shared = PartCache::default();
        let mut previous = None;
        for version in pipeline.live() {
            match versions.read(version, &shared) {
                Ok(artifact) => {
                    findings.versions += 1;
                    if version.record.windows.is_some() {
                        previous.replace(artifact);
                    }
                }
                Err(error) => findings.problems.push(error.to_string()),
            }
        }
    }
    findings
        .problems
        .extend(unreadable_values(versions)?.iter().map(|(key, error)| format!("cannot read {key}: {error}")));
    for answerer in forgotten(versions, journal.answerers) {
        let is_recorded = versions.catalog().size(&keys::forgotten(&answerer))?.is_some();
        let list = if is_recorded { &mut findings.losses } else { &mut findings.problems };
        list.push(describe(&answerer));
    }
    Ok(findings)
}

/// The keys, of anything but versions and their fits, whose values cannot be read.
pub(super) fn unreadable_values(versions: &Versions) -> Result<Vec<(String, Error)>> {
    let read = |key: &str| match key.starts_with(keys::DISTRIBUTIONS) || key.starts_with(keys::TRAFFIC) {
        true => read_distribution(versions.catalog(), key).map(drop),
        false if key.starts_with(keys::TOMBSTONES) => versions.catalog().read_json::<serde_json::Value>(key).map(drop),
        false => versions.catalog().get(key).map(drop),
    };
    let keys = versions.catalog().keys("")?.into_iter();
    let others = keys.filter(|key| ![keys::VERSIONS, keys::FITS, keys::PARTS].iter().any(|it| key.starts_with(it)));
    Ok(others.filter_map(|key| read(&key).err().map(|error| (key, error))).collect())
}

/// Those of `answerers` that the catalog lacks, or has another fit for.
pub(super) fn forgotten(versions: &Versions, answerers: BTreeSet<Answerer>) -> impl Iterator<Item = Answerer> {
    answerers.into_iter().filter(|Answerer { pipeline, version, digest }| {
        let pipeline = versions.pipeline(pipeline).unwrap_or_default();
        *version > 0
            && !pipeline.unreadable.contains_key(version)
            && pipeline.versions().get(version).is_none_or(|known| known.record.digest != *digest)
    })
}

pub(super) fn describe(Answerer { pipeline, version, digest }: &Answerer) -> String {
    format!("the catalog lacks {pipeline}@{version} with the digest {digest}, which the journal says has answered")
}
