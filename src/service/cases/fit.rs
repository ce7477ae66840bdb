//! Fits a spec to rows, and keeps the fit. One that fails or is cancelled keeps nothing.

use std::panic::resume_unwind;

use fitstore_core::artifact::{Artifact, Lineage};
use fitstore_core::error::Result;
use fitstore_core::fit::{Fitter, TrainingSet};
use fitstore_core::frame::Features;
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_registry::versions::check_name;

use super::keep::{Keeping, Kept};
use crate::service::threads::as_fit;
use crate::service::{EncodedRows, Work, to};

/// What a caller says of a fit, besides its spec and rows.
pub struct FitOrder {
    /// The pipeline to add to. It is made if it is new.
    pub pipeline: String,
    /// Where the rows came from. Its caller is replaced by the one who was admitted.
    pub lineage: Lineage,
    /// Whether to make a version or a draft.
    pub keeping: Keeping,
}

/// A fit that is taking its rows.
pub struct Fitting {
    work: Work<to::FitPipeline>,
    order: FitOrder,
    fitter: Fitter,
}

impl Work<to::CheckSpec> {
    /// Checks `spec` as a fit would before its first row.
    pub fn check_spec(&self, spec: Spec) -> Result<Blueprint> {
        Blueprint::new(spec)
    }
}

impl Work<to::FitPipeline> {
    /// Checks all that can be checked without rows.
    pub fn begin(self, blueprint: Blueprint, mut order: FitOrder) -> Result<Fitting> {
        self.registry().versions.require_writable()?;
        check_name("pipeline", &order.pipeline)?;
        order.lineage.caller = self.caller().to_owned();
        order.lineage.check()?;
        Ok(Fitting { fitter: Fitter::new(blueprint, self.settings()), work: self, order })
    }

    fn keep(&self, order: FitOrder, trained: TrainingSet, artifact: Artifact) -> Result<Kept> {
        self.cancel.check()?;
        let stored = order.keeping.store(self.registry(), &order.pipeline, artifact, order.lineage)?;
        // The fit's lease covers its stored form too, and so lasts until now.
        drop(trained);
        Kept::of(self.registry(), stored)
    }
}

impl Fitting {
    /// Takes the next training rows.
    pub fn push(&mut self, rows: impl EncodedRows) -> Result<()> {
        self.fitter.push(&as_fit(|| rows.decode())?)
    }

    /// Fits the rows, and keeps the fit.
    pub fn finish(self) -> Result<Kept> {
        let trained = self.fitter.finish()?;
        let artifact = artifact_of(&trained);
        self.work.keep(self.order, trained, artifact)
    }

    /// As [`finish`](Self::finish), but keeps the fit only once `deliver` has taken the training
    /// features. They come in batches of at most `cells` values, each made ready by `encode`.
    pub fn finish_with_features<T: Send>(
        self,
        cells: usize,
        encode: impl Fn(Features) -> Result<T> + Sync,
        deliver: impl FnOnce(&mut (dyn Iterator<Item = Result<T>> + Send)) -> Result<()>,
    ) -> Result<Kept> {
        let trained = self.fitter.finish()?;
        let artifact = std::thread::scope(|scope| {
            let artifact = scope.spawn(|| artifact_of(&trained));
            let mut batches = trained.features(cells).map(|features| encode(features?));
            let delivered = deliver(&mut std::iter::from_fn(|| as_fit(|| batches.next())));
            delivered.and(Ok(artifact.join().unwrap_or_else(|panic| resume_unwind(panic))))
        })?;
        self.work.keep(self.order, trained, artifact)
    }
}

/// Encodes and hashes a fit, which takes a while for a large one.
fn artifact_of(trained: &TrainingSet) -> Artifact {
    as_fit(|| Artifact::new(trained.plan().clone()))
}
