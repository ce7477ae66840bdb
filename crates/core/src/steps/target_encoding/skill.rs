//! How well an encoding predicts the target, from label sums alone.

use super::encoding::TargetEncoding;
use super::smoothing::{leave_one_out_error, shrink};
use crate::frame::Code;
use crate::stats::{Cell, LabelSums, Score, TargetType, is_rounding_noise};

impl TargetEncoding {
    /// The R² of the served values on the rows in `sums`. `code` gives the category of each of its cells.
    pub fn r2(&self, sums: &LabelSums, code: impl Fn(Code) -> Code) -> Option<f64> {
        r2(sums, |at, cell, response| squared_error(cell, response, self.value(code(at), response)))
    }

    /// The R² on the rows that it learned from, each encoded from the others with the same p and rule for m.
    pub fn leave_one_out_r2(&self, target: TargetType) -> Option<f64> {
        // Pooled labels may have been shifted.
        let is_indicator = target != TargetType::Continuous && self.pooled.is_none();
        r2(self.sums(), |_, cell, response| match cell.row_weight().unwrap_or(1.0) {
            1.0 if is_indicator => self.left_out_indicators(cell, response),
            weight => self.left_out_rows(cell, weight, response),
        })
    }

    /// The error of a category's rows of 0 and 1. It is exact even where m follows the labels.
    fn left_out_indicators(&self, cell: Cell<'_>, response: usize) -> f64 {
        let others = cell.count() - 1.0;
        let ones = cell.sum(response);
        let error = |y: f64| {
            let sum = (ones - y).min(others).max(0.0);
            let m = self.shrinkage.m_for(others, sum * (1.0 - sum / others), response);
            (y - shrink(others, sum, m, self.shrinkage.priors[response])).powi(2)
        };
        ones * error(1.0) + (cell.count() - ones) * error(0.0)
    }

    /// The error of a category's rows, taking each to have this `weight` and an equal part of W.
    fn left_out_rows(&self, cell: Cell<'_>, weight: f64, response: usize) -> f64 {
        let prior = self.shrinkage.priors[response];
        let count = cell.count();
        let others = count - weight;
        let spread = cell.spread(response);
        let m = self.shrinkage.m_for(others, spread * (1.0 - weight / others).max(0.0), response);
        if is_rounding_noise(others, count) || m == f64::INFINITY {
            return squared_error(cell, response, prior);
        }
        leave_one_out_error(count, weight, m, [spread, (cell.mean(response) - prior).powi(2)])
    }
}

/// Σ(y − `value`)² over a cell's rows.
fn squared_error(cell: Cell<'_>, response: usize, value: f64) -> f64 {
    cell.spread(response) + cell.count() * (cell.mean(response) - value).powi(2)
}

/// The R² of predictions that have this `error` in each cell and response.
fn r2(sums: &LabelSums, error: impl Fn(Code, Cell<'_>, usize) -> f64) -> Option<f64> {
    let of_cell = |(cell, at)| (0..sums.responses()).map(|response| error(at, cell, response)).sum::<f64>();
    let error = sums.cells().zip(0..).filter(|(cell, _)| cell.count() > 0.0).map(of_cell).sum();
    Score { labels: sums.total(), error }.r2()
}
