//! Fitting and observing rows that are spread over many processes, in rounds.
//!
//! ```text
//! Progress ─▶ each partition: summarise ─▶ Partial ─▶ merge, as a tree ─▶ advance ─▶ Progress or Fit
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use serde::{Deserialize, Serialize};

use super::blueprint::Blueprint;
use super::distribution::Distribution;
use super::fitter::Fitter;
use super::folds::ROW_HASH;
use super::observe::Observation;
use super::settings::Settings;
use super::spec::Spec;
use super::trained::Trained;
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::format::Format;
use crate::stats::{Exchange, Summaries};

const PROGRESS: Format = Format { name: "job", magic: *b"FITSTORE.JOB", number: 1 };
const PARTIAL: Format = Format { name: "partial", magic: *b"FITSTORE.PRT", number: 1 };
/// Summaries are not stored, and their layout changes freely, so a job must use one release.
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const OBSERVATION: &str = "observation";

/// A distributed fit between two rounds: its spec, and the summaries that cover all its rows so far.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Progress {
    release: String,
    spec: String,
    /// That of the first round, which every later one must repeat.
    tally: Option<Tally>,
    known: Summaries,
}

/// What some partitions contributed to one round.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial {
    /// Identifies the spec and the round, or the fit being observed.
    round: Digest,
    partitions: BTreeSet<u64>,
    tally: Tally,
    summaries: Summaries,
}

/// Enough of some rows to notice if they change. Rows with other hashes would change folds, and be
/// encoded with their own labels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    rows: u64,
    /// The sum of each [`ROW_HASH`]'s upper half, which Spark too can add up without overflow.
    checksum: i64,
}

impl Tally {
    fn of(batch: &RecordBatch) -> Self {
        let hashes = batch.column_by_name(ROW_HASH).and_then(|hashes| hashes.as_primitive_opt::<Int64Type>());
        let checksum = hashes.map_or(0, |hashes| hashes.values().iter().map(|hash| hash >> 32).sum());
        Self { rows: batch.num_rows() as u64, checksum }
    }

    fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.checksum = self.checksum.wrapping_add(more.checksum);
    }
}

/// Where a round left a fit.
pub enum Advanced {
    /// It needs another.
    Again(Progress),
    /// It is done. The same progress gives each partition its training features.
    Done(Progress, Box<Trained>),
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
        let summaries = self.replay(Vec::new(), counted, settings)?.err().unwrap_or_default();
        Ok(Partial { round: self.round(), partitions: [partition].into(), tally, summaries })
    }

    /// Merges contributions to this round.
    pub fn merge(&self, partials: Vec<Partial>, settings: Settings) -> Result<Partial> {
        let (merged, parts) = Partial::gather(self.round(), partials)?;
        let summaries = self.replay(parts, std::iter::empty(), settings)?.err().unwrap_or_default();
        Ok(Partial { summaries, ..merged })
    }

    /// Ends this round, given the contributions of all its partitions.
    pub fn advance(mut self, partials: Vec<Partial>, settings: Settings) -> Result<Advanced> {
        let whole = self.merge(partials, settings.clone())?;
        if *self.tally.get_or_insert(whole.tally) != whole.tally {
            return Err(super::survey::changed_rows());
        }
        self.known.extend(whole.summaries);
        Ok(match self.replay(Vec::new(), std::iter::empty(), settings)? {
            Ok(trained) => Advanced::Done(self, trained.into()),
            Err(_) => Advanced::Again(self),
        })
    }

    /// The finished fit over one partition's rows, from which their training features follow.
    pub fn train(&self, batches: impl Iterator<Item = Result<RecordBatch>>, settings: Settings) -> Result<Trained> {
        self.replay(Vec::new(), batches, settings)?
            .map_err(|_| Reason::InvalidRequest.because("the fit needs another round"))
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
    ) -> Result<Result<Trained, Summaries>> {
        let exchange = Arc::new(Exchange::new(self.known.clone(), parts));
        let mut fitter = Fitter::in_exchange(Blueprint::new(Spec::parse(&self.spec)?)?, settings, exchange.clone())?;
        batches.try_for_each(|batch| fitter.push(&batch?))?;
        match fitter.finish() {
            Err(error) if error.reason() == Reason::Incomplete => Ok(Err(exchange.take_made())),
            finished => finished.map(Ok),
        }
    }
}

impl Partial {
    /// One partition's observation of the fit with this `digest`.
    pub fn observed(digest: Digest, partition: u64, observation: &Observation) -> Self {
        Self { round: digest, partitions: [partition].into(), ..Self::holding(digest, observation) }
    }

    /// Merges observations of the fit with this `digest`, whose training rows are `training`.
    pub fn merge_observed(digest: Digest, training: &Distribution, partials: Vec<Self>) -> Result<(Self, Observation)> {
        let (merged, parts) = Self::gather(digest, partials)?;
        let mut whole = Observation { distribution: training.blank(), fingerprint: 0 };
        for part in parts {
            let part: Observation = PARTIAL.decode(part.get(OBSERVATION).map_or(&[], |bytes| &bytes[..]))?;
            if !part.distribution.is_split_of(training) {
                return Err(Reason::InvalidRequest.because("the statistics are not those of this version"));
            }
            // A sum, so that the shape of the tree does not matter.
            whole.fingerprint =
                whole.fingerprint.wrapping_add(if part.distribution.rows == 0 { 0 } else { part.fingerprint });
            whole.distribution.absorb(&part.distribution)?;
        }
        Ok((Self { partitions: merged.partitions, ..Self::holding(digest, &whole) }, whole))
    }

    /// The form that it travels in.
    pub fn to_bytes(&self) -> Vec<u8> {
        PARTIAL.encode(self)
    }

    /// Reads that form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        PARTIAL.decode(bytes)
    }

    fn holding(round: Digest, observation: &Observation) -> Self {
        let summaries = [(OBSERVATION.to_owned(), PARTIAL.encode(observation).into())].into();
        Self { round, partitions: BTreeSet::new(), tally: Tally::default(), summaries }
    }

    /// The total of `partials` without its summaries, and theirs in order. One from another round
    /// is an error, and a repeated one counts once.
    fn gather(round: Digest, mut partials: Vec<Self>) -> Result<(Self, Vec<Summaries>)> {
        partials
            .sort_by_key(|partial| (partial.partitions.first().copied(), std::cmp::Reverse(partial.partitions.len())));
        let (mut total, mut parts) = (
            Self { round, partitions: BTreeSet::new(), tally: Tally::default(), summaries: Summaries::new() },
            Vec::new(),
        );
        for partial in partials {
            if partial.round != round {
                return Err(
                    Reason::InvalidRequest.because("some partial statistics are from another spec, round or version")
                );
            } else if partial.partitions.is_disjoint(&total.partitions) {
                total.partitions.extend(partial.partitions);
                total.tally.add(partial.tally);
                parts.push(partial.summaries);
            } else if !partial.partitions.is_subset(&total.partitions) {
                return Err(Reason::InvalidRequest
                    .because("two sets of partial statistics overlap, so neither can be left out"));
            }
        }
        Ok((total, parts))
    }
}
