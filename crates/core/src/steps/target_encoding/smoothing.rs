//! The encoding's formula, and the three ways to choose its m.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Reason};
use crate::stats::{Cell, LabelSums, is_rounding_noise};

/// (S + m·p) / (n + m), and p where n + m = 0.
#[inline]
pub fn shrink(count: f64, sum: f64, m: f64, prior: f64) -> f64 {
    // An empty category is given p itself, so that it has the same bits as an unseen one.
    if count == 0.0 || m == f64::INFINITY { prior } else { (sum + m * prior) / (count + m) }
}

/// How m is chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Smoothing {
    /// The m with the least leave-one-out error.
    #[default]
    Auto,
    /// (W/n) / Var(y) for each category.
    ScikitLearn,
    /// This m.
    Fixed(f64),
}

const CHOICES: &str = "expected \"auto\", \"scikit-learn\", or a number from 0 to 1e15";

impl TryFrom<Value> for Smoothing {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_str(), value.as_f64()) {
            (Some("auto"), _) => Ok(Self::Auto),
            (Some("scikit-learn"), _) => Ok(Self::ScikitLearn),
            (_, Some(m @ 0.0..=1e15)) => Ok(Self::Fixed(m)),
            _ => Err(CHOICES),
        }
    }
}

impl From<Smoothing> for Value {
    fn from(smoothing: Smoothing) -> Self {
        match smoothing {
            Smoothing::Auto => "auto".into(),
            Smoothing::ScikitLearn => "scikit-learn".into(),
            Smoothing::Fixed(m) => m.into(),
        }
    }
}

impl FromStr for Smoothing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::try_from(text.parse::<f64>().map_or_else(|_| text.into(), Value::from)).map_err(|choices| {
            Reason::InvalidRequest.because(format_args!("is not a smoothing: {choices}")).with_value(text)
        })
    }
}

/// A chosen m.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Weight {
    Column(f64),
    /// Var(y) for each response, from which each category's m follows. Zero if y is constant.
    ByCategory(Vec<f64>),
}

/// What categories are pulled towards, and how hard.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Shrinkage {
    pub weight: Weight,
    /// p for each response.
    pub priors: Vec<f64>,
}

impl Shrinkage {
    /// Chooses p, unless it is `given`, and m for the categories `sums`, whose rows are `total`.
    pub fn learn(smoothing: Smoothing, given: Option<Vec<f64>>, sums: &LabelSums, total: &LabelSums) -> Self {
        let total = total.get(0).expect("a total has one cell");
        let mut chooser = Chooser::new(smoothing, given, total, sums.responses());
        if chooser.reads_categories() {
            sums.cells().for_each(|cell| chooser.add(cell));
        }
        chooser.finish()
    }

    /// Whether it has a p, and an m, for `count` responses.
    pub fn has_responses(&self, count: usize) -> bool {
        self.priors.len() == count && !matches!(&self.weight, Weight::ByCategory(variances) if variances.len() != count)
    }

    /// The smoothing that keeps this m.
    pub fn smoothing(&self) -> Smoothing {
        match self.weight {
            Weight::Column(m) => Smoothing::Fixed(m),
            Weight::ByCategory(_) => Smoothing::ScikitLearn,
        }
    }

    /// The m of a category whose rows are `cell`.
    #[inline]
    pub fn m(&self, cell: Cell<'_>, response: usize) -> f64 {
        self.m_for(cell.count(), cell.spread(response), response)
    }

    /// The m of a category with this n and W.
    #[inline]
    pub fn m_for(&self, count: f64, spread: f64, response: usize) -> f64 {
        match &self.weight {
            Weight::Column(m) => *m,
            Weight::ByCategory(variances) if variances[response] == 0.0 || count == 0.0 => f64::INFINITY,
            Weight::ByCategory(variances) => spread / count / variances[response],
        }
    }

    /// The encoding of a category whose rows are `cell`.
    #[inline]
    pub fn encode(&self, cell: Cell<'_>, response: usize) -> f64 {
        shrink(cell.count(), cell.sum(response), self.m(cell, response), self.priors[response])
    }
}

/// The values of m that `"auto"` tries, for rows of weight 1: 2^(k/2), k = −12…28.
pub fn grid() -> impl Iterator<Item = f64> {
    (-12..=28).map(|k: i32| libm::scalbn(if k % 2 == 0 { 1.0 } else { SQRT_2 }, k.div_euclid(2)))
}

/// The largest m whose error is within 1e-9 of the least, given each m in rising order with its error.
pub fn least_error(errors: &[(f64, f64)]) -> f64 {
    let least = errors.iter().map(|&(_, error)| error).fold(f64::INFINITY, f64::min);
    errors.iter().rfind(|&&(_, error)| error <= least * (1.0 + 1e-9)).map_or(f64::NAN, |&(m, _)| m)
}

/// [(n + m)²·W + n·m²·(ȳ − p)²] / (n − w + m)², for categories whose rows each weigh w.
#[inline]
pub(super) fn leave_one_out_error(n: f64, w: f64, m: f64, [spread, distance]: [f64; 2]) -> f64 {
    ((n + m) * (n + m) * spread + n * m * m * distance) / ((n - w + m) * (n - w + m))
}

/// Learns a [`Shrinkage`] from categories shown one at a time.
pub(super) struct Chooser {
    smoothing: Smoothing,
    priors: Vec<f64>,
    variances: Vec<f64>,
    /// ΣW and Σ(ȳ − p)² for each distinct n, which is all that the leave-one-out error needs.
    small: Vec<[f64; 2]>,
    large: BTreeMap<u64, [f64; 2]>,
    /// Each m to try, and its error over the categories whose rows have weights. Those share no n.
    candidates: Vec<(f64, f64)>,
}

impl Chooser {
    /// Starts on the rows `total`.
    pub fn new(smoothing: Smoothing, given: Option<Vec<f64>>, total: Cell<'_>, responses: usize) -> Self {
        let row_weight = total.row_weight().unwrap_or(1.0);
        let rows = total.count() / row_weight;
        let variance = |response| {
            let variance = total.spread(response) / total.count();
            // Each mean along the way was rounded, and that alone leaves a constant some spread.
            if is_rounding_noise((variance / rows).sqrt(), total.mean(response)) { 0.0 } else { variance }
        };
        Self {
            smoothing,
            priors: given.unwrap_or_else(|| (0..responses).map(|response| total.mean(response)).collect()),
            variances: (0..responses).map(variance).collect(),
            small: vec![[0.0; 2]; 256],
            large: BTreeMap::new(),
            // An m is a weight, so the weights' unit must not decide.
            candidates: grid().map(|m| (m * row_weight, 0.0)).collect(),
        }
    }

    /// Whether it must be shown the categories.
    pub fn reads_categories(&self) -> bool {
        self.smoothing == Smoothing::Auto
    }

    /// Takes in one category.
    #[inline]
    pub fn add(&mut self, cell: Cell<'_>) {
        let n = cell.count();
        if n == 0.0 {
            return;
        }
        let add_to = |[spread, distance]: &mut [f64; 2]| {
            for (response, prior) in self.priors.iter().enumerate() {
                *spread += cell.spread(response);
                *distance += (cell.mean(response) - prior) * (cell.mean(response) - prior);
            }
        };
        match (cell.row_weight(), self.small.get_mut(n as usize)) {
            (None, Some(sums)) => add_to(sums),
            (None, None) => add_to(self.large.entry(n as u64).or_default()),
            (Some(weight), _) => {
                let mut sums = [0.0; 2];
                add_to(&mut sums);
                self.candidates.iter_mut().for_each(|(m, error)| *error += leave_one_out_error(n, weight, *m, sums));
            }
        }
    }

    /// The choice.
    pub fn finish(self) -> Shrinkage {
        let weight = match self.smoothing {
            Smoothing::Fixed(m) => Weight::Column(m),
            Smoothing::Auto => Weight::Column(self.least_error()),
            Smoothing::ScikitLearn => Weight::ByCategory(self.variances),
        };
        Shrinkage { weight, priors: self.priors }
    }

    fn least_error(&self) -> f64 {
        let errors: Vec<(f64, f64)> =
            self.candidates.iter().map(|&(m, weighted)| (m, weighted + self.unweighted_error(m))).collect();
        let is_constant = self.variances.iter().all(|&variance| variance == 0.0);
        least_error(if is_constant { &errors[errors.len() - 1..] } else { &errors })
    }

    fn unweighted_error(&self, m: f64) -> f64 {
        let by_count = (0..).zip(&self.small).skip(1).chain(self.large.iter().map(|(&count, sums)| (count, sums)));
        by_count.map(|(count, &sums)| leave_one_out_error(count as f64, 1.0, m, sums)).sum()
    }
}
