//! `target.weight`.

use arrow_array::{RecordBatch, UInt32Array};
use fastrand::Rng;
use fitstore_core::digest::Digest;
use fitstore_core::fit::Settings;
use fitstore_core::monitor::{Observer, Resmoothing};
use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::{Fit, Plan};
use serde_json::{Value, json};

use crate::support::*;

const TARGETS: [(&str, u8); 3] = [("binary", 2), ("multiclass", 3), ("continuous", 9)];

/// Rows with whole weights from 0 to 3, and the row behind each of their repeats.
struct Weighted {
    rows: RecordBatch,
    repeats: Vec<u32>,
}

impl Weighted {
    fn new(seed: u64, classes: u8) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let c: Vec<u8> = (0..150).map(|_| rng.u8(..12)).collect();
        let y: Vec<f64> = c.iter().map(|key| f64::from((key + u8::from(rng.u8(..3) == 0)) % classes)).collect();
        let weights: Vec<usize> = (0..150).map(|_| rng.usize(..4)).collect();
        let rows = table([
            ("c", integers(c.into_iter().map(i64::from))),
            ("signal", floats(y.iter().map(|y| y + normal(rng)).collect::<Vec<_>>())),
            ("noise", floats((0..150).map(|_| normal(rng)).collect::<Vec<_>>())),
            ("time", integers(0..150)),
            ("fold", integers((0..150).map(|row| row % 4))),
            ("w", floats(weights.iter().map(|&weight| weight as f64))),
            ("y", floats(y)),
        ]);
        let repeats = (0..).zip(weights).flat_map(|(row, weight)| std::iter::repeat_n(row, weight)).collect();
        Self { rows, repeats }
    }

    fn repeated(&self) -> RecordBatch {
        arrow_select::take::take_record_batch(&self.rows, &UInt32Array::from(self.repeats.clone())).unwrap()
    }
}

fn plain(kind: &str, steps: Value) -> Value {
    with(supervised(kind, steps), json!({"folds": {"column": "fold"}}))
}

fn weighted(kind: &str, steps: Value) -> Value {
    let mut spec = plain(kind, steps);
    spec["target"]["weight"] = json!("w");
    spec
}

fn target(options: Value) -> Value {
    json!([with(json!({"kind": "target", "columns": ["c"]}), options)])
}

#[test]
fn whole_weights_equal_repeated_rows() {
    let lasso = |alpha: Value| json!({"kind": "lasso", "columns": ["signal", "noise"], "alpha": alpha});
    let subjects = [
        target(json!({"smoothing": 2})),
        target(json!({"smoothing": "scikit-learn"})),
        target(json!({"smoothing": 0, "scheme": "plain"})),
        target(json!({"smoothing": 2, "scheme": "expanding", "order": {"column": "time"}})),
        json!([lasso(json!(0.02))]),
        json!([lasso(json!("cv"))]),
        json!([target(json!({"smoothing": 2}))[0], {"kind": "lasso", "columns": ["c", "signal"], "alpha": 0.02}]),
    ];
    for (seed, steps) in (0..).zip(subjects) {
        for (kind, classes) in TARGETS {
            let data = Weighted::new(seed, classes);
            let found = fit(&weighted(kind, steps.clone()), &data.rows);
            let expected = fit(&plain(kind, steps.clone()), &data.repeated());
            let features = training(&found);
            let repeated: Vec<f64> = data.repeats.iter().flat_map(|&row| features[row as usize].clone()).collect();
            assert_close(&repeated, &training(&expected).concat(), 1e-9);

            let stored = Plan::new(Fit::from_bytes(&found.plan().fit().to_bytes()).unwrap()).unwrap();
            let unweighted = data.rows.project(&[0, 1, 2]).unwrap();
            assert_close(&serve(&stored, &unweighted).concat(), &serve(expected.plan(), &unweighted).concat(), 1e-9);
            let last = steps.as_array().unwrap().len() - 1;
            assert_close(&numbers_in(&learned(&stored, last)), &numbers_in(&learned(expected.plan(), last)), 1e-7);
        }
    }
}

#[test]
fn whole_weights_equal_repeated_rows_of_text() {
    let steps = json!([{"kind": "text", "columns": ["c"]}]);
    for (kind, classes) in TARGETS {
        let data = Weighted::new(1, classes);
        let found = fit(&weighted(kind, steps.clone()), &data.rows);
        let expected = fit(&plain(kind, steps.clone()), &data.repeated());
        let features = training(&found);
        let repeated: Vec<f64> = data.repeats.iter().flat_map(|&row| features[row as usize].clone()).collect();
        // Its regression is solved in narrow floats.
        assert_close(&repeated, &training(&expected).concat(), 1e-5);
        assert_close(&serve(found.plan(), &data.rows).concat(), &serve(expected.plan(), &data.rows).concat(), 1e-5);
    }
}

fn numbers_in(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers_in).collect(),
        Value::Object(fields) => fields.values().flat_map(numbers_in).collect(),
        other => other.as_f64().into_iter().collect(),
    }
}

#[test]
fn auto_smoothing_leaves_out_a_row_with_all_its_weight_in_any_unit() {
    let rng = &mut Rng::with_seed(2);
    let effects: Vec<f64> = (0..25).map(|_| 0.6 * normal(rng)).collect();
    let c: Vec<usize> = (0..150).map(|_| rng.usize(..25)).collect();
    let y: Vec<f64> = c.iter().map(|&key| effects[key] + normal(rng)).collect();
    let w: Vec<f64> = c.iter().map(|&key| 0.1 + key as f64 / 50.0).collect();
    let sum = |term: &dyn Fn(usize) -> f64| (0..150).map(term).sum::<f64>();
    let prior = sum(&|row| w[row] * y[row]) / sum(&|row| w[row]);
    let error = |m: f64| {
        sum(&|row| {
            let weight = |other: usize| if other != row && c[other] == c[row] { w[other] } else { 0.0 };
            w[row] * (y[row] - (sum(&|other| weight(other) * y[other]) + m * prior) / (sum(&weight) + m)).powi(2)
        })
    };
    let typical = sum(&|row| w[row] * w[row]) / sum(&|row| w[row]);
    let errors = (-12..=28).map(|k| typical * 2f64.powf(f64::from(k) / 2.0)).map(|m| (m, error(m)));
    let (best, _) = errors.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    for unit in [1e-6, 1.0, 1e9] {
        let rows = table([
            ("c", integers(c.iter().map(|&key| key as i64))),
            ("y", floats(y.clone())),
            ("w", floats(w.iter().map(|weight| weight * unit))),
            ("fold", integers((0..150).map(|row| row % 4))),
        ]);
        let m = learned(fit(&weighted("continuous", target(json!({}))), &rows).plan(), 0)["m"].as_f64().unwrap();
        assert_close(&[m / unit], &[best], 1e-9);
    }
}

#[test]
fn a_splits_weights_equal_repeated_rows_in_every_method() {
    for (kind, classes) in TARGETS {
        let train = Weighted::new(1, classes);
        let split = Weighted::new(2, classes);
        let steps = target(json!({"smoothing": 3}));
        let found = fit(&weighted(kind, steps.clone()), &train.rows);
        let expected = fit(&plain(kind, steps), &train.repeated());
        for method in [Method::Mix, Method::Mean, Method::Pool, Method::Shift] {
            let served = |plan: &Plan, rows: &RecordBatch| {
                let splits = vec![("test".into(), observe(plan, rows))];
                let how = Resmoothing { splits, method, ..Resmoothing::default() };
                let child = Plan::new(plan.resmooth(Digest::of(b"parent"), how).unwrap()).unwrap();
                serve(&child, &table([("c", integers(0..13))])).concat()
            };
            assert_close(&served(found.plan(), &split.rows), &served(expected.plan(), &split.repeated()), 1e-9);
        }
    }
}

#[test]
fn a_split_needs_weights_only_with_labels_and_then_counts_a_row_as_an_average_one() {
    let rows = table([("c", words("p,q")), ("y", words("0,8")), ("w", words("300,100")), ("fold", words("0,1"))]);
    let trained = fit(&weighted("continuous", target(json!({}))), &rows);
    let mut observer = Observer::new(trained.plan(), Settings::default()).unwrap();
    let error = observer.push(&rows.project(&[0, 1]).unwrap()).unwrap_err().to_string();
    assert_mentions(&error, &["column \"w\"", "Labels need their weights"]);

    let splits = vec![("blind".into(), observe(trained.plan(), &table([("c", words("q,q"))])))];
    let child = trained.plan().resmooth(Digest::of(b"parent"), Resmoothing { splits, ..Resmoothing::default() });
    assert_eq!(learned(&Plan::new(child.unwrap()).unwrap(), 0)["prior"], 5.0);
}

#[test]
fn weights_that_cannot_be_used_are_refused() {
    let rows = |w| table([("c", words("1,2,4")), ("y", words("1,2,3")), ("w", words(w)), ("fold", words("0,1,1"))]);
    let spec = weighted("continuous", target(json!({})));
    assert_mentions(&fit_error(&spec, &rows("1,-2,1")), &["column \"w\", row 2", "negative"]);
    assert_mentions(&fit_error(&spec, &rows("1,1,")), &["column \"w\", row 3", "the weight is missing"]);
    assert_mentions(&fit_error(&spec, &rows("1,inf,1")), &["column \"w\", row 2", "not finite"]);
    assert_mentions(&fit_error(&spec, &rows("0,0,0")), &["every row's weight is 0"]);
    for kind in ["target", "lasso", "text"] {
        let spec = weighted("continuous", json!([{"kind": kind, "columns": ["c"]}]));
        assert_mentions(&fit_error(&spec, &rows("0,1,1")), &["above 0 fall in one fold"]);
    }
    let mut spec = spec;
    spec["target"]["weight"] = json!("Y");
    assert_mentions(&fit_error(&spec, &rows("1,1,1")), &["another column than the target"]);
}
