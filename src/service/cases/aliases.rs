//! Moves aliases, and tells their history.

use fitstore_core::digest::Digest;
use fitstore_core::error::Result;
use fitstore_registry::Registry;
use fitstore_registry::versions::{AliasMove, FeatureCheck, Reference};
use jiff::Timestamp;

use crate::service::{Work, to};

/// A move of an alias, with the digest that it came to mean.
pub struct ResolvedMove {
    /// The move.
    pub change: AliasMove,
    /// `None` if the alias was removed.
    pub digest: Option<Digest>,
}

impl Work<to::MoveAlias> {
    /// Points an alias at `version`: a number, `latest`, another alias or a digest.
    pub fn set(&self, pipeline: &str, alias: &str, version: &str, check: FeatureCheck) -> Result<ResolvedMove> {
        let registry = self.registry();
        resolve(registry, registry.versions.set_alias(alias, Reference::new(pipeline, version)?, check, self.caller())?)
    }

    /// Undoes an alias's latest move that still stands.
    pub fn roll_back(&self, pipeline: &str, alias: &str, check: FeatureCheck) -> Result<ResolvedMove> {
        resolve(self.registry(), self.registry().versions.rollback_alias(pipeline, alias, check, self.caller())?)
    }

    /// Makes an alias mean nothing.
    pub fn remove(&self, pipeline: &str, alias: &str) -> Result<ResolvedMove> {
        resolve(self.registry(), self.registry().versions.remove_alias(pipeline, alias, self.caller())?)
    }
}

impl Work<to::ListAliasMoves> {
    /// An alias's moves, oldest first, or only the one in force `at` a time.
    pub fn moves(&self, pipeline: &str, alias: &str, at: Option<Timestamp>) -> Result<Vec<ResolvedMove>> {
        let registry = self.registry();
        let moves = match at {
            Some(time) => vec![registry.versions.alias_at(pipeline, alias, time)?],
            None => registry.versions.alias_history(pipeline, alias)?,
        };
        moves.into_iter().map(|change| resolve(registry, change)).collect()
    }
}

fn resolve(registry: &Registry, change: AliasMove) -> Result<ResolvedMove> {
    let pipeline = registry.versions.pipeline(&change.pipeline)?;
    let target = change.version.and_then(|number| pipeline.versions().get(&number));
    Ok(ResolvedMove { digest: target.map(|version| version.record.digest), change })
}
