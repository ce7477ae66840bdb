//! Finishing again: a new encoding from the training sums and recorded splits.

use serde::{Deserialize, Serialize};

use super::encoding::TargetEncoding;
use super::smoothing::{Shrinkage, Smoothing};
use crate::error::Result;
use crate::frame::Code;
use crate::stats::{Cell, Counts, LabelSums, Outcome, TargetType};

/// What a split changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The prior follows the split's mix of categories. Uses no labels.
    #[default]
    Mix,
    /// The prior is the mean of the training and split labels.
    Mean,
    /// As `Mean`, and each category's sums include the split's rows.
    Pool,
    /// The training labels move by the split's mean residual, then as `Pool`.
    Shift,
}

impl Method {
    /// Whether it reads the split's labels, which makes that split an unfair test of the result.
    pub fn uses_labels(self) -> bool {
        self != Self::Mix
    }

    /// Whether categories that only the split has get encodings of their own.
    pub fn adds_categories(self) -> bool {
        matches!(self, Self::Pool | Self::Shift)
    }
}

/// What the splits hold of one column.
#[derive(Debug)]
pub struct Evidence<'a> {
    /// Each of them.
    pub splits: Vec<SplitColumn<'a>>,
    /// The sums of all those whose method [adds categories](Method::adds_categories), if there are any.
    pub pooled: Option<&'a LabelSums>,
    /// How many training rows there were.
    pub training_rows: u64,
}

/// A split's rows in one column, by training code and then by the split's own.
#[derive(Debug, Clone, Copy)]
pub struct SplitColumn<'a> {
    /// What they change.
    pub method: Method,
    /// Their counts.
    pub counts: &'a Counts,
    /// The sums of those that have labels.
    pub labels: Option<&'a LabelSums>,
    /// Whether all do.
    pub is_all_labelled: bool,
}

impl Evidence<'_> {
    fn by(&self, method: Method) -> impl Iterator<Item = &SplitColumn<'_>> {
        self.splits.iter().filter(move |split| split.method == method)
    }

    fn labels_by(&self, method: Method) -> impl Iterator<Item = &LabelSums> {
        self.by(method).filter_map(|split| split.labels)
    }
}

impl SplitColumn<'_> {
    /// A category's n. Weights come with labels, so without them each row has the `average`.
    fn count(&self, code: Code, average: f64) -> f64 {
        match self.labels.filter(|_| self.is_all_labelled) {
            Some(sums) => sums.get(code as usize).map_or(0.0, Cell::count),
            None => self.counts.of(code) as f64 * average,
        }
    }
}

impl TargetEncoding {
    /// The encoding of the training rows and `evidence`, with this one's m unless `smoothing`
    /// chooses another. A pinned prior stays.
    pub fn resmooth(&self, evidence: &Evidence<'_>, smoothing: Option<Smoothing>, outcome: &Outcome) -> Result<Self> {
        let smoothing = smoothing.unwrap_or(self.shrinkage.smoothing());
        let learn =
            |priors, sums: &LabelSums| Shrinkage::learn(smoothing, self.pinned().or(priors), sums, &sums.total());
        let is_shifted = evidence.by(Method::Shift).next().is_some();
        let pooled = evidence.pooled.map(|splits| {
            if !is_shifted {
                return pool(self.training.clone(), splits);
            }
            let shifts = self.mean_residuals(evidence, &learn(None, &self.training));
            pool(self.training.shifted(&shifts), &splits.shifted(&vec![0.0; shifts.len()]))
        });
        let sums = pooled.as_ref().unwrap_or(&self.training);
        let shrinkage = learn(Some(self.priors(sums, evidence)), sums);
        let mut child = Self::with_pooled(outcome, self.pinned().is_some(), self.training.clone(), pooled, shrinkage)?;
        if is_shifted && outcome.kind != TargetType::Continuous {
            child.restore_probabilities(outcome.kind);
        }
        Ok(child)
    }

    /// The memory of the encoding that `methods` make from this one, for so many `categories`.
    pub fn resmoothed_bytes(&self, methods: impl Iterator<Item = Method>, categories: usize) -> usize {
        let responses = self.training.responses();
        let cell = |method| match method {
            Method::Mix | Method::Mean => 0,
            Method::Pool => self.training.cell_bytes(),
            Method::Shift => (2 + 2 * responses) * size_of::<f64>(),
        };
        let pooled = methods.map(cell).max().unwrap_or(0);
        self.training.bytes() + categories * (pooled + responses * size_of::<f64>())
    }

    /// The mean label of the rows in `sums`, and of the splits that only move the prior. For `mix`,
    /// a row's label is taken to be its category's mean.
    fn priors(&self, sums: &LabelSums, evidence: &Evidence<'_>) -> Vec<f64> {
        let average = self.training.cells().map(Cell::count).sum::<f64>() / evidence.training_rows as f64;
        let mixed = || {
            let known = sums.cells().take(self.training.size()).zip(0..).filter(|(cell, _)| cell.count() > 0.0);
            known.map(|(cell, code)| {
                (cell, evidence.by(Method::Mix).map(|split| split.count(code, average)).sum::<f64>())
            })
        };
        let labelled = || sums.cells().chain(evidence.labels_by(Method::Mean).flat_map(LabelSums::cells));
        let rows: f64 = labelled().map(Cell::count).chain(mixed().map(|(_, count)| count)).sum();
        let sum = |response| {
            let imputed = mixed().map(|(cell, count)| count * cell.mean(response));
            labelled().map(|cell| cell.sum(response)).chain(imputed).sum::<f64>()
        };
        (0..sums.responses()).map(|response| sum(response) / rows).collect()
    }

    /// The mean, over the splits to shift by, of y minus the encoding that `shrinkage` makes from
    /// training rows alone.
    fn mean_residuals(&self, evidence: &Evidence<'_>, shrinkage: &Shrinkage) -> Vec<f64> {
        let cells = || evidence.labels_by(Method::Shift).flat_map(|split| split.cells().enumerate());
        let rows: f64 = cells().map(|(_, cell)| cell.count()).sum();
        let residual = |response: usize| {
            let encoding = |code| {
                self.training.get(code).map_or(shrinkage.priors[response], |cell| shrinkage.encode(cell, response))
            };
            cells().map(|(code, cell)| cell.sum(response) - cell.count() * encoding(code)).sum::<f64>()
        };
        let mean = |response| if rows > 0.0 { residual(response) / rows } else { 0.0 };
        (0..self.training.responses()).map(mean).collect()
    }

    /// Shifted 0/1 labels can leave [0, 1], and several classes' encodings then no longer sum to 1.
    fn restore_probabilities(&mut self, kind: TargetType) {
        let restore = |values: &mut [f64]| {
            values.iter_mut().for_each(|value| *value = value.clamp(0.0, 1.0));
            let total: f64 = values.iter().sum();
            if kind == TargetType::Multiclass && total > 0.0 {
                values.iter_mut().for_each(|value| *value /= total);
            }
        };
        restore(&mut self.unseen);
        let mut values = self.unseen.clone();
        for code in 0..self.sums().size() {
            values.iter_mut().zip(&self.tables).for_each(|(value, table)| *value = table[code]);
            restore(&mut values);
            values.iter().zip(&mut self.tables).for_each(|(value, table)| table[code] = *value);
        }
    }
}

fn pool(mut sums: LabelSums, split: &LabelSums) -> LabelSums {
    sums.grow(split.size());
    split.cells().enumerate().for_each(|(code, cell)| sums.absorb(code, cell));
    sums
}
