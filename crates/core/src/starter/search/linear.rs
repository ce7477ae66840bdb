//! The linear judge: a ridge regression that says what more features would explain on held-out rows.

use std::ops::Range;

use super::material::{Feature, Idea};
use crate::frame::{add_scaled, dot};
use crate::starter::holdout::{FOLDS, Holdout, Verdict};
use crate::stats::{Cholesky, Moments};

/// The penalty, on features of variance 1.
const ALPHA: f64 = 1.0;
/// The best of many ideas can explain this many rows' worth of a target that is noise.
const LUCK: f64 = 15.0;

/// A regression for each fold that is learned from the others, and one for the latest rows that is
/// learned from all the folds.
#[derive(Clone)]
pub(super) struct Linear<'a> {
    holdout: &'a Holdout,
    /// A constant, and then the features so far, standardised.
    columns: Vec<Feature>,
    trials: Vec<Trial>,
    /// For each response, what the regressions get wrong of the rows that they hold out.
    errors: Vec<Vec<f64>>,
}

/// The normal equations of one regression.
#[derive(Clone)]
struct Trial {
    /// The part that it holds out.
    part: usize,
    factor: Cholesky,
    /// For each response, its product with each column.
    products: Vec<Vec<f64>>,
    /// For each response, the coefficient of each column.
    weights: Vec<Vec<f64>>,
}

impl<'a> Linear<'a> {
    /// The regressions on these `features`.
    pub fn new(holdout: &'a Holdout, features: &[Feature]) -> Self {
        let none = vec![Vec::new(); holdout.responses.len()];
        let trial = |part| Trial { part, factor: Cholesky::default(), products: none.clone(), weights: none.clone() };
        let trials = (0..FOLDS + usize::from(holdout.clock.is_some())).map(trial).collect();
        let mut linear = Self { holdout, columns: Vec::new(), trials, errors: Vec::new() };
        linear.push(vec![1.0; holdout.rows()].into());
        linear.with(features)
    }

    /// The regressions with more `features`.
    pub fn with(&self, features: &[Feature]) -> Self {
        let mut more = self.clone();
        for feature in features {
            let Moments { mean, deviation, .. } = Moments::of(&feature[..self.holdout.learned()]);
            let scale = if deviation > 1e-12 * mean.abs() { deviation.recip() } else { 0.0 };
            more.push(feature.iter().map(|x| (x - mean) * scale).collect());
        }
        more.solve();
        more
    }

    /// What it predicts of each response, for rows that it holds out.
    pub fn predictions(&self) -> impl Iterator<Item = Vec<f64>> {
        let predict =
            |(truths, errors): (&Vec<f64>, &Vec<f64>)| truths.iter().zip(errors).map(|(y, error)| y - error).collect();
        self.holdout.responses.iter().zip(&self.errors).map(predict)
    }

    /// Whether it explains more of the folds than luck does. If not, nothing that it gains is real.
    pub fn has_skill(&self) -> bool {
        let learned = self.holdout.learned();
        let squares =
            |all: &[Vec<f64>]| all.iter().map(|values| dot(&values[..learned], &values[..learned])).sum::<f64>();
        squares(&self.errors) < squares(&self.holdout.responses) * (1.0 - LUCK / learned as f64)
    }

    /// What `idea` would gain, unless it would do so in a way that cannot last.
    ///
    /// With a clock that is its gain on the latest rows, and it is no more certain than it is in the folds.
    pub fn judge(&self, idea: &Idea) -> Option<Verdict> {
        let more = self.with(&idea.features);
        // An encoding from the other folds is lower where its own fold's labels are high. A regression
        // can gain by that, with a negative coefficient, and serving would gain nothing.
        let agreement = |trial: &Trial| -> f64 {
            trial
                .weights
                .iter()
                .enumerate()
                .filter_map(|(response, weights)| weights.get(self.columns.len() + response))
                .sum()
        };
        if !more.has_skill() || (idea.is_encoding && more.trials.iter().map(agreement).sum::<f64>() <= 0.0) {
            return None;
        }
        let in_folds = self.compare(&more, 0..self.holdout.learned(), Level::Counts);
        if self.holdout.clock.is_none() {
            return Some(in_folds);
        }
        let latest = [Level::Counts, Level::Ignored].map(|level| self.compare(&more, self.holdout.part(FOLDS), level));
        let least =
            |a: Verdict, b: Verdict| Verdict { gain: a.gain.min(b.gain), certainty: a.certainty.min(b.certainty) };
        Some(latest.into_iter().fold(Verdict { gain: f64::INFINITY, ..in_folds }, least))
    }

    fn compare(&self, other: &Self, rows: Range<usize>, level: Level) -> Verdict {
        let mut gains = vec![0.0; rows.len()];
        for (errors, sign) in
            self.errors.iter().map(|errors| (errors, 1.0)).chain(other.errors.iter().map(|errors| (errors, -1.0)))
        {
            let errors = &errors[rows.clone()];
            let bias = if level == Level::Ignored { errors.iter().sum::<f64>() / errors.len() as f64 } else { 0.0 };
            gains.iter_mut().zip(errors).for_each(|(gain, error)| *gain += sign * (error - bias) * (error - bias));
        }
        let Moments { mean, deviation, .. } = Moments::of(&gains);
        if deviation > 0.0 {
            Verdict { gain: mean, certainty: mean / deviation * (rows.len() as f64).sqrt() }
        } else {
            Verdict::default()
        }
    }

    fn push(&mut self, column: Feature) {
        let parts: [Range<usize>; FOLDS] = std::array::from_fn(|part| self.holdout.part(part));
        let by_fold = |other: &[f64]| parts.clone().map(|rows| dot(&column[rows.clone()], &other[rows]));
        let with_columns: Vec<_> = self.columns.iter().map(|other| by_fold(other)).collect();
        let with_responses: Vec<_> = self.holdout.responses.iter().map(|other| by_fold(other)).collect();
        let square = by_fold(&column);
        for Trial { part, factor, products, .. } in &mut self.trials {
            let outside =
                |sums: &[f64; FOLDS]| (0..FOLDS).filter(|fold| fold != part).map(|fold| sums[fold]).sum::<f64>();
            factor.push(factor.new_row(with_columns.iter().map(outside).collect(), outside(&square) + ALPHA));
            products.iter_mut().zip(&with_responses).for_each(|(products, sums)| products.push(outside(sums)));
        }
        self.columns.push(column);
    }

    fn solve(&mut self) {
        self.errors = self.holdout.responses.clone();
        for trial in &mut self.trials {
            let rows = self.holdout.part(trial.part);
            trial.weights = trial.products.clone();
            for (weights, errors) in trial.weights.iter_mut().zip(&mut self.errors) {
                trial.factor.solve(weights);
                for (weight, column) in weights.iter().zip(&self.columns) {
                    add_scaled(&mut errors[rows.clone()], -weight, &column[rows.clone()]);
                }
            }
        }
    }
}

/// Whether an error that all rows share is part of a comparison. Among the latest rows, a feature
/// can mend that by luck.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Counts,
    Ignored,
}
