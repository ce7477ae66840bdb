//! Fits the product's own steps to the sample, so that a feature is judged as it will be made.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::{Value, json};
use twox_hash::XxHash3_64;

use super::clock::Clock;
use super::copies::Copies;
use super::key::Key;
use crate::cancel::Cancel;
use crate::frame::{Column, ColumnMut, Dictionary, ValueType};
use crate::starter::columns::{Field, Labels};
use crate::stats::{Moments, Outcome, Rows, Summary};
use crate::steps::bins::Bins;
use crate::steps::clip::Clip;
use crate::steps::impute::Impute;
use crate::steps::target_encoding::Target;
use crate::steps::{Flow, Kernel, NodeContext, State, Step, parse_options};

/// The folds of the search.
pub const FOLDS: usize = 5;

/// The sampled rows, fold after fold. The latest rows follow, if there is a clock, and no step
/// learns from those.
#[derive(Debug)]
pub struct Holdout {
    pub clock: Option<Clock>,
    pub copies: Option<Copies>,
    /// Whether the spec is to have `[time]`, so that keys get windows and no out-of-fold step.
    pub has_windows: bool,
    /// The place in the sample of each row.
    pub order: Vec<usize>,
    outcome: Outcome,
    labels: Vec<f64>,
    /// Those of the rows that are learned from.
    folds: Vec<u8>,
    /// What is predicted: a 0/1 indicator for each class, or just one. Together they have variance 1.
    pub responses: Vec<Vec<f64>>,
}

/// What an addition did on held-out rows.
#[derive(Debug, Clone, Copy, Default)]
pub struct Verdict {
    /// The share of the target's variance that it explained.
    pub gain: f64,
    /// That over its standard error.
    pub certainty: f64,
}

impl Holdout {
    /// Deals the rows, which are this `share_sampled` of their file, and puts `fields` in their order.
    pub fn new(fields: &mut [Field], labels: &Labels, share_sampled: f64, time: Option<&str>) -> Self {
        let clock = Clock::find(fields, time);
        let copies = Copies::find(fields, labels, share_sampled);
        let place = |row: usize| {
            let group = copies.as_ref().map_or(row as u32, |copies| copies.groups[row]);
            let hash = XxHash3_64::oneshot(&group.to_le_bytes());
            let is_latest = clock.as_ref().is_some_and(|clock| clock.is_latest[row]);
            (if is_latest { FOLDS } else { (hash % FOLDS as u64) as usize }, hash)
        };
        let mut order: Vec<usize> = (0..labels.values.len()).collect();
        order.sort_by_cached_key(|&row| place(row));
        let folds =
            order.iter().map(|&row| place(row).0).take_while(|&fold| fold < FOLDS).map(|fold| fold as u8).collect();
        fields.iter_mut().for_each(|field| field.reorder(&order));

        let outcome = labels.outcome();
        let labels: Vec<f64> = order.iter().map(|&row| labels.judged(row)).collect();
        let response = |response| labels.iter().map(|&label| outcome.response(label, response)).collect();
        let mut responses: Vec<Vec<f64>> = (0..outcome.width()).map(response).collect();
        let moments: Vec<Moments> = responses.iter().map(|values| Moments::of(values)).collect();
        let spread = moments.iter().map(|moments| moments.deviation * moments.deviation).sum::<f64>().sqrt();
        for (values, moments) in responses.iter_mut().zip(moments) {
            values.iter_mut().for_each(|y| *y = if spread > 0.0 { (*y - moments.mean) / spread } else { 0.0 });
        }
        Self { clock, copies, has_windows: time.is_some(), order, outcome, labels, folds, responses }
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    /// How many of them are learned from.
    pub fn learned(&self) -> usize {
        self.folds.len()
    }

    /// Each row's label.
    pub fn labels(&self) -> &[f64] {
        &self.labels
    }

    /// Whether the target has classes.
    pub fn has_classes(&self) -> bool {
        !self.outcome.classes.is_empty()
    }

    /// The rows of a fold, or the latest rows for the one after the last.
    pub fn part(&self, part: usize) -> Range<usize> {
        let start = |part: usize| self.folds.partition_point(|&fold| usize::from(fold) < part);
        start(part)..if part < FOLDS { start(part + 1) } else { self.rows() }
    }

    /// The outputs of the step with these `options`, which reads the first of `columns` and learns
    /// from any others. The latest rows are served, and the others get their training features. There
    /// are none if the step cannot be fitted.
    pub fn rehearse<S: Step>(&self, options: Value, columns: &[Column<'_>]) -> Vec<Vec<f64>> {
        let step: S = parse_options(options).expect("the search writes sound options");
        let types: Vec<ValueType> = columns.iter().map(Column::kind).collect();
        let context = NodeContext {
            rows: self.learned(),
            names: &[String::new()],
            types: &types,
            dictionaries: columns.iter().map(dictionary).collect(),
            text_bytes: None,
            is_distributed: false,
            refuses_unseen: false,
            folds: FOLDS,
            out_of_fold: false,
            outcome: Some(&self.outcome),
            sequence: None,
            timeline: None,
            horizon: None,
            periods: 0,
            labels: 0,
            cancel: &Cancel::default(),
        };
        let learned: Vec<Column<'_>> = columns.iter().map(|column| column.slice(0..self.learned())).collect();
        let learned =
            Rows { columns: &learned, labels: &self.labels[..self.learned()], folds: &self.folds, ..Rows::default() };
        let latest = [columns[0].slice(self.part(FOLDS))];
        let run = || {
            let mut summary = step.start(&context);
            summary.accumulate(&learned).ok()?;
            let state = step.finish(&summary, &context).ok()?;
            let training = step.training_kernel(&summary, &state, &context);
            let blank =
                if state.flow() == Flow::InPlace { columns[0].numbers().to_vec() } else { vec![0.0; self.rows()] };
            let mut outputs = vec![blank; state.outputs(&types[..1])?.len()];
            let mut compute = |kernel: &dyn Kernel, rows: Rows<'_>, range: Range<usize>| {
                let mut outputs: Vec<_> =
                    outputs.iter_mut().map(|all| ColumnMut::Numbers(&mut all[range.clone()])).collect();
                let together = if state.flow() == Flow::Joint { outputs.len().max(1) } else { 1 };
                outputs
                    .chunks_mut(together)
                    .enumerate()
                    .try_for_each(|(place, outputs)| kernel.compute(&rows, place, outputs))
            };
            compute(training.as_deref().unwrap_or(&state), learned, 0..self.learned()).ok()?;
            compute(&state, Rows { columns: &latest, ..Rows::default() }, self.part(FOLDS)).ok()?;
            Some(outputs)
        };
        run().unwrap_or_default()
    }

    /// The target encoding of `key`.
    pub fn encode(&self, key: &Key) -> Vec<Vec<f64>> {
        self.rehearse::<Target>(json!({}), &[key.column()])
    }

    /// `numbers`, with their median for those that are missing.
    pub fn fill(&self, numbers: &[f64]) -> Vec<f64> {
        if !numbers.iter().any(|x| x.is_nan()) {
            return numbers.to_vec();
        }
        self.map::<Impute>(json!({"strategy": "median"}), numbers)
    }

    /// `numbers`, held between two of their `quantiles`.
    pub fn clip(&self, numbers: &[f64], quantiles: [f64; 2]) -> Vec<f64> {
        self.map::<Clip>(json!({ "quantiles": quantiles }), numbers)
    }

    /// The quantile bin of each of `numbers`.
    pub fn bins(&self, numbers: &[f64], count: usize) -> Vec<f64> {
        self.map::<Bins>(json!({ "count": count }), numbers)
    }

    fn map<S: Step>(&self, options: Value, numbers: &[f64]) -> Vec<f64> {
        let mapped = self.rehearse::<S>(options, &[Column::Numbers(Cow::Borrowed(numbers))]).pop();
        mapped.unwrap_or_else(|| vec![0.0; numbers.len()])
    }

    /// The share of the target's variance that so many quantile bins of `numbers` explain.
    pub fn explained_by_bins(&self, numbers: &[f64], count: usize) -> f64 {
        self.explained_by(&self.encode(&Key::of_numbers(&self.bins(numbers, count))))
    }

    /// The share of the target's variance that `predictions` of each response explain as they are,
    /// in the rows that are learned from.
    pub fn explained_by(&self, predictions: &[impl AsRef<[f64]>]) -> f64 {
        let labels = &self.labels[..self.learned()];
        let mut error = 0.0;
        let mut spread = 0.0;
        for (response, predictions) in predictions.iter().enumerate() {
            let truths = || labels.iter().map(|&label| self.outcome.response(label, response));
            let mean = truths().sum::<f64>() / labels.len() as f64;
            error += truths().zip(predictions.as_ref()).map(|(y, guess)| (y - guess) * (y - guess)).sum::<f64>();
            spread += truths().map(|y| (y - mean) * (y - mean)).sum::<f64>();
        }
        if spread > 0.0 { 1.0 - error / spread } else { 0.0 }
    }
}

fn dictionary<'a>(column: &Column<'a>) -> Option<&'a Dictionary> {
    if let Column::Categories(_, dictionary, _) = column { Some(dictionary) } else { None }
}
