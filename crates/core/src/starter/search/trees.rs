//! The judge for trees: a small boosted model that credits each split with what it gains on held-out rows.
//!
//! It first learns what it can from the features that the spec has. The ideas then compete with those
//! for what is left, so that one boosting judges them all. An idea is credited only with what its split
//! gains over the best that the spec's own features offered.

use std::ops::Range;

use rayon::prelude::*;

use super::material::{Feature, Idea};
use crate::starter::holdout::{FOLDS, Holdout, Verdict};

const BINS: usize = 32;
const DEPTH: usize = 4;
const RATE: f32 = 0.25;
const ROUNDS_WITHOUT_IDEAS: usize = 12;
const ROUNDS_WITH_IDEAS: usize = 24;
/// The fewest rows on a side of a split.
const LEAF_ROWS: f32 = 20.0;

/// What each of `ideas` gains beside the `known` features, and what they all do.
pub(super) fn judge(holdout: &Holdout, known: &[Feature], ideas: &[&Idea]) -> (Vec<Verdict>, Verdict) {
    let all: Vec<&Feature> = known.iter().chain(ideas.iter().flat_map(|idea| &idea.features)).collect();
    let features: Vec<Vec<u8>> = all.par_iter().map(|values| bins(values, holdout.learned())).collect();
    let middle = holdout.learned() / 2;
    let splits = match holdout.clock {
        Some(_) => vec![(0..holdout.learned(), holdout.part(FOLDS))],
        None => vec![(0..middle, middle..holdout.rows()), (middle..holdout.rows(), 0..middle)],
    };
    let judged: usize = splits.iter().map(|(_, held)| held.len()).sum();
    let boost = |(learned, held)| Booster::new(holdout, &features, learned, held).credits(known.len());
    let credits: Vec<Vec<Credit>> = splits.into_par_iter().map(boost).collect();
    let verdict = |features: Range<usize>| {
        let credits = || credits.iter().flat_map(|credits| &credits[features.clone()]);
        let gain: f64 = credits().map(|credit| credit.gain).sum();
        let variance: f64 = credits().map(|credit| credit.variance).sum();
        Verdict { gain: gain / judged as f64, certainty: if variance > 0.0 { gain / variance.sqrt() } else { 0.0 } }
    };
    let mut end = known.len();
    let of_idea = |idea: &&Idea| {
        end += idea.features.len();
        verdict(end - idea.features.len()..end)
    };
    (ideas.iter().map(of_idea).collect(), verdict(known.len()..features.len()))
}

/// Each value's quantile bin among the first so many, which are `learned` from.
fn bins(values: &[f64], learned: usize) -> Vec<u8> {
    let mut some: Vec<f64> = values[..learned].iter().step_by(learned.div_ceil(1024)).copied().collect();
    some.sort_unstable_by(f64::total_cmp);
    let edges: [f64; BINS - 1] = std::array::from_fn(|bin| some[(bin + 1) * some.len() / BINS]);
    values.iter().map(|x| edges.partition_point(|edge| edge < x) as u8).collect()
}

/// The fall in held-out squared error from the splits on one feature.
#[derive(Debug, Clone, Copy, Default)]
struct Credit {
    gain: f64,
    variance: f64,
}

/// Some rows' count, and the sum of their errors.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    rows: f32,
    sum: f32,
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum: self.sum + other.sum }
    }

    fn minus(self, other: Self) -> Self {
        Self { rows: self.rows - other.rows, sum: self.sum - other.sum }
    }

    fn mean(self) -> f32 {
        self.sum / self.rows.max(1.0)
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Split {
    gain: f32,
    feature: usize,
    /// The last bin of the first side.
    bin: u8,
    /// What each side adds to its rows' prediction.
    steps: [f32; 2],
}

struct Booster<'a> {
    features: &'a [Vec<u8>],
    learned: Range<usize>,
    held: Range<usize>,
    /// For each response, what is still to be explained of each row.
    errors: Vec<Vec<f32>>,
    credits: Vec<Credit>,
}

impl<'a> Booster<'a> {
    fn new(holdout: &Holdout, features: &'a [Vec<u8>], learned: Range<usize>, held: Range<usize>) -> Self {
        let errors = holdout.responses.iter().map(|values| values.iter().map(|&y| y as f32).collect()).collect();
        Self { features, learned, held, errors, credits: vec![Credit::default(); features.len()] }
    }

    /// Those of every feature, of which the first so many are `known`.
    fn credits(mut self, known: usize) -> Vec<Credit> {
        for round in 0..ROUNDS_WITHOUT_IDEAS + ROUNDS_WITH_IDEAS {
            let offered = if round < ROUNDS_WITHOUT_IDEAS { known } else { self.features.len() };
            self.grow(round % self.errors.len(), known, offered);
        }
        self.credits
    }

    /// Grows one tree for a `response`, level by level, from the first so many features, which are `offered`.
    fn grow(&mut self, response: usize, known: usize, offered: usize) {
        let mut errors = std::mem::take(&mut self.errors[response]);
        // Each side is centred, so that no feature is credited with a shift of the latest rows.
        for rows in [self.learned.clone(), self.held.clone()] {
            let mean = errors[rows.clone()].iter().sum::<f32>() / rows.len() as f32;
            errors[rows].iter_mut().for_each(|error| *error -= mean);
        }
        let mut nodes = vec![0u8; errors.len()];
        for depth in 0..DEPTH {
            let best = |feature| self.best_splits(feature, 1 << depth, &nodes, &errors);
            let by_feature: Vec<_> = (0..offered).into_par_iter().with_min_len(8).map(best).collect();
            let better = |best: Split, split: Split| if split.gain > best.gain { split } else { best };
            let split = |node: usize, among: usize| {
                by_feature[..among].iter().map(|splits| splits[node]).fold(Split::default(), better)
            };
            let splits: Vec<[Split; 2]> =
                (0..1 << depth).map(|node| [split(node, offered), split(node, known)]).collect();
            for (row, (node, error)) in nodes.iter_mut().zip(&mut errors).enumerate() {
                let [split, rival] = &splits[usize::from(*node)];
                let side = |split: &Split| self.features[split.feature][row] > split.bin;
                let step = split.steps[usize::from(side(split))];
                if split.feature >= known && self.held.contains(&row) {
                    let rival_step = rival.steps[usize::from(side(rival))];
                    let gain = f64::from((*error - rival_step).powi(2) - (*error - step).powi(2));
                    self.credits[split.feature].gain += gain;
                    self.credits[split.feature].variance += gain * gain;
                }
                *error -= step;
                *node = 2 * *node + u8::from(side(split));
            }
        }
        self.errors[response] = errors;
    }

    /// The best split on one `feature` of each of so many nodes.
    fn best_splits(&self, feature: usize, count: usize, nodes: &[u8], errors: &[f32]) -> [Split; 1 << (DEPTH - 1)] {
        let mut tallies = [[Tally::default(); BINS]; 1 << (DEPTH - 1)];
        let rows = self.learned.clone();
        for ((&bin, &node), &error) in
            self.features[feature][rows.clone()].iter().zip(&nodes[rows.clone()]).zip(&errors[rows])
        {
            let tally = &mut tallies[usize::from(node) % (1 << (DEPTH - 1))][usize::from(bin) % BINS];
            *tally = tally.plus(Tally { rows: 1.0, sum: error });
        }
        let mut splits = [Split::default(); _];
        for (best, tallies) in splits.iter_mut().zip(&tallies).take(count) {
            let all = tallies.iter().copied().fold(Tally::default(), Tally::plus);
            let mut first = Tally::default();
            for (bin, &tally) in (0..).zip(tallies) {
                first = first.plus(tally);
                let second = all.minus(first);
                let gain = first.sum * first.mean() + second.sum * second.mean() - all.sum * all.mean();
                if gain > best.gain && first.rows.min(second.rows) >= LEAF_ROWS {
                    *best = Split {
                        gain,
                        feature,
                        bin,
                        steps: [first, second].map(|side| RATE * (side.mean() - all.mean())),
                    };
                }
            }
        }
        splits
    }
}
