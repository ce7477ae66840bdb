//! Every pipeline's versions and aliases at one moment, and how references resolve in it.

use std::sync::Arc;

use fitstore_core::digest::Digest;
use fitstore_core::error::{Error, Reason, Result, some_of};
use imbl::OrdMap;

use super::alias::AliasMove;
use super::pipeline::Pipeline;
use super::reference::{Reference, Selector};
use super::version::{Version, VersionRecord};
use crate::keys;
use crate::store::Catalog;

#[derive(Debug, Clone, Default)]
pub(super) struct Snapshot {
    pub pipelines: OrdMap<String, Arc<Pipeline>>,
    /// Oldest first.
    pub drafts: Vec<Arc<Version>>,
}

impl Snapshot {
    pub fn read(catalog: &Catalog) -> Result<Self> {
        let mut snapshot = Self::default();
        for (key, record) in catalog.read_each::<VersionRecord>(keys::VERSIONS)? {
            let (name, number) =
                keys::version_of(&key).ok_or_else(|| Reason::Damaged.because(format_args!("{key:?} is not a key")))?;
            let pipeline = snapshot.pipeline_mut(name);
            match record {
                Ok(record) => pipeline.put(Version::new(record)),
                Err(error) => drop(
                    pipeline
                        .unreadable
                        .insert(number, Reason::Damaged.because(format_args!("cannot load {name}@{number}: {error}"))),
                ),
            }
        }
        for change in catalog.read_all::<AliasMove>(keys::ALIAS_MOVES)? {
            snapshot.pipeline_mut(&change.pipeline).push(change);
        }
        Ok(snapshot)
    }

    pub fn pipeline_mut(&mut self, name: &str) -> &mut Pipeline {
        Arc::make_mut(self.pipelines.entry(name.to_owned()).or_default())
    }

    pub fn pipeline(&self, name: &str) -> Result<&Arc<Pipeline>> {
        self.pipelines.get(name).ok_or_else(|| {
            Reason::NotFound.because(format_args!(
                "there is no pipeline {name:?}; the store has {}",
                some_of(self.pipelines.keys())
            ))
        })
    }

    /// A live version is preferred to a draft with the same digest, and that to a deleted one.
    fn by_digest(&self, name: &str, digits: &str) -> Result<&Arc<Version>> {
        let versions = self.pipelines.get(name).into_iter().flat_map(|pipeline| pipeline.with_digits(digits));
        let drafts =
            self.drafts.iter().filter(|draft| draft.record.pipeline == name && draft.record.digest.starts_with(digits));
        let found: Vec<_> = versions.chain(drafts).collect();
        let problem = match found.iter().min_by_key(|version| (version.record.deleted.is_some(), version.is_draft())) {
            Some(best) if found.iter().all(|other| other.record.digest == best.record.digest) => return Ok(best),
            Some(_) => "several fits have a digest that starts so; give more digits",
            None => "no version or draft has this digest; a draft may have been evicted",
        };
        Err(Reason::NotFound.because(format_args!("{name}@{}{digits}: {problem}", Digest::PREFIX)))
    }

    pub fn find(&self, Reference { pipeline: name, selector }: Reference<'_>) -> Result<&Arc<Version>> {
        let (pipeline, number) = match selector {
            Selector::Digest(digits) => return self.by_digest(name, digits),
            Selector::Number(number) => (self.pipeline(name)?, Some(number)),
            Selector::Alias(alias) => self.pipeline(name).map(|pipeline| (pipeline, pipeline.target_of(alias)))?,
            Selector::Latest => self.pipeline(name).map(|pipeline| (pipeline, pipeline.latest()))?,
        };
        number.and_then(|number| pipeline.versions().get(&number)).ok_or_else(|| {
            number
                .and_then(|number| pipeline.unreadable.get(&number))
                .cloned()
                .unwrap_or_else(|| not_found(name, pipeline, selector))
        })
    }
}

/// A pipeline's latest version numbers, for a message.
fn describe(pipeline: &Pipeline) -> String {
    let mut numbers: Vec<String> =
        pipeline.live().rev().take(11).map(|version| version.record.number.to_string()).collect();
    if let Some(earlier) = numbers.get_mut(10) {
        *earlier = "…".to_owned();
    }
    numbers.reverse();
    if numbers.is_empty() {
        "it has no versions".to_owned()
    } else {
        format!("its versions are {}", numbers.join(", "))
    }
}

fn not_found(name: &str, pipeline: &Pipeline, selector: Selector<'_>) -> Error {
    let versions = describe(pipeline);
    let Selector::Alias(alias) = selector else {
        return Reason::NotFound.because(format_args!("{name} has no such version; {versions}"));
    };
    let latest = pipeline.latest().unwrap_or(1);
    let aliases = some_of(pipeline.aliases().map(|(alias, _)| alias));
    let reason = if alias == Reference::DEFAULT_ALIAS { Reason::NoDefaultAlias } else { Reason::NotFound };
    reason.because(format_args!("{name} has no alias {alias:?}; {versions}, and its aliases are {aliases}")).remedy(
        format_args!("Name a version, as in `{name}@{latest}`, or run `fitstore alias set {name} {alias} {latest}`"),
    )
}
