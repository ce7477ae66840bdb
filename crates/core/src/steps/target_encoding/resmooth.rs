//! Finishing again: a new encoding from the training sums and a recorded split.

use serde::{Deserialize, Serialize};

use super::encoding::TargetEncoding;
use super::smoothing::{Shrinkage, Smoothing};
use crate::error::Result;
use crate::stats::{Counts, LabelSums, Outcome, TargetType};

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

/// A split's rows in one column, by training code and then by the split's own.
#[derive(Debug, Clone, Copy)]
pub enum Evidence<'a> {
    /// For [`Method::Mix`].
    Counts(&'a Counts),
    /// For the methods that use labels.
    Labels(Method, &'a LabelSums),
}

impl TargetEncoding {
    /// The encoding of the training rows and `evidence`, with this one's m unless `smoothing`
    /// chooses another. A pinned prior stays.
    pub fn resmooth(&self, evidence: Evidence<'_>, smoothing: Option<Smoothing>, outcome: &Outcome) -> Result<Self> {
        let smoothing = smoothing.unwrap_or(self.shrinkage.smoothing());
        let learn =
            |priors, sums: &LabelSums| Shrinkage::learn(smoothing, self.pinned().or(priors), sums, &sums.total());
        let (priors, pooled) = match evidence {
            Evidence::Counts(counts) => (Some(self.priors_for_mix(counts)), None),
            Evidence::Labels(Method::Mix | Method::Mean, split) => {
                (Some(means(&pool(self.training.total(), &split.total()))), None)
            }
            Evidence::Labels(Method::Pool, split) => (None, Some(pool(self.training.clone(), split))),
            Evidence::Labels(Method::Shift, split) => {
                let shifts = self.mean_residuals(split, &learn(None, &self.training));
                (None, Some(pool(self.training.shifted(&shifts), &split.shifted(&vec![0.0; shifts.len()]))))
            }
        };
        let shrinkage = learn(priors, pooled.as_ref().unwrap_or(&self.training));
        let mut child = Self::with_pooled(outcome, self.pinned().is_some(), self.training.clone(), pooled, shrinkage)?;
        if matches!(evidence, Evidence::Labels(Method::Shift, _)) && outcome.kind != TargetType::Continuous {
            child.restore_probabilities(outcome.kind);
        }
        Ok(child)
    }

    /// The memory of the encoding that `method` makes from this one, for so many `categories`.
    pub fn resmoothed_bytes(&self, method: Method, categories: usize) -> usize {
        let responses = self.training.responses();
        let pooled = match method {
            Method::Mix | Method::Mean => 0,
            Method::Pool => self.training.cell_bytes(),
            Method::Shift => (1 + 2 * responses) * size_of::<f64>(),
        };
        self.training.bytes() + categories * (pooled + responses * size_of::<f64>())
    }

    /// Σ f·ȳ / Σ f over training categories, where f is the training count plus the split's.
    fn priors_for_mix(&self, split: &Counts) -> Vec<f64> {
        let weighted = || {
            let known = self.training.cells().zip(0..).filter(|(cell, _)| cell.count() > 0.0);
            known.map(|(cell, code)| (cell, split.of(code) as f64))
        };
        let rows: f64 = weighted().map(|(cell, more)| cell.count() + more).sum();
        let sum =
            |response| weighted().map(|(cell, more)| cell.sum(response) + more * cell.mean(response)).sum::<f64>();
        (0..self.training.responses()).map(|response| sum(response) / rows).collect()
    }

    /// The split's mean of y minus the encoding that `shrinkage` makes from training rows alone.
    fn mean_residuals(&self, split: &LabelSums, shrinkage: &Shrinkage) -> Vec<f64> {
        let rows: f64 = split.cells().map(|cell| cell.count()).sum();
        let residual = |response: usize| {
            let encoding = |code| {
                self.training.get(code).map_or(shrinkage.priors[response], |cell| shrinkage.encode(cell, response))
            };
            split
                .cells()
                .enumerate()
                .map(|(code, cell)| cell.sum(response) - cell.count() * encoding(code))
                .sum::<f64>()
        };
        (0..split.responses()).map(|response| residual(response) / rows).collect()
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

fn means(total: &LabelSums) -> Vec<f64> {
    total.cells().flat_map(|cell| (0..total.responses()).map(move |response| cell.mean(response))).collect()
}
