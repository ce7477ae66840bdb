//! What a step is told while one of its nodes is fitted.

use crate::cancel::Cancel;
use crate::frame::{Dictionary, ValueType};
use crate::stats::{Horizon, Outcome, Timeline};

/// What is known of a node's columns before they are read.
#[derive(Debug, Clone)]
pub struct NodeContext<'a> {
    /// How many training rows there are.
    pub rows: usize,
    /// The names of the columns that the node reads.
    pub names: &'a [String],
    /// The type of each of those, and then of each column that it only learns from.
    pub types: &'a [ValueType],
    /// In the same order, the dictionary of each that holds categories.
    pub dictionaries: Vec<Option<&'a Dictionary>>,
    /// The size of its first column, if that is text in the batches and this process has every row.
    pub text_bytes: Option<usize>,
    /// Whether summaries will leave this process, so that they must not hold rows.
    pub is_distributed: bool,
    /// How many folds there are.
    pub folds: usize,
    /// Whether any column depends on an out-of-fold value.
    pub out_of_fold: bool,
    /// Whether the step has `unseen = "error"`.
    pub refuses_unseen: bool,
    /// The target, if the spec has one.
    pub outcome: Option<&'a Outcome>,
    /// The rows in the order that the step asked for.
    pub sequence: Option<&'a Sequence>,
    /// The spec's periods, if it has `[time]`.
    pub timeline: Option<Timeline>,
    /// Where the fit's knowledge ends, once that is known.
    pub horizon: Option<Horizon>,
    /// With `[time]`, how many periods have rows.
    pub periods: usize,
    /// With `[time]`, how many rows have a label that is known.
    pub labels: u64,
    /// For a step whose `finish` is long.
    pub cancel: &'a Cancel,
}

impl NodeContext<'_> {
    /// The target of a step that asked for labels.
    pub fn outcome(&self) -> &Outcome {
        self.outcome.expect("a spec whose steps need labels has a target")
    }

    /// The periods of a step that has windows.
    pub fn timeline(&self) -> Timeline {
        self.timeline.expect("a spec whose steps have windows has a time")
    }

    /// Where the windows of a step that is being finished end.
    pub fn horizon(&self) -> Horizon {
        self.horizon.expect("no node is finished before all the rows have been counted")
    }

    /// The dictionary of the column at `place`, which the step reads as categories.
    pub fn dictionary(&self, place: usize) -> &Dictionary {
        self.dictionaries[place].expect("a column of categories has a dictionary")
    }
}

/// The training rows in some order.
#[derive(Debug)]
pub struct Sequence {
    /// The rows' positions.
    pub rows: Vec<u32>,
    /// Their labels, in the same order.
    pub labels: Vec<f64>,
    /// Their weights, in the same order. Empty if the target has none.
    pub weights: Vec<f64>,
    /// For a time order, how many of the rows have labels that are known before each one's time.
    pub known: Option<Vec<u32>>,
}

impl Sequence {
    /// The memory that each row takes, if it has so many `floats`: a label, and perhaps a weight.
    pub(crate) fn row_bytes(floats: usize) -> usize {
        2 * size_of::<u32>() + floats * size_of::<f64>()
    }

    /// How much the label at `place` counts.
    #[inline]
    pub fn weight(&self, place: usize) -> f64 {
        self.weights.get(place).copied().unwrap_or(1.0)
    }
}
