//! Follows the path of alphas, and chooses one.

use rayon::prelude::*;

use super::options::{Alpha, Lasso};
use super::problem::{Centring, Pooled, Problem};
use super::selection::{PathPoint, Selection};
use super::solver::Solver;
use crate::cancel::Cancel;
use crate::error::{Error, Reason, Result, first_error};
use crate::stats::Comoments;
use crate::steps::context::NodeContext;
use crate::steps::refusals::require_finite;

/// The path has this many log-spaced alphas, from alpha_max down to a thousandth of it.
const ALPHAS: u32 = 100;

/// Fits `lasso` to the rows of `folds`.
pub(super) fn select(lasso: &Lasso, folds: &[&Comoments], context: &NodeContext<'_>) -> Result<Selection> {
    let centring = if context.out_of_fold { Centring::WithinFolds } else { Centring::Overall };
    let pool = Pooled::new(folds.to_vec(), centring);
    let variances = pool.variances();
    require_finite(variances.iter().all(|variance| variance.is_finite()))?;
    let scale = |variance: &f64| if lasso.standardize { variance.sqrt() } else { 1.0 };
    let scales: Vec<f64> = variances.iter().take(context.names.len()).map(scale).collect();
    let mut whole = Problem::new(pool, &scales);

    let alpha_max = whole.alpha_max();
    if alpha_max == 0.0 {
        return Err(nothing_selected("no feature varies with the target", "Add other features, or drop this step"));
    }
    let grid = (0..ALPHAS).map(|at| alpha_max * libm::exp10(-3.0 * f64::from(at) / f64::from(ALPHAS - 1)));
    let (path, chosen) = match lasso.alpha {
        Alpha::Fixed(alpha) => {
            let alphas: Vec<f64> = grid.filter(|&above| above > alpha).chain([alpha]).collect();
            let path = follow(&mut whole, &alphas, context.cancel)?;
            check_fixed(lasso, &path[path.len() - 1], alpha_max)?;
            (path, alphas.len() - 1)
        }
        Alpha::CrossValidated => {
            let alphas: Vec<f64> = grid.collect();
            let held_out = |fold| held_out_errors(folds, fold, centring, &scales, &alphas, context.cancel);
            let (path, errors) = rayon::join(
                || follow(&mut whole, &alphas, context.cancel),
                || first_error((0..folds.len()).into_par_iter().map(held_out).collect()),
            );
            let mut path = path?;
            let errors = errors?;
            for (at, point) in path.iter_mut().enumerate() {
                point.error = Some(errors.iter().map(|fold| fold[at]).sum::<f64>() / errors.len() as f64);
            }
            let chosen = least_error(lasso, &path)?;
            (path, chosen)
        }
    };
    Ok(Selection::new(path, chosen, scales))
}

/// The solutions at `alphas`, which fall.
fn follow(problem: &mut Problem<'_>, alphas: &[f64], cancel: &Cancel) -> Result<Vec<PathPoint>> {
    let mut path: Vec<_> =
        alphas.iter().map(|&alpha| PathPoint { alpha, coefficients: Vec::new(), error: None }).collect();
    for response in 0..problem.response_squares.len() {
        let mut solver = Solver::new(problem, response);
        for point in &mut path {
            cancel.check()?;
            point.coefficients.push(solver.solve(problem, point.alpha)?);
        }
    }
    Ok(path)
}

/// For each alpha, the mean squared error on one fold of a fit to the others, summed over responses.
fn held_out_errors(
    folds: &[&Comoments],
    fold: usize,
    centring: Centring,
    scales: &[f64],
    alphas: &[f64],
    cancel: &Cancel,
) -> Result<Vec<f64>> {
    let mut others = folds.to_vec();
    let held_out = others.remove(fold);
    let mut problem = Problem::new(Pooled::new(others, centring), scales);
    let path = follow(&mut problem, alphas, cancel)?;
    let error = |point: &PathPoint| -> f64 {
        let responses = point.coefficients.iter().zip(scales.len()..);
        responses.map(|(coefficients, column)| problem.pool.error_on(held_out, coefficients, column)).sum()
    };
    Ok(path.iter().map(error).collect())
}

fn least_error(lasso: &Lasso, path: &[PathPoint]) -> Result<usize> {
    let allowed =
        path.iter().enumerate().filter(|(_, point)| point.kept().len() <= lasso.max_features.unwrap_or(usize::MAX));
    let best = allowed.filter_map(|(at, point)| Some((at, point.error?))).min_by(|a, b| a.1.total_cmp(&b.1));
    best.map(|(at, _)| at).filter(|&at| !path[at].kept().is_empty()).ok_or_else(|| {
        let remedy = match lasso.max_features {
            Some(_) => "Raise `max_features`, or add other features",
            None => "Add other features, give a fixed `alpha`, or drop this step",
        };
        nothing_selected("in cross-validation no choice of features beat the mean alone", remedy)
    })
}

fn check_fixed(lasso: &Lasso, point: &PathPoint, alpha_max: f64) -> Result<()> {
    match (point.kept().len(), lasso.max_features) {
        (0, _) => Err(nothing_selected("`alpha` is too large", &format!("Use one below {alpha_max:e}, or \"cv\""))),
        (kept, Some(most)) if kept > most => Err(Reason::CannotFit
            .because(format_args!("this `alpha` keeps {kept} features, more than `max_features` allows"))
            .remedy("Use a larger one, or \"cv\"")),
        _ => Ok(()),
    }
}

fn nothing_selected(why: &str, remedy: &str) -> Error {
    Reason::CannotFit.because(format_args!("no feature was selected: {why}")).remedy(remedy)
}
