//! The `aggregate` step.

use arrow_array::RecordBatch;
use fastrand::Rng;
use fitstore_core::monitor::diff;
use serde_json::{Value, json};

use crate::support::*;

fn spec(options: Value) -> Value {
    with(step(with(json!({"kind": "aggregate", "columns": ["k"]}), options)), json!({"folds": {"column": "fold"}}))
}

fn all_of_x() -> Value {
    spec(json!({"of": "x", "statistics": ["count", "sum", "mean", "std"]}))
}

fn example() -> RecordBatch {
    table([
        ("k", words("p,p,p,p,q,,r")),
        ("x", floats([2.0, 4.0, 12.0, NAN, 5.0, 1.0, NAN])),
        ("fold", integers([0, 0, 1, 1, 1, 0, 0])),
    ])
}

#[test]
fn serving_has_every_row_and_needs_only_the_key() {
    let trained = fit(&all_of_x(), &example());
    assert_eq!(names(trained.plan()), ["k_x_count", "k_x_sum", "k_x_mean", "k_x_std"]);
    let expected = [
        [3.0, 18.0, 6.0, (56.0f64 / 3.0).sqrt()],
        [1.0, 5.0, 5.0, 0.0],
        [1.0, 1.0, 1.0, 0.0],
        [0.0, 0.0, NAN, NAN],
        [0.0, 0.0, NAN, NAN],
    ];
    assert_close(&serve(trained.plan(), &table([("k", words("p,q,,r,new"))])).concat(), &expected.concat(), 1e-15);

    let traces = trained.plan().explain(&table([("k", words("p"))])).unwrap();
    assert_eq!(traces[2].steps[0].statistics, json!({"rows": 4, "mean": 6.0, "unseen": false}));
}

#[test]
fn a_training_row_has_the_other_folds_scaled_to_all_the_rows() {
    let first = [7.0 / 3.0, 28.0, 12.0, 0.0];
    let second = [3.5, 10.5, 3.0, 1.0];
    let none = [0.0, 0.0, NAN, NAN];
    let expected = [first, first, second, second, none, none, none];
    assert_close(&training(&fit(&all_of_x(), &example())).concat(), &expected.concat(), 1e-15);
}

#[test]
fn the_default_is_the_mean_or_a_count_of_rows_and_the_key_stays() {
    let steps = json!([
        {"kind": "aggregate", "columns": ["k"]},
        {"kind": "aggregate", "columns": ["k"], "of": "x"},
        {"kind": "frequency", "columns": ["k"]},
    ]);
    let trained = fit(&json!({"steps": steps}), &example());
    assert_eq!(names(trained.plan()), ["k_count", "k_x_mean", "k"]);
    assert_eq!(serve(trained.plan(), &table([("k", words("p"))])), [[4.0, 6.0, 4.0 / 7.0]]);
}

#[test]
fn a_rows_own_value_never_reaches_its_features() {
    let rng = &mut Rng::with_seed(1);
    let mut x: Vec<f64> = (0..60).map(|_| normal(rng)).collect();
    let features = |x: &[f64]| {
        let keys = integers((0..60).map(|row| row % 4));
        let rows = table([("k", keys), ("x", floats(x.to_vec())), ("fold", integers((0..60).map(|row| row % 5)))]);
        training(&fit(&all_of_x(), &rows))
    };
    for row in 0..60 {
        let before = features(&x);
        x[row] = if row % 3 == 0 { NAN } else { 1e6 * normal(rng) };
        let after = features(&x);
        assert_eq!(bits(&after[row..=row]), bits(&before[row..=row]));
        assert_ne!(bits(&after), bits(&before));
    }
}

#[test]
fn the_deviation_of_large_close_values_keeps_its_digits() {
    let rows = |x: fn(i64) -> f64| {
        let folds = integers((0..30_000).map(|row| row / 2 % 3));
        table([("k", integers([0; 30_000])), ("x", floats((0..30_000).map(x))), ("fold", folds)])
    };
    let spec = spec(json!({"of": "x", "statistics": ["std"]}));
    let close = fit(&spec, &rows(|row| 1e15 + (row % 2) as f64));
    assert_close(&training(&close).concat(), &[0.5; 30_000], 1e-12);
    assert_eq!(serve(fit(&spec, &rows(|_| 0.1)).plan(), &table([("k", integers([0]))])), [[0.0]]);
    assert_mentions(&fit_error(&spec, &rows(|row| 1e200 * row as f64)), &["overflow"]);
}

#[test]
fn of_cannot_depend_on_the_target() {
    let rows = table([("k", words("p,q,p,q")), ("c", words("a,a,b,b")), ("y", integers([0, 1, 1, 0]))]);
    let after = |earlier: &[Value], of: &str| {
        let steps = [earlier, &[json!({"kind": "aggregate", "columns": ["k"], "of": of})]].concat();
        fit_error(&supervised("binary", steps.into()), &rows)
    };
    assert_mentions(&after(&[], "y"), &["column \"y\"", "the target"]);
    let encoded =
        [json!({"kind": "target", "columns": ["c"], "scheme": "plain"}), json!({"kind": "bins", "columns": ["c"]})];
    for earlier in [&encoded[..1], &encoded] {
        assert_mentions(&after(earlier, "c"), &["column \"c\"", "depends on the target"]);
    }
}

#[test]
fn options_are_checked() {
    for (options, problem) in [
        (json!({"statistics": ["mean"]}), "needs `of`"),
        (json!({"of": "x", "statistics": []}), "is empty"),
        (json!({"of": "x", "statistics": ["sum", "sum"]}), "once"),
        (json!({"of": "x", "statistics": ["median"]}), "`std`"),
        (json!({"off": "x"}), "unknown option"),
    ] {
        assert_mentions(&fit_error(&spec(options), &example()), &[problem]);
    }
}

#[test]
fn a_diff_covers_every_statistic() {
    let rows = |last| table([("k", words("p,p,q")), ("x", floats([1.0, last, NAN])), ("fold", integers([0, 1, 1]))]);
    let moved = diff(fit(&all_of_x(), &rows(3.0)).plan(), fit(&all_of_x(), &rows(11.0)).plan()).encodings;
    assert_eq!((moved[0].most_changed.as_str(), moved[0].max_change, moved[0].mean_change), ("p", 8.0, 2.0));
}
