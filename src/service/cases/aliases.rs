//! Moves aliases, and tells their history.

use jiff::Timestamp;

use crate::digest::Digest;
use crate::error::Result;
use crate::registry::{AliasMove, FeatureCheck, Reference, Registry};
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
        resolve(registry, registry.set_alias(alias, Reference::new(pipeline, version)?, check, self.caller())?)
    }

    /// Undoes an alias's latest move that still stands.
    pub fn roll_back(&self, pipeline: &str, alias: &str, check: FeatureCheck) -> Result<ResolvedMove> {
        resolve(self.registry(), self.registry().rollback_alias(pipeline, alias, check, self.caller())?)
    }

    /// Makes an alias mean nothing.
    pub fn remove(&self, pipeline: &str, alias: &str) -> Result<ResolvedMove> {
        resolve(self.registry(), self.registry().remove_alias(pipeline, alias, self.caller())?)
    }
}

impl Work<to::ListAliasMoves> {
    /// An alias's moves, oldest first, or only the one in force `at` a time.
    pub fn moves(&self, pipeline: &str, alias: &str, at: Option<Timestamp>) -> Result<Vec<ResolvedMove>> {
        let registry = self.registry();
        let moves = match at {
            Some(time) => vec![registry.alias_at(pipeline, alias, time)?],
            None => registry.alias_history(pipeline, alias)?,
        };
        moves.into_iter().map(|change| resolve(registry, change)).collect()
    }
}

fn resolve(registry: &Registry, change: AliasMove) -> Result<ResolvedMove> {
    let pipeline = registry.pipeline(&change.pipeline)?;
    let target = change.version.and_then(|number| pipeline.versions().get(&number));
    Ok(ResolvedMove { digest: target.map(|version| version.record.digest), change })
}
