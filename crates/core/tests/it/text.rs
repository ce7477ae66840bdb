//! The `text` step. The conformance suite covers what it shares with every other.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float32Array, RecordBatch};
use fastrand::Rng;
use fitstore_core::error::Result;
use fitstore_core::fit::Settings;
use serde_json::{Value, json};

use crate::support::*;

const LEVELS: [(&str, f64); 4] = [("Junior", -2.0), ("Senior", 1.0), ("Chief", 3.0), ("Acting", 0.0)];
const JOBS: [(&str, f64); 4] = [("clerk", -1.0), ("engineer", 2.0), ("경찰관", 0.5), ("driver", -0.5)];

fn text(kind: &str) -> Value {
    with(supervised(kind, json!([{"kind": "text", "columns": ["t"]}])), json!({"folds": {"column": "fold"}}))
}

/// Titles, few of them alike, and the pay that their words set.
fn titles(seed: u64, count: usize) -> (Vec<String>, Vec<f64>) {
    let rng = &mut Rng::with_seed(seed);
    let title = |_| {
        let (level, raise) = LEVELS[rng.usize(..4)];
        let (job, base) = JOBS[rng.usize(..4)];
        (format!("{level} {job} {}", rng.u16(..500)), 1000.0 + base + raise + 0.1 * normal(rng))
    };
    (0..count).map(title).unzip()
}

fn rows(cells: ArrayRef, labels: impl IntoIterator<Item = f64>) -> RecordBatch {
    let folds = integers((0..cells.len() as i64).map(|row| row % 4));
    table([("t", cells), ("y", floats(labels)), ("fold", folds)])
}

#[test]
fn strings_that_training_never_saw_are_predicted_from_their_words() {
    let (seen, labels) = titles(1, 600);
    let trained = fit(&text("continuous"), &rows(texts(seen), labels));
    let served = serve(trained.plan(), &table([("t", words("CHIEF Engineer (new),junior  clerk 9999,senior 경찰관"))]));
    assert_close(&served.concat(), &[1005.0, 997.0, 1001.5], 1e-3);
    let prior = learned(trained.plan(), 0)["prior"].as_f64().unwrap();
    assert_eq!(serve(trained.plan(), &table([("t", words("zq"))])), [[prior]]);
}

/// Strings with no n-gram in common are regressed apart: each gets p + n·(ȳ − p) / (n + 2).
#[test]
fn it_is_ridge_regression_with_an_alpha_of_two() {
    let trained = fit(&text("continuous"), &rows(words("red,red,red,blue,blue,"), [9.0, 8.0, 7.0, 1.0, 3.0, 2.0]));
    assert_close(&serve(trained.plan(), &table([("t", words("red,blue,"))])).concat(), &[6.8, 3.5, 4.0], 1e-6);
}

#[test]
fn a_training_row_gets_what_a_fit_without_its_fold_would_serve() {
    let (cells, labels) = titles(2, 400);
    let outside = || (0..400).filter(|row| row % 4 != 1);
    let without =
        fit(&text("continuous"), &rows(texts(outside().map(|row| &cells[row])), outside().map(|row| labels[row])));
    let served = serve(without.plan(), &table([("t", texts(cells.iter().skip(1).step_by(4)))]));
    let features = training(&fit(&text("continuous"), &rows(texts(&cells), labels.clone())));
    assert_close(&features.concat().into_iter().skip(1).step_by(4).collect::<Vec<_>>(), &served.concat(), 1e-6);
}

#[test]
fn a_label_never_reaches_the_features_of_its_own_fold() {
    let (cells, pay) = titles(3, 200);
    for (kind, classes) in [("binary", 2.0), ("multiclass", 3.0), ("continuous", f64::INFINITY)] {
        let label = |pay: &f64| if classes.is_finite() { pay.round() % classes } else { *pay };
        let mut labels: Vec<f64> = pay.iter().map(label).collect();
        let before = training(&fit(&text(kind), &rows(texts(&cells), labels.clone())));
        labels[6] = (labels[6] + 1.0) % classes;
        let after = training(&fit(&text(kind), &rows(texts(&cells), labels)));
        let own_fold = |rows: &[Vec<f64>]| bits(&rows.iter().skip(2).step_by(4).cloned().collect::<Vec<_>>());
        assert_eq!(own_fold(&after), own_fold(&before));
        assert_ne!(bits(&after), bits(&before));
    }
}

#[test]
fn each_class_has_a_feature_and_a_suffix_leaves_the_column() {
    let steps = json!([{"kind": "text", "columns": ["t"], "suffix": "_text"}, {"kind": "frequency", "columns": ["t"]}]);
    let rows = table([("t", words("cats,cats,dogs,dogs,eels,eels")), ("y", words("c,c,d,d,e,e"))]);
    let trained = fit(&supervised("multiclass", steps), &rows);
    assert_eq!(names(trained.plan()), ["t_text=c", "t_text=d", "t_text=e", "t"]);
    let served = serve(trained.plan(), &table([("t", words("dog"))])).concat();
    assert!(served[1] > 0.5 && served[0] < 0.25, "{served:?}");
}

#[test]
fn a_cell_has_the_same_feature_however_it_travels() {
    let trained = fit(&text("continuous"), &rows(words("120,2.50,1.1,True,caf\u{E9},NA,,x"), (0..8).map(f64::from)));
    let feature = |cells: ArrayRef| bits(&serve(trained.plan(), &table([("t", cells)])));
    let alike = [
        (" 120 ", vec![integers([120]), floats([120.0]), words("120.0"), words("120.00")]),
        ("2.50", vec![floats([2.5]), words("2.5")]),
        ("1.1", vec![Arc::new(Float32Array::from(vec![1.1])), floats([1.1f32.into()])]),
        ("True", vec![Arc::new(BooleanArray::from(vec![true])), words("TRUE")]),
        ("caf\u{E9}", vec![words("CAFE\u{301}")]),
        ("NA", vec![floats([NAN]), words("")]),
    ];
    for (written, forms) in alike {
        assert_ne!(feature(words(written)), feature(words("zq")), "{written}");
        forms.into_iter().for_each(|cells| assert_eq!(feature(cells), feature(words(written)), "{written}"));
    }
}

#[test]
fn explaining_names_the_strongest_ngrams_and_adds_up() {
    let (cells, labels) = titles(4, 600);
    let trained = fit(&text("continuous"), &rows(texts(cells), labels));
    let trace = trained.plan().explain(&table([("t", words("Chief driver zq"))])).unwrap().remove(0);
    let statistics = &trace.steps[0].statistics;
    let strongest = statistics["strongest"].as_array().unwrap();
    assert!(strongest.iter().all(|gram| "_chief_".contains(gram[0].as_str().unwrap())), "{statistics}");
    let parts = strongest.iter().map(|gram| &gram[1]).chain([&statistics["prior"], &statistics["others"]]);
    assert_close(&[parts.map(|part| part.as_f64().unwrap()).sum()], &[trace.value], 1e-12);
    assert_eq!((&statistics["ngrams"], &statistics["known"]), (&json!(23), &json!(20)));
}

#[test]
fn labels_of_any_size_are_learned_or_refused() {
    let served = |size: f64| -> Result<f64> {
        let trained = try_fit(&text("continuous"), &rows(words("red,red,blue,blue"), [size, size, 0.0, 0.0]))?;
        Ok(serve(trained.plan(), &table([("t", words("red"))]))[0][0] / size)
    };
    [1e-200, 1.0, 1e200].into_iter().for_each(|size| assert_close(&[served(size).unwrap()], &[0.75], 1e-6));
    assert_mentions(&served(f64::MAX).unwrap_err().to_string(), &["overflow"]);
}

/// Unfinished iterations would magnify the rounding by which the partitions' sums differ.
#[test]
fn partitions_leave_a_long_fit_unchanged() {
    let (cells, labels) = titles(5, 3000);
    let rows = rows(texts(cells), labels);
    let whole = fit(&text("continuous"), &rows);
    let (trained, features) = fit_in_rounds(&text("continuous"), &[rows.slice(0, 700), rows.slice(700, 2300)]).unwrap();
    assert_close(&features.concat(), &training(&whole).concat(), 1e-12);
    assert_close(&serve(trained.plan(), &rows).concat(), &serve(whole.plan(), &rows).concat(), 1e-12);
}

#[test]
fn the_memory_that_it_asks_for_follows_the_text() {
    let within = |count: usize| {
        let rows = rows(texts((0..count).map(|row| format!("title {row:0100}"))), (0..count).map(|row| row as f64));
        try_fit_with(&text("continuous"), &[rows], Settings::alone(16 << 20)).map(drop)
    };
    within(100).unwrap();
    assert_mentions(&within(10_000).unwrap_err().to_string(), &["text", "\"t\"", "memory"]);
}
