//! The regressions at work: when serving, for the training rows, and as they are stored.

use std::cmp::Reverse;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::grams::{BUCKETS, Bucket, Grams, show};
use crate::error::Result;
use crate::frame::{Code, ColumnMut, ValueType};
use crate::limits;
use crate::stats::Rows;
use crate::steps::state::{Kernel, State};
use crate::steps::tabulation::{TableColumn, Tabulation};
use crate::stored::{Stored, repeated};

/// How many n-grams `explain` names.
const EXPLAINED: usize = 8;

/// The prediction of one response: p, plus the weights of a string's k buckets over √k.
#[derive(Debug)]
pub(super) struct Regression {
    pub prior: f64,
    /// What a weight of 1 stands for.
    pub unit: f64,
    pub weights: Box<[f32; BUCKETS]>,
}

impl Regression {
    /// Whether every prediction is finite.
    pub fn is_finite(&self) -> bool {
        let reach: f64 = self.weights.iter().map(|&weight| f64::from(weight).abs()).sum();
        (self.prior.abs() + self.unit.abs() * reach).is_finite()
    }

    fn weight(&self, bucket: Bucket) -> f64 {
        self.weights[usize::from(bucket)].into()
    }

    /// What `weight` adds to the prediction for a string with so many `buckets`.
    fn effect(&self, weight: f64, buckets: usize) -> f64 {
        self.unit * weight / (buckets as f64).sqrt()
    }

    fn predict(&self, buckets: &[Bucket]) -> f64 {
        self.prior + self.effect(buckets.iter().map(|&bucket| self.weight(bucket)).sum(), buckets.len())
    }
}

/// Writes each row's predictions, by the regressions that `of_row` gives it.
fn predict<'a>(rows: &Rows<'_>, outputs: &mut [ColumnMut<'_>], of_row: impl Fn(usize) -> &'a [Regression]) {
    let mut grams = Grams::default();
    for (row, cell) in rows.columns[0].texts().iter().enumerate() {
        let buckets = grams.of(cell);
        for (output, regression) in outputs.iter_mut().zip(of_row(row)) {
            output.numbers()[row] = regression.predict(buckets);
        }
    }
}

/// What is learned by `text` for one column.
#[derive(Debug)]
pub struct Predictor {
    /// The classes, if each has an output.
    pub(super) classes: Option<Vec<String>>,
    /// One for each output.
    pub(super) regressions: Vec<Regression>,
    /// How many distinct strings it learned from.
    pub(super) strings: u64,
    /// Whether those were only a sample of the column's.
    pub(super) is_sampled: bool,
}

impl Predictor {
    /// The buckets that have a weight.
    fn learned(&self) -> impl Iterator<Item = Bucket> {
        (0..=Bucket::MAX).filter(|&bucket| self.regressions.iter().any(|regression| regression.weight(bucket) != 0.0))
    }
}

impl Kernel for Predictor {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        predict(rows, outputs, |_| &self.regressions);
        Ok(())
    }
}

impl State for Predictor {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [ValueType::Text]).then(|| vec![ValueType::Number; self.regressions.len()])
    }

    fn expansion(&self) -> Option<&[String]> {
        self.classes.as_deref()
    }

    fn describe(&self, _: &[String]) -> Value {
        let priors: Vec<f64> = self.regressions.iter().map(|regression| regression.prior).collect();
        json!({
            "strings": self.strings,
            "sampled": self.is_sampled,
            "ngrams": self.learned().count(),
            "prior": if self.classes.is_some() { json!(priors) } else { json!(priors[0]) },
        })
    }

    /// The output is the prior, plus the effects of the strongest n-grams, plus those of the others.
    fn explain(&self, row: &Rows<'_>, place: usize) -> Value {
        let regression = &self.regressions[place];
        let mut grams = Vec::new();
        let note = |bucket, gram: &[char]| grams.push((show(gram), regression.weight(bucket)));
        Grams::default().visit(row.columns[0].texts().get(0), note);
        let effect = |weight: f64| regression.effect(weight, grams.len());
        let mut known: Vec<&(String, f64)> = grams.iter().filter(|(_, weight)| *weight != 0.0).collect();
        known.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let (strongest, others) = known.split_at(known.len().min(EXPLAINED));
        json!({
            "prior": regression.prior,
            "ngrams": grams.len(),
            "known": known.len(),
            "strongest": strongest.iter().map(|(gram, weight)| json!([gram, effect(*weight)])).collect::<Value>(),
            "others": effect(others.iter().fold(0.0, |sum, (_, weight)| sum + weight)),
        })
    }

    /// It keeps no strings, so each row is the hash of some n-grams. The strongest comes first.
    fn table(&self) -> Option<Tabulation<'_>> {
        let weight = |row: Code, output: usize| {
            let regression = &self.regressions[output];
            regression.effect(regression.weight(row as Bucket), 1)
        };
        let strength = |row| (0..self.regressions.len()).map(|output| weight(row, output).abs()).fold(0.0, f64::max);
        let mut rows: Vec<Code> = self.learned().map(Code::from).collect();
        rows.sort_by_cached_key(|&row| Reverse(strength(row).to_bits()));
        let weights = TableColumn::by_class("weight", self.expansion(), weight);
        let columns = [TableColumn::integers("hash", i64::from)].into_iter().chain(weights).collect();
        Some(Tabulation { rows: Some(rows), columns })
    }
}

/// What the training rows get: for each fold in turn, the regression of each response without it.
#[derive(Debug, Clone)]
pub(super) struct WithoutFolds(pub Arc<[Regression]>);

impl Kernel for WithoutFolds {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let responses = outputs.len();
        predict(rows, outputs, |row| &self.0[usize::from(rows.folds[row]) * responses..]);
        Ok(())
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PredictorMessage {
    /// The classes if each has an output, and otherwise none.
    #[prost(string, repeated, tag = 1)]
    classes: Vec<String>,
    #[prost(message, repeated, tag = 2)]
    regressions: Vec<RegressionMessage>,
    #[prost(uint64, tag = 3)]
    strings: u64,
    #[prost(bool, tag = 4)]
    is_sampled: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct RegressionMessage {
    #[prost(double, required, tag = 1)]
    prior: f64,
    #[prost(double, required, tag = 2)]
    unit: f64,
    /// For each weight that is not zero, two bytes of its bucket and four of its float, little-endian.
    #[prost(bytes = "bytes", tag = 3)]
    weights: Bytes,
}

impl Stored for Predictor {
    type Message = PredictorMessage;

    fn to_message(&self) -> PredictorMessage {
        PredictorMessage {
            classes: self.classes.clone().unwrap_or_default(),
            regressions: self.regressions.iter().map(Regression::to_message).collect(),
            strings: self.strings,
            is_sampled: self.is_sampled,
        }
    }

    fn from_message(PredictorMessage { classes, regressions, strings, is_sampled }: PredictorMessage) -> Option<Self> {
        if regressions.len() != classes.len().max(1) || classes.len() > limits::CLASSES.most {
            return None;
        }
        let classes = Some(classes).filter(|classes| !classes.is_empty());
        Some(Self { classes, regressions: repeated(regressions)?, strings, is_sampled })
    }
}

impl Stored for Regression {
    type Message = RegressionMessage;

    fn to_message(&self) -> RegressionMessage {
        let used = (0..=Bucket::MAX).zip(self.weights.iter()).filter(|(_, weight)| **weight != 0.0);
        let weights = used.flat_map(|(bucket, weight)| bucket.to_le_bytes().into_iter().chain(weight.to_le_bytes()));
        RegressionMessage { prior: self.prior, unit: self.unit, weights: weights.collect() }
    }

    fn from_message(message: RegressionMessage) -> Option<Self> {
        let (entries, []) = message.weights.as_chunks::<6>() else { return None };
        let mut weights = Box::new([0.0; BUCKETS]);
        for &[low, high, weight @ ..] in entries {
            weights[usize::from(Bucket::from_le_bytes([low, high]))] = f32::from_le_bytes(weight);
        }
        Some(Self { prior: message.prior, unit: message.unit, weights }).filter(Self::is_finite)
    }
}
