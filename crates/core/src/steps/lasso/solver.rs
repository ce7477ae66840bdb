//! An active-set Lasso solver.
//!
//! With the non-zero coefficients and their signs fixed, the optimum solves a linear system. The
//! solver moves towards it, drops any coefficient that reaches zero on the way, admits features
//! whose gradient passes alpha, and stops on the duality gap. Unlike coordinate descent, it does
//! not slow down on correlated features, and a dropped coefficient is exactly zero.

use super::problem::Problem;
use crate::error::{Reason, Result};
use crate::frame::add_scaled;
use crate::stats::Cholesky;

/// The duality gap at which to stop, as a share of the response's variance.
const GAP: f64 = 1e-10;
/// The fewest rows of the Gram matrix that are worth a sweep of the data.
const GRAM_BATCH: usize = 32;

struct Active {
    feature: usize,
    sign: f64,
    coefficient: f64,
}

/// The solution for one response, which each alpha starts from where the last left off.
pub(super) struct Solver {
    response: usize,
    active: Vec<Active>,
    /// Of G over the active features.
    factor: Cholesky,
    /// c − G·β.
    gradient: Vec<f64>,
}

impl Solver {
    pub fn new(problem: &Problem<'_>, response: usize) -> Self {
        let gradient = problem.correlations.row(response).to_vec();
        Self { response, active: Vec::new(), factor: Cholesky::default(), gradient }
    }

    /// The non-zero coefficients at `alpha`, in the features' own units and order.
    pub fn solve(&mut self, problem: &mut Problem<'_>, alpha: f64) -> Result<Vec<(usize, f64)>> {
        for _ in 0..100 + 10 * self.gradient.len() {
            self.settle(alpha);
            self.gradient = problem.correlations.row(self.response).to_vec();
            for active in &self.active {
                add_scaled(&mut self.gradient, -active.coefficient, problem.gram(active.feature));
            }
            let violators = self.violators(problem, alpha);
            if violators.is_empty() && self.duality_gap(problem, alpha) <= GAP * problem.response_squares[self.response]
            {
                let unscale = |active: &Active| (active.feature, active.coefficient * problem.factors[active.feature]);
                let mut coefficients: Vec<_> = self.active.iter().map(unscale).collect();
                coefficients.sort_unstable_by_key(|&(feature, _)| feature);
                return Ok(coefficients);
            }
            self.admit(problem, &violators);
        }
        Err(Reason::CannotFit
            .because(format_args!("the fit did not converge at alpha = {alpha:e}"))
            .remedy("Use a larger `alpha` and `standardize = true`, or leave out features that nearly repeat others"))
    }

    /// Moves to the optimum over the active features.
    fn settle(&mut self, alpha: f64) {
        let mut excess: Vec<f64> = self.active.iter().map(|a| self.gradient[a.feature] - alpha * a.sign).collect();
        loop {
            let mut direction = excess.clone();
            self.factor.solve(&mut direction);
            let first_zero = (self.active.iter().zip(&direction).enumerate())
                .filter(|(_, (active, change))| (active.coefficient + *change) * active.sign <= 0.0)
                .map(|(place, (active, change))| (place, (-active.coefficient / change).max(0.0)))
                .min_by(|a, b| a.1.total_cmp(&b.1));
            let step = first_zero.map_or(1.0, |(_, step)| step);
            self.active.iter_mut().zip(&direction).for_each(|(active, change)| active.coefficient += step * change);
            let Some((place, _)) = first_zero else { return };
            self.active.remove(place);
            self.factor.remove(place);
            excess.remove(place);
            excess.iter_mut().for_each(|excess| *excess *= 1.0 - step);
        }
    }

    /// The inactive features whose gradient passes alpha by more than rounding could, worst first.
    fn violators(&self, problem: &Problem<'_>, alpha: f64) -> Vec<usize> {
        let mut inactive = vec![true; self.gradient.len()];
        self.active.iter().for_each(|active| inactive[active.feature] = false);
        let noise =
            |feature: usize| 1e-13 * (problem.squares[feature] * problem.response_squares[self.response]).sqrt();
        let pull = |feature: usize| self.gradient[feature].abs();
        let violates = |&feature: &usize| {
            pull(feature) > alpha && inactive[feature] && pull(feature) > alpha * (1.0 + 1e-11) + noise(feature)
        };
        let mut violators: Vec<usize> = (0..inactive.len()).filter(violates).collect();
        violators.sort_by(|&a, &b| pull(b).total_cmp(&pull(a)));
        violators
    }

    /// Makes the worst few `violators` active, at zero.
    fn admit(&mut self, problem: &mut Problem<'_>, violators: &[usize]) {
        let admitted = &violators[..violators.len().min(4 + self.active.len() / 4)];
        if !admitted.iter().all(|&feature| problem.has_gram(feature)) {
            // The next strongest features will probably be wanted soon, and come almost free.
            let mut wanted: Vec<usize> =
                (0..self.gradient.len()).filter(|&feature| !problem.has_gram(feature)).collect();
            let last = GRAM_BATCH.min(wanted.len()) - 1;
            wanted.select_nth_unstable_by(last, |&a, &b| self.gradient[b].abs().total_cmp(&self.gradient[a].abs()));
            wanted.truncate(last + 1);
            wanted.extend(admitted.iter().filter(|&&feature| !problem.has_gram(feature)));
            wanted.sort_unstable();
            wanted.dedup();
            problem.load_gram(&wanted);
        }
        for (rank, &feature) in admitted.iter().enumerate() {
            let gram = problem.gram(feature);
            let products = self.active.iter().map(|active| gram[active.feature]).collect();
            let row = self.factor.new_row(products, problem.squares[feature]);
            // A feature that depends on the active ones can only replace one of them, which the
            // next `settle` does. That needs it to be the only newcomer.
            let is_dependent = row.is_dependent;
            if is_dependent && rank > 0 {
                continue;
            }
            self.factor.push(row);
            self.active.push(Active { feature, sign: self.gradient[feature].signum(), coefficient: 0.0 });
            if is_dependent {
                return;
            }
        }
    }

    /// The primal objective minus the dual's, at the residual scaled to be feasible.
    fn duality_gap(&self, problem: &Problem<'_>, alpha: f64) -> f64 {
        let weighted =
            |values: &dyn Fn(&Active) -> f64| self.active.iter().map(|a| a.coefficient * values(a)).sum::<f64>();
        let explained = weighted(&|a| problem.correlations[[self.response, a.feature]]);
        let aligned = weighted(&|a| self.gradient[a.feature]);
        let residual = problem.response_squares[self.response] - explained - aligned;
        let scale = alpha / self.gradient.iter().fold(alpha, |most, g| g.abs().max(most));
        (1.0 - scale) * (1.0 - scale) * residual / 2.0 + alpha * weighted(&|a| a.sign) - scale * aligned
    }
}
