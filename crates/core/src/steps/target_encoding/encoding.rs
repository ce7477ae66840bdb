//! The encoding that is served.

use serde_json::{Value, json};

use super::smoothing::{Shrinkage, Smoothing};
use crate::error::Result;
use crate::frame::Code;
use crate::stats::{Cell, LabelSums, Outcome};
use crate::steps::encoder::{Encoder, Encoding, gather};
use crate::steps::refusals::require_finite;
use crate::steps::state::State;
use crate::steps::tabulation::TableColumn;

/// What is learned by `target` for one column.
#[derive(Debug)]
pub struct TargetEncoding {
    /// The classes, if each has an output.
    pub(super) classes: Option<Vec<String>>,
    /// Whether the spec gave the prior.
    pub(super) prior_is_pinned: bool,
    /// The sums of the training rows, which re-smoothing always starts from.
    pub(super) training: LabelSums,
    /// The sums in use, if re-smoothing added a split's rows to them.
    pub(super) pooled: Option<LabelSums>,
    pub(super) shrinkage: Shrinkage,
    /// For each output, the value of each code.
    pub(super) tables: Vec<Vec<f64>>,
    /// For each output, the value of an unseen category.
    pub(super) unseen: Vec<f64>,
}

impl TargetEncoding {
    /// The target encoding that `state` is, if it is one.
    pub fn of(state: &dyn State) -> Option<&Self> {
        state.downcast::<Encoding<Self>>().map(|Encoding(encoding)| encoding)
    }

    pub(super) fn new(
        outcome: &Outcome,
        prior_is_pinned: bool,
        training: LabelSums,
        shrinkage: Shrinkage,
    ) -> Result<Self> {
        Self::with_pooled(outcome, prior_is_pinned, training, None, shrinkage)
    }

    pub(super) fn with_pooled(
        outcome: &Outcome,
        prior_is_pinned: bool,
        training: LabelSums,
        pooled: Option<LabelSums>,
        shrinkage: Shrinkage,
    ) -> Result<Self> {
        let sums = pooled.as_ref().unwrap_or(&training);
        let table = |response| sums.cells().map(|cell| shrinkage.encode(cell, response)).collect();
        let tables: Vec<Vec<f64>> = (0..outcome.width()).map(table).collect();
        require_finite(tables.iter().flatten().chain(&shrinkage.priors).all(|value| value.is_finite()))?;
        let classes = outcome.response_names().map(<[_]>::to_vec);
        let unseen = shrinkage.priors.clone();
        Ok(Self { classes, prior_is_pinned, training, pooled, shrinkage, tables, unseen })
    }

    /// Whether every part has the same number of outputs.
    pub(super) fn is_consistent(&self) -> bool {
        let outputs = self.classes.as_ref().map_or(1, Vec::len);
        let counts = [self.tables.len(), self.unseen.len(), self.training.responses(), self.sums().responses()];
        counts == [outputs; 4] && self.shrinkage.has_responses(outputs)
    }

    /// The prior of each response, if the spec pinned it.
    pub(super) fn pinned(&self) -> Option<Vec<f64>> {
        self.prior_is_pinned.then(|| self.shrinkage.priors.clone())
    }

    /// The sums behind the encodings, by code.
    pub fn sums(&self) -> &LabelSums {
        self.pooled.as_ref().unwrap_or(&self.training)
    }

    /// The value that one output gives a category.
    pub fn value(&self, code: Code, output: usize) -> f64 {
        self.tables[output].get(code as usize).copied().unwrap_or(self.unseen[output])
    }

    /// The rows of a category that has any.
    fn cell(&self, code: Code) -> Option<Cell<'_>> {
        self.sums().get(code as usize).filter(|cell| cell.count() > 0.0)
    }
}

impl Encoder for TargetEncoding {
    fn expansion(&self) -> Option<&[String]> {
        self.classes.as_deref()
    }

    fn encode(&self, codes: &[Code], output: usize, values: &mut [f64]) {
        gather(&self.tables[output], self.unseen[output], codes, values);
    }

    fn knows(&self, code: Code) -> bool {
        self.cell(code).is_some()
    }

    fn describe(&self) -> Value {
        let priors = &self.shrinkage.priors;
        json!({
            "categories": self.sums().cells().filter(|cell| cell.count() > 0.0).count(),
            "m": self.shrinkage.smoothing(),
            "prior": if self.classes.is_some() { json!(priors) } else { json!(priors.first()) },
        })
    }

    fn explain(&self, code: Code, output: usize) -> Value {
        let cell = self.cell(code);
        let m = match self.shrinkage.smoothing() {
            Smoothing::Fixed(m) => Some(m),
            _ => cell.map(|cell| self.shrinkage.m(cell, output)),
        };
        let (n, sum) = cell.map_or((0.0, 0.0), |cell| (cell.count(), cell.sum(output)));
        json!({ "n": n, "S": sum, "m": m, "prior": self.shrinkage.priors[output] })
    }

    /// The count is the formula's n, so it includes pooled rows and weights.
    fn table(&self) -> Vec<TableColumn<'_>> {
        let n = |code| self.cell(code).map_or(0.0, Cell::count);
        let count = match self.sums().cells().all(|cell| cell.count() == cell.count() as i64 as f64) {
            true => TableColumn::integers("count", move |code| n(code) as i64),
            false => TableColumn::numbers("count", n),
        };
        let mean = |code, output| self.cell(code).map_or(f64::NAN, |cell| cell.mean(output));
        let means = TableColumn::by_class("mean", self.expansion(), mean);
        let encodings = TableColumn::by_class("encoding", self.expansion(), |code, output| self.value(code, output));
        [count].into_iter().chain(means).chain(encodings).collect()
    }
}
