//! What a Lasso fit keeps: the choice, and the path that led to it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::frame::{ColumnMut, ValueType};
use crate::stats::Rows;
use crate::steps::state::{Flow, Kernel, State};

/// The solution at one alpha.
#[derive(Debug, Clone)]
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

/// The state of `lasso`.
#[derive(Debug)]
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

/// The features that stay are unchanged.
impl Kernel for Selection {
    fn compute(&self, _: &Rows<'_>, _: usize, _: &mut [ColumnMut<'_>]) -> Result<()> {
        Ok(())
    }
}

impl State for Selection {
    fn flow(&self) -> Flow {
        Flow::InPlace
    }

    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        Some(vec![ValueType::Number; self.scales.len()]).filter(|features| features == columns)
    }

    fn keeps(&self, place: usize) -> bool {
        self.chosen.coefficients_of(place).any(|coefficient| coefficient != 0.0)
    }

    fn describe(&self, names: &[String]) -> Value {
        let (kept, dropped): (Vec<usize>, Vec<usize>) = (0..names.len()).partition(|&place| self.keeps(place));
        let coefficients: Map<_, _> =
            kept.iter().map(|&place| (names[place].clone(), self.coefficient(place))).collect();
        let dropped: Vec<&String> = dropped.iter().map(|&place| &names[place]).collect();
        json!({ "alpha": self.chosen.alpha, "error": self.chosen.error, "coefficients": coefficients, "dropped": dropped })
    }

    fn explain(&self, _: &Rows<'_>, place: usize) -> Value {
        json!({ "coefficient": self.coefficient(place), "alpha": self.chosen.alpha })
    }
}
