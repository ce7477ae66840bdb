//! A distributed fit between two rounds, and how each round moves it on.

use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::partial::{Partial, Tally};
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::fit::fitter::Fitter;
use crate::fit::settings::Settings;
use crate::fit::survey::changed_rows;
use crate::fit::training_set::TrainingSet;
use crate::format::Format;
use crate::spec::{Blueprint, Spec};
use crate::stats::{Cutoff, Exchange, Summaries};

const PROGRESS: Format = Format { name: "job", magic: *b"FITSTORE.JOB", number: 2 };
/// Summaries are not stored, and their layout changes freely, so a job must use one release.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A distributed fit between two rounds: its spec, and the summaries that cover all its rows so far.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Progress {
    release: String,
    spec: String,
    /// Fixed at the start, so that every process ends the rows at the same period.
    cutoff: Cutoff,
    /// That of the first round, which every later one must repeat.
    tally: Option<Tally>,
    known: Summaries,
}

/// Where a round left a fit.
pub enum Advanced {
    /// It needs another.
    Again(Progress),
    /// It is done. The same progress gives each partition its training features.
    Done(Progress, Box<TrainingSet>),
}

/// How far the ordinary fit got with what is known.
enum Replayed {
    Whole(Box<TrainingSet>),
    /// It has contributed these to the next round.
    Waiting(Summaries),
}

impl Replayed {
    fn into_summaries(self) -> Summaries {
        match self {
            Self::Whole(_) => Summaries::new(),
            Self::Waiting(summaries) => summaries,
        }
    }
}

impl Progress {
    /// Before the first round.
    pub fn new(blueprint: &Blueprint) -> Result<Self> {
        if let Some(&(step, _)) = blueprint.orders().first() {
            let error = Reason::InvalidSpec
                .because("`scheme = \"expanding\"` needs all the rows in one order, which partitions do not have");
            return Err(blueprint.spec.blame(step, error.remedy("Use `scheme = \"kfold\"`")));
        }
        Ok(Self {
            release: RELEASE.to_owned(),
            spec: blueprint.spec.to_json().to_string(),
            cutoff: blueprint.cutoff,
            tally: None,
            known: Summaries::new(),
        })
    }

    /// One partition's contribution to this round.
    pub fn summarise(
        &self,
        partition: u64,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        settings: Settings,
    ) -> Result<Partial> {
        let mut tally = Tally::default();
        let counted = batches.inspect(|batch| batch.iter().for_each(|batch| tally.add(Tally::of(batch))));
        let summaries = self.replay(Vec::new(), counted, settings)?.into_summaries();
        Ok(Partial { round: self.round(), partitions: [partition].into(), tally, summaries })
    }

    /// Merges contributions to this round.
    pub fn merge(&self, partials: Vec<Partial>, settings: Settings) -> Result<Partial> {
        let (merged, parts) = Partial::gather(self.round(), partials)?;
        let summaries = self.replay(parts, std::iter::empty(), settings)?.into_summaries();
        Ok(Partial { summaries, ..merged })
    }

    /// Ends this round, given the contributions of all its partitions.
    pub fn advance(mut self, partials: Vec<Partial>, settings: Settings) -> Result<Advanced> {
        let whole = self.merge(partials, settings.clone())?;
        if *self.tally.get_or_insert(whole.tally) != whole.tally {
            return Err(changed_rows());
        }
        self.known.extend(whole.summaries);
        Ok(match self.replay(Vec::new(), std::iter::empty(), settings)? {
            Replayed::Whole(rows) => Advanced::Done(self, rows),
            Replayed::Waiting(_) => Advanced::Again(self),
        })
    }

    /// The whole fit over one partition's rows, from which their training features follow.
    pub fn train(&self, batches: impl Iterator<Item = Result<RecordBatch>>, settings: Settings) -> Result<TrainingSet> {
        match self.replay(Vec::new(), batches, settings)? {
            Replayed::Whole(rows) => Ok(*rows),
            Replayed::Waiting(_) => Err(Reason::InvalidRequest.because("the fit needs another round")),
        }
    }

    /// The rows so far: none before the first round has ended, and then all.
    pub fn tally(&self) -> Tally {
        self.tally.unwrap_or_default()
    }

    /// The form that it travels in.
    pub fn to_bytes(&self) -> Vec<u8> {
        PROGRESS.encode(self)
    }

    /// Reads that form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let progress: Self = PROGRESS.decode(bytes)?;
        if progress.release == RELEASE {
            return Ok(progress);
        }
        Err(Reason::InvalidRequest
            .because(format_args!("the job began on fitstore {}, and this worker has {RELEASE}", progress.release))
            .remedy("Install one release everywhere"))
    }

    fn round(&self) -> Digest {
        Digest::of(&self.to_bytes())
    }

    /// Runs the ordinary fit as far as it can go: to its end, or to the summaries that it contributes.
    fn replay(
        &self,
        parts: Vec<Summaries>,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
        settings: Settings,
    ) -> Result<Replayed> {
        let exchange = Arc::new(Exchange::new(self.known.clone(), parts));
        let mut fitter = Fitter::in_exchange(
            Blueprint::new(Spec::parse(&self.spec)?)?.cut_off(self.cutoff)?,
            settings,
            exchange.clone(),
        )?;
        batches.try_for_each(|batch| fitter.push(&batch?))?;
        Ok(match fitter.finish_round()? {
            Some(rows) => Replayed::Whole(rows.into()),
            None => Replayed::Waiting(exchange.take_made()),
        })
    }
}
