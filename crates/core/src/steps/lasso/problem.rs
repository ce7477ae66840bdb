//! The covariances that one Lasso fit needs, drawn from some of the folds.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Axis, s};

use crate::stats::{Comoments, is_rounding_noise};

/// Where features and responses are measured from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Centring {
    /// From their means over all rows: an ordinary intercept.
    Overall,
    /// From their means in each fold. An out-of-fold encoding's prior gives away its fold's mean
    /// label, so without this even an id column would look predictive.
    WithinFolds,
}

/// The rows of some folds. Columns are the features, then the responses.
pub(super) struct Pooled<'a> {
    folds: Vec<&'a Comoments>,
    centring: Centring,
    count: f64,
    means: Array1<f64>,
    /// A row for each fold: its [`offset`](Self::offset), times the root of its count.
    offsets: Array2<f64>,
}

impl<'a> Pooled<'a> {
    pub fn new(folds: Vec<&'a Comoments>, centring: Centring) -> Self {
        let count = folds.iter().map(|fold| fold.count()).sum::<f64>();
        let mut means = folds[0].means().to_owned();
        for fold in &folds[1..] {
            means.scaled_add(fold.count() / count, &(&fold.means() - &folds[0].means()));
        }
        let offsets = Array2::zeros((folds.len(), means.len()));
        let mut pool = Self { folds, centring, count, means, offsets };
        for (at, fold) in pool.folds.iter().enumerate() {
            let scaled = pool.offset(fold) * fold.count().sqrt();
            pool.offsets.row_mut(at).assign(&scaled);
        }
        pool
    }

    /// How far a fold's means lie from where this pool would measure its rows.
    fn offset(&self, fold: &Comoments) -> Array1<f64> {
        match self.centring {
            Centring::Overall => &fold.means() - &self.means,
            Centring::WithinFolds => Array1::zeros(self.means.len()),
        }
    }

    /// Each column's variance; zero for one that is constant but for rounding.
    pub fn variances(&self) -> Array1<f64> {
        let mut variances = Array1::<f64>::zeros(self.means.len());
        for (fold, offset) in self.folds.iter().zip(self.offsets.rows()) {
            variances += &((fold.diagonal() + offset.pow2()) / self.count);
        }
        variances.zip_mut_with(&self.means, |variance, &mean| {
            if is_rounding_noise(variance.sqrt(), mean) {
                *variance = 0.0;
            }
        });
        variances
    }

    /// The covariances of each of `columns`, as a row, with every column.
    fn covariances(&self, columns: &[usize]) -> Array2<f64> {
        let mut sums = Array2::zeros((columns.len(), self.means.len()));
        self.folds.iter().for_each(|fold| fold.add_products(columns, &mut sums));
        general_mat_mul(1.0, &self.offsets.t().select(Axis(0), columns), &self.offsets, 1.0, &mut sums);
        sums / self.count
    }

    /// The mean squared error on `held_out` of a model of one response that was fitted here.
    pub fn error_on(&self, held_out: &Comoments, coefficients: &[(usize, f64)], response_column: usize) -> f64 {
        let residual: Vec<(usize, f64)> = coefficients.iter().copied().chain([(response_column, -1.0)]).collect();
        let offset = self.offset(held_out);
        let bias: f64 = residual.iter().map(|&(column, weight)| weight * offset[column]).sum();
        held_out.sum_of_squares(&residual) / held_out.count() + bias * bias
    }
}

/// The Gram matrix G = X'X/n and c = X'y/n of scaled, centred features. Rows of G are computed
/// when they are first asked for, since a sparse solution needs few of them.
pub(super) struct Problem<'a> {
    pub pool: Pooled<'a>,
    /// What each feature is multiplied by; zero for a constant one.
    pub factors: Array1<f64>,
    /// G's diagonal.
    pub squares: Array1<f64>,
    /// c, a row for each response.
    pub correlations: Array2<f64>,
    /// y'y/n for each response.
    pub response_squares: Array1<f64>,
    gram: Vec<Option<Vec<f64>>>,
}

impl<'a> Problem<'a> {
    /// The problem on `pool`, whose features are divided by `scales`.
    pub fn new(pool: Pooled<'a>, scales: &[f64]) -> Self {
        let features = scales.len();
        let variances = pool.variances();
        let factor = |(&scale, &variance): (&f64, &f64)| if variance > 0.0 && scale > 0.0 { 1.0 / scale } else { 0.0 };
        let factors: Array1<f64> = scales.iter().zip(&variances).map(factor).collect();
        let responses: Vec<usize> = (features..variances.len()).collect();
        let response_squares = variances.slice(s![features..]).to_owned();
        let mut correlations = &pool.covariances(&responses).slice(s![.., ..features]) * &factors;
        for (mut row, _) in
            correlations.rows_mut().into_iter().zip(&response_squares).filter(|(_, square)| **square == 0.0)
        {
            row.fill(0.0);
        }
        let squares = &variances.slice(s![..features]) * &factors * &factors;
        Self { pool, factors, squares, correlations, response_squares, gram: vec![None; features] }
    }

    /// The least alpha that selects nothing.
    pub fn alpha_max(&self) -> f64 {
        self.correlations.iter().fold(0.0, |most, c| c.abs().max(most))
    }

    /// Whether this row of G has been computed.
    pub fn has_gram(&self, feature: usize) -> bool {
        self.gram[feature].is_some()
    }

    /// Computes these rows of G in one sweep of the data.
    pub fn load_gram(&mut self, features: &[usize]) {
        for (row, &feature) in self.pool.covariances(features).rows().into_iter().zip(features) {
            self.gram[feature] =
                Some(row.iter().zip(&self.factors).map(|(sum, factor)| sum * factor * self.factors[feature]).collect());
        }
    }

    /// A row of G that has been loaded.
    pub fn gram(&self, feature: usize) -> &[f64] {
        self.gram[feature].as_ref().expect("a feature's row is loaded before it is used")
    }
}
