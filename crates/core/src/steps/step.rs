//! What a kind of step implements, and the type-erased form that the pipeline drives.

use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fitted::{Fitted, Role, Shape, TrainingEncoder};
use crate::cancel::Cancel;
use crate::error::{Error, Reason, Result};
use crate::frame::{Category, Dictionary};
use crate::stats::{Outcome, Scan, Summary, TargetType, summarise};

/// A kind of step. The implementing type holds its options, as the spec writes them.
///
/// Every step fits one way: [`start`](Self::start) a [`Summary`], let the pipeline accumulate
/// and merge it, then [`finish`](Self::finish).
pub trait Step: Debug + Serialize + DeserializeOwned + Send + Sync {
    /// What it does to columns: `Maps`, `Encodes`, `Combines` or `Selects`.
    type Role: Role<Self::State>;
    /// What it needs to know of the training rows.
    type Stats: Summary;
    /// What it learned. This is stored, so its layout is part of the fit format.
    type State: Serialize + DeserializeOwned;

    /// Checks the options against each other and the spec's target, and says what else to read.
    fn check(&self, _target: Option<TargetType>) -> Result<Needs<'_>> {
        Ok(Needs::default())
    }

    /// The memory that fitting takes, where it grows with the data.
    fn bytes(&self, _context: &Context<'_>) -> usize {
        0
    }

    /// The summary of no rows.
    fn start(&self, context: &Context<'_>) -> Self::Stats;

    /// The fitted state.
    fn finish(&self, stats: &Self::Stats, context: &Context<'_>) -> Result<Self::State>;

    /// Whether a loaded state can be used without a panic. An imported one may hold anything.
    fn is_sound(_state: &Self::State) -> bool {
        true
    }

    /// What the training rows get, if serving's encoding would leak their labels to them.
    fn training(&self, _: &Self::Stats, _: &Self::State, _: &Context<'_>) -> Option<Box<dyn TrainingEncoder>> {
        None
    }
}

/// What a step asks of the pipeline besides its own columns.
#[derive(Debug, Clone, Copy, Default)]
pub struct Needs<'a> {
    /// Each row's label.
    pub labels: bool,
    /// Each row's fold.
    pub folds: bool,
    /// The rows in this order, as [`Context::sequence`].
    pub order: Option<&'a Order>,
    /// Categories that must have codes even if no training row has them.
    pub categories: &'a [Category],
    /// Its output's name, where that is not the input's.
    pub name: Option<&'a str>,
    /// Whether it writes several features for each column.
    pub expands: bool,
}

/// An order for the training rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// A permutation drawn from the folds' seed.
    Shuffle,
    /// As they came.
    Rows,
    /// By the times in this column.
    Column(String),
}

/// The training rows in some [`Order`].
#[derive(Debug)]
pub struct Sequence {
    /// The rows' positions.
    pub rows: Vec<u32>,
    /// Their labels, in the same order.
    pub labels: Vec<f64>,
    /// For a time order, whether each row has the same time as the one before.
    pub ties: Option<Vec<bool>>,
}

impl Sequence {
    /// The memory that each row takes.
    pub const ROW_BYTES: usize = size_of::<u32>() + size_of::<f64>() + size_of::<bool>();
}

/// What is known of a step's input before it is read.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// How many training rows there are.
    pub rows: usize,
    /// The names of the columns being read.
    pub names: &'a [String],
    /// The categories of an encoder's column.
    pub dictionary: &'a Dictionary,
    /// Whether summaries will leave this process, so that they must not hold rows.
    pub is_distributed: bool,
    /// How many folds there are.
    pub folds: usize,
    /// Whether any input depends on an out-of-fold encoding.
    pub out_of_fold: bool,
    /// The target, if the spec has one.
    pub outcome: Option<&'a Outcome>,
    /// The rows in the order that the step asked for.
    pub sequence: Option<&'a Sequence>,
    /// For a step whose `finish` is long.
    pub cancel: &'a Cancel,
}

impl Context<'_> {
    /// The target of a step that asked for labels.
    pub(super) fn outcome(&self) -> &Outcome {
        self.outcome.expect("a spec whose steps need labels has a target")
    }
}

/// A step fitted to one column, or to all its columns if it reads them together.
pub struct Finished {
    /// What serves.
    pub fitted: Fitted,
    /// What the training rows get instead.
    pub training: Option<Box<dyn TrainingEncoder>>,
}

/// A [`Step`] of any kind.
pub trait AnyStep: Send + Sync {
    /// What it does to columns.
    fn shape(&self) -> Shape;
    /// See [`Step::check`].
    fn needs(&self, target: Option<TargetType>) -> Result<Needs<'_>>;
    /// See [`Step::bytes`].
    fn memory(&self, context: &Context<'_>) -> usize;
    /// Accumulates, merges and finishes.
    fn fit(&self, scan: &dyn Scan, context: &Context<'_>) -> Result<Finished>;
    /// Reads a stored state.
    fn load(&self, bytes: &[u8]) -> Result<Fitted>;
}

impl<S: Step> AnyStep for S {
    fn shape(&self) -> Shape {
        S::Role::SHAPE
    }

    fn needs(&self, target: Option<TargetType>) -> Result<Needs<'_>> {
        self.check(target)
    }

    fn memory(&self, context: &Context<'_>) -> usize {
        self.bytes(context)
    }

    fn fit(&self, scan: &dyn Scan, context: &Context<'_>) -> Result<Finished> {
        let stats = summarise(scan, self.bytes(context), || self.start(context))?;
        let state = self.finish(&stats, context)?;
        let training = self.training(&stats, &state, context);
        Ok(Finished { fitted: S::Role::erase(state), training })
    }

    fn load(&self, bytes: &[u8]) -> Result<Fitted> {
        let state = postcard::from_bytes(bytes).ok().filter(S::is_sound);
        state.map(S::Role::erase).ok_or_else(|| Reason::Damaged.because("a step's state cannot be read"))
    }
}

/// Refuses the options unless `holds`.
pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Reason::InvalidSpec.because(rule)) }
}

/// Refuses a pair of quantiles that is out of order or range.
pub(super) fn require_quantiles([low, high]: [f64; 2]) -> Result<()> {
    require(0.0 <= low && low < high && high <= 1.0, "`quantiles` must be two rising shares from 0 to 1")
}

/// The error for a column with nothing to learn from.
pub(super) fn no_values() -> Error {
    Reason::CannotFit
        .because("every training value is missing")
        .remedy("Leave the column out, or fill it first with `impute` and `strategy = \"constant\"`")
}

/// Refuses statistics that have overflowed, so that fitted state is always finite.
pub(super) fn require_finite(holds: bool) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Reason::CannotFit.because("the values are so large that their statistics overflow").remedy("Use larger units"))
}
