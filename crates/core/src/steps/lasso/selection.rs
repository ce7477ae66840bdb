//! What a Lasso fit keeps: the choice, and the path that led to it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::steps::fitted::Selector;

/// The solution at one alpha.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PathPoint {
    /// The penalty.
    pub alpha: f64,
    /// For each response, the features with non-zero coefficients in order, and those
    /// coefficients in the features' own units.
    pub coefficients: Vec<Vec<(usize, f64)>>,
    /// The mean squared error in cross-validation, if there was any.
    pub error: Option<f64>,
}

impl PathPoint {
    /// The features that any response uses.
    pub fn kept(&self) -> BTreeSet<usize> {
        self.coefficients.iter().flatten().map(|&(feature, _)| feature).collect()
    }

    /// One feature's coefficient for each response.
    pub fn coefficients_of(&self, feature: usize) -> impl Iterator<Item = f64> {
        self.coefficients.iter().map(move |sparse| {
            sparse.binary_search_by_key(&feature, |&(feature, _)| feature).map_or(0.0, |at| sparse[at].1)
        })
    }
}

/// The fitted state of `lasso`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Selection {
    /// The solution at each alpha tried, largest first.
    pub path: Vec<PathPoint>,
    /// The solution that decides.
    pub chosen: PathPoint,
    /// What each feature was divided by before the penalty applied.
    pub scales: Vec<f64>,
}

impl Selection {
    pub(super) fn new(path: Vec<PathPoint>, chosen: usize, scales: Vec<f64>) -> Self {
        Self { chosen: path[chosen].clone(), path, scales }
    }

    /// A number, or a list with one for each class.
    fn coefficient(&self, feature: usize) -> Value {
        match self.chosen.coefficients_of(feature).collect::<Vec<_>>()[..] {
            [only] => only.into(),
            ref by_class => by_class.into(),
        }
    }
}

impl Selector for Selection {
    fn keeps(&self, input: usize) -> bool {
        self.chosen.coefficients_of(input).any(|coefficient| coefficient != 0.0)
    }

    fn summary(&self, names: &[String]) -> Value {
        let (kept, dropped): (Vec<usize>, Vec<usize>) = (0..names.len()).partition(|&input| self.keeps(input));
        let coefficients: Map<_, _> =
            kept.iter().map(|&input| (names[input].clone(), self.coefficient(input))).collect();
        let dropped: Vec<&String> = dropped.iter().map(|&input| &names[input]).collect();
        json!({ "alpha": self.chosen.alpha, "error": self.chosen.error, "coefficients": coefficients, "dropped": dropped })
    }

    fn explain(&self, input: usize) -> Value {
        json!({ "coefficient": self.coefficient(input), "alpha": self.chosen.alpha })
    }
}
