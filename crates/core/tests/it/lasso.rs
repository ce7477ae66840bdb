//! Selection.

use arrow_array::RecordBatch;
use fastrand::Rng;
use fitstore_core::steps::lasso::Selection;
use serde_json::{Value, json};

use crate::support::*;

/// `x0`, `x1`, … and `y` = 3·x0 − 2·x1 + x2 + noise.
fn regression(seed: u64, rows: usize, features: usize) -> (Vec<Vec<f64>>, Vec<f64>) {
    let rng = &mut Rng::with_seed(seed);
    let x: Vec<Vec<f64>> = (0..features).map(|_| (0..rows).map(|_| normal(rng)).collect()).collect();
    let y = (0..rows).map(|row| 3.0 * x[0][row] - 2.0 * x[1][row] + x[2][row] + 0.5 * normal(rng)).collect();
    (x, y)
}

fn lasso(x: &[Vec<f64>], y: &[f64], options: Value) -> (Value, RecordBatch) {
    let names: Vec<String> = (0..x.len()).map(|at| format!("x{at}")).collect();
    let rows = table(
        names
            .iter()
            .map(String::as_str)
            .zip(x)
            .chain([("y", &y.to_vec())])
            .map(|(name, values)| (name, floats(values.clone()))),
    );
    (supervised("continuous", json!([with(json!({"kind": "lasso", "columns": names}), options)])), rows)
}

#[test]
fn a_target_encoded_id_column_is_never_selected() {
    for seed in 0..30 {
        let (x, y) = regression(seed, 200, 3);
        let labels = [("continuous", floats(y.clone())), ("binary", floats(y.iter().map(|&y| f64::from(y > 0.0))))];
        for (kind, labels) in labels {
            let steps = json!([
                {"kind": "target", "columns": ["id"]},
                {"kind": "standard", "columns": ["id", "x"]},
                {"kind": "lasso"},
            ]);
            let spec = with(supervised(kind, steps), json!({"folds": {"seed": seed}}));
            let trained = fit(&spec, &table([("id", integers(0..200)), ("x", floats(x[0].clone())), ("y", labels)]));
            assert_eq!(names(trained.plan()), ["x"], "seed {seed}");
        }
    }
}

#[test]
fn inputs_of_dropped_features_are_not_needed_to_serve() {
    let (x, y) = regression(1, 300, 6);
    let (spec, rows) = lasso(&x, &y, json!({"alpha": 0.3}));
    let trained = fit(&spec, &rows);
    assert_eq!(names(trained.plan()), ["x0", "x1", "x2"]);
    let served =
        table([("x0", floats([1.0])), ("x1", floats([2.0])), ("x2", floats([3.0])), ("x5", words("never read"))]);
    assert_eq!(serve(trained.plan(), &served), [[1.0, 2.0, 3.0]]);
}

#[test]
fn units_do_not_decide_the_selection_unless_asked_to() {
    let (mut x, y) = regression(2, 300, 5);
    x[0].iter_mut().for_each(|value| *value *= 1e-6);
    x[4].iter_mut().for_each(|value| *value = *value * 1e6 + 1e9);
    let selected = |options| {
        let (spec, rows) = lasso(&x, &y, options);
        names(fit(&spec, &rows).plan()).join(" ")
    };
    assert_eq!(selected(json!({"alpha": 0.3})), "x0 x1 x2");
    assert_eq!(selected(json!({"alpha": 0.3, "standardize": false})), "x1 x2 x4");
}

#[test]
fn max_features_limits_the_choice() {
    let (x, y) = regression(3, 200, 8);
    let (spec, rows) = lasso(&x, &y, json!({"max_features": 2}));
    assert_eq!(names(fit(&spec, &rows).plan()), ["x0", "x1"]);
    let (spec, rows) = lasso(&x, &y, json!({"max_features": 2, "alpha": 0.2}));
    assert_mentions(&fit_error(&spec, &rows), &["keeps 3 features", "`max_features`"]);
}

#[test]
fn a_missing_input_or_an_empty_selection_says_what_to_change() {
    let (mut x, y) = regression(4, 50, 3);
    let (spec, rows) = lasso(&x, &y, json!({"alpha": 100}));
    assert_mentions(&fit_error(&spec, &rows), &["step 1 (lasso)", "no feature was selected", "Use one below"]);
    let (spec, rows) = lasso(&x, &[0.1; 50], json!({}));
    assert_mentions(&fit_error(&spec, &rows), &["no feature varies with the target"]);
    x[1][6] = NAN;
    let (spec, rows) = lasso(&x, &y, json!({}));
    assert_mentions(&fit_error(&spec, &rows), &["step 1 (lasso), column \"x1\", row 7", "`impute`"]);
}

/// The optimality conditions, checked from the rows themselves at every alpha on the path.
#[test]
fn every_solution_is_optimal_even_on_wide_repeated_and_dependent_features() {
    for (seed, count, features) in [(5, 20, 60), (6, 200, 12), (7, 12, 12), (8, 40, 90), (9, 60, 20)] {
        let (mut x, y) = regression(seed, count, features);
        x[3] = x[0].clone();
        x[4] = x[1].iter().zip(&x[2]).map(|(a, b)| a - b).collect();
        x[5] = vec![0.1; count];
        x[6] = x[1].iter().zip(&x[7]).map(|(a, b)| a + 1e-5 * b).collect();
        (0..3).for_each(|level| x[8 + level] = (0..count).map(|row| f64::from(row % 3 == level)).collect());
        let (spec, rows) = lasso(&x, &y, json!({"standardize": false}));
        let trained = fit(&spec, &rows);
        for point in &trained.plan().fit().learned()[0].state.downcast::<Selection>().unwrap().path {
            let predict =
                |row: usize| point.coefficients[0].iter().map(|&(at, weight)| weight * x[at][row]).sum::<f64>();
            let residuals: Vec<f64> = (0..count).map(|row| y[row] - predict(row)).collect();
            let mean = residuals.iter().sum::<f64>() / count as f64;
            for (at, column) in x.iter().enumerate() {
                let pull = column.iter().zip(&residuals).map(|(x, r)| x * (r - mean)).sum::<f64>()
                    / count as f64
                    / point.alpha;
                match point.coefficients_of(at).next().unwrap() {
                    0.0 => assert!(pull.abs() <= 1.0 + 1e-6, "seed {seed}: x{at} should be in at {}", point.alpha),
                    weight => assert_close(&[pull], &[weight.signum()], 1e-6),
                }
            }
            assert!(!(point.kept().contains(&0) && point.kept().contains(&3)), "a repeated feature is kept once");
        }
    }
}

#[test]
fn steps_after_it_skip_what_it_dropped() {
    let (x, y) = regression(10, 200, 4);
    let (mut spec, rows) = lasso(&x, &y, json!({"alpha": 0.3}));
    spec["steps"].as_array_mut().unwrap().extend([
        json!({"kind": "bins", "columns": ["x0", "x3"], "count": 2}),
        json!({"kind": "onehot", "columns": ["x0", "x3"]}),
    ]);
    assert_eq!(names(fit(&spec, &rows).plan()), ["x0=0", "x0=1", "x1", "x2"]);
}
