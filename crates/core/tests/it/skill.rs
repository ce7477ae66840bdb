//! How well target encodings predict, in training and in a split.

use arrow_array::RecordBatch;
use fastrand::Rng;
use fitstore_core::digest::Digest;
use fitstore_core::monitor::{EncodingSkill, Resmoothing, diff, drift, skills};
use fitstore_core::stats::Distribution;
use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::Plan;
use serde_json::{Value, json};

use crate::support::*;
use crate::windows::{self, DAY, Event};

const KINDS: [&str; 3] = ["binary", "multiclass", "continuous"];

#[derive(Clone, Copy)]
struct Row {
    key: i64,
    y: f64,
    weight: f64,
}

/// Rows of so many `keys`, half of them in a long tail. Their labels follow the keys unless `is_broken`.
fn sample(rng: &mut Rng, kind: &str, count: usize, keys: i64, is_broken: bool) -> Vec<Row> {
    let key = |rng: &mut Rng| if rng.bool() { rng.i64(0..keys) } else { rng.i64(0..keys / 10) };
    let row = |_| {
        let shown = key(rng);
        let level = (if is_broken { key(rng) } else { shown } % 3) as f64 + 0.7 * normal(rng);
        let y = match kind {
            "binary" => f64::from(level > 1.3),
            "multiclass" => level.round().clamp(0.0, 2.0),
            _ => level,
        };
        Row { key: shown, y, weight: 0.5 + rng.f64() }
    };
    (0..count).map(row).collect()
}

fn batch(rows: &[Row]) -> RecordBatch {
    let column = |cell: fn(&Row) -> f64| floats(rows.iter().map(cell));
    table([
        ("k", texts(rows.iter().map(|row| format!("k{}", row.key)))),
        ("y", column(|row| row.y)),
        ("w", column(|row| row.weight)),
    ])
}

fn spec(kind: &str, options: Value, is_weighted: bool) -> Value {
    let mut spec = supervised(kind, json!([with(json!({"kind": "target", "columns": ["k"]}), options)]));
    if is_weighted {
        spec["target"]["weight"] = "w".into();
    }
    spec
}

fn skill(plan: &Plan, rows: &[Row]) -> EncodingSkill {
    skills(plan, &observe(plan, &batch(rows))).remove(0)
}

/// R² by its definition, row by row.
fn r2(kind: &str, rows: &[Row], predictions: &[Vec<f64>], is_weighted: bool) -> f64 {
    let weight = |row: &Row| if is_weighted { row.weight } else { 1.0 };
    let mut error = 0.0;
    let mut spread = 0.0;
    for class in 0..predictions[0].len() {
        let y = |row: &Row| if kind == "multiclass" { f64::from(row.y == class as f64) } else { row.y };
        let mean = rows.iter().map(|row| weight(row) * y(row)).sum::<f64>() / rows.iter().map(weight).sum::<f64>();
        for (row, prediction) in rows.iter().zip(predictions) {
            error += weight(row) * (y(row) - prediction[class]).powi(2);
            spread += weight(row) * (y(row) - mean).powi(2);
        }
    }
    1.0 - error / spread
}

#[test]
fn labels_that_stop_following_the_categories_fall_and_a_second_sample_does_not() {
    let rng = &mut Rng::with_seed(1);
    for kind in KINDS {
        for (smoothing, is_weighted) in
            [(json!("auto"), false), (json!("auto"), true), (json!("scikit-learn"), false), (json!(0), true)]
        {
            let mut draw = |is_broken| sample(rng, kind, 12_000, 4000, is_broken);
            let trained = fit(&spec(kind, json!({"smoothing": smoothing}), is_weighted), &batch(&draw(false)));
            let same = skill(trained.plan(), &draw(false));
            let broken = skill(trained.plan(), &draw(true));
            let training = same.training_r2.unwrap();
            let case = format!("{kind} {smoothing} {is_weighted}: {same:?} {broken:?}");
            assert!((same.r2.unwrap() - training).abs() < 0.05, "{case}");
            assert!(broken.r2.unwrap() < (training - 0.3).min(0.0), "{case}");
        }
    }
}

#[test]
fn the_training_figure_is_that_of_a_fit_without_each_row() {
    let rng = &mut Rng::with_seed(2);
    for (kind, m) in KINDS.into_iter().flat_map(|kind| [(kind, 0.0), (kind, 2.5)]) {
        let rows = sample(rng, kind, 40, 30, false);
        let spec = spec(kind, json!({"scheme": "plain", "smoothing": m, "prior": 0.4}), false);
        let without = |at: usize| {
            let others = [&rows[..at], &rows[at + 1..]].concat();
            serve(fit(&spec, &batch(&others)).plan(), &batch(&rows[at..=at])).remove(0)
        };
        let expected = r2(kind, &rows, &(0..rows.len()).map(without).collect::<Vec<_>>(), false);
        assert_close(&[skill(fit(&spec, &batch(&rows)).plan(), &rows).training_r2.unwrap()], &[expected], 1e-10);
    }
}

#[test]
fn the_figure_of_a_split_is_that_of_the_served_features() {
    let rng = &mut Rng::with_seed(3);
    for (kind, is_weighted) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let trained = fit(&spec(kind, json!({}), is_weighted), &batch(&sample(rng, kind, 300, 200, false)));
        let pooled = observe(trained.plan(), &batch(&sample(rng, kind, 300, 200, false)));
        let how = Resmoothing { splits: vec![("more".into(), pooled)], method: Method::Pool, ..Default::default() };
        let child = Plan::new(trained.plan().resmooth(Digest::of(b"parent"), how).unwrap()).unwrap();
        let rows = sample(rng, kind, 300, 200, false);
        for plan in [trained.plan(), &child] {
            let expected = r2(kind, &rows, &serve(plan, &batch(&rows)), is_weighted);
            assert_close(&[skill(plan, &rows).r2.unwrap()], &[expected], 1e-10);
        }
    }
}

#[test]
fn a_column_of_identifiers_predicts_nothing_and_one_label_has_no_figure() {
    for (kind, smoothing) in KINDS.into_iter().flat_map(|kind| [(kind, json!(0)), (kind, json!("scikit-learn"))]) {
        let mut rows = sample(&mut Rng::with_seed(4), kind, 200, 100, false);
        rows.iter_mut().zip(0..).for_each(|(row, key)| row.key = key);
        let trained = fit(&spec(kind, json!({"smoothing": smoothing}), true), &batch(&rows));
        let y = if kind == "continuous" { 0.1 } else { 1.0 };
        rows.iter_mut().for_each(|row| row.y = y);
        let found = skill(trained.plan(), &rows);
        assert!(found.training_r2.unwrap().abs() < 1e-9 && found.r2.is_none(), "{found:?}");
    }
}

#[test]
fn rows_without_labels_count_in_the_distributions_and_in_nothing_that_reads_labels() {
    let rng = &mut Rng::with_seed(5);
    for (kind, is_weighted) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let trained = fit(&spec(kind, json!({}), is_weighted), &batch(&sample(rng, kind, 300, 200, false)));
        let plan = trained.plan();
        let whole = sample(rng, kind, 300, 200, false);
        let unlabel = |row: &Row| Row { y: NAN, weight: NAN, ..*row };
        let mixed: Vec<Row> = whole.iter().map(|row| if rng.bool() { unlabel(row) } else { *row }).collect();
        let labelled: Vec<Row> = mixed.iter().copied().filter(|row| !row.y.is_nan()).collect();
        let unlabelled: Vec<Row> = whole.iter().map(unlabel).collect();

        let split = observe(plan, &batch(&mixed));
        assert_eq!((split.rows, split.labelled_rows()), (300, labelled.len() as u64));
        assert_eq!(split.categories[0].counts.by_code, observe(plan, &batch(&whole)).categories[0].counts.by_code);
        assert_close(&[skill(plan, &mixed).r2.unwrap()], &[skill(plan, &labelled).r2.unwrap()], 1e-12);
        let none = observe(plan, &batch(&unlabelled));
        assert!(none.rows == 300 && none.target.is_none() && skills(plan, &none).is_empty());

        let served = |rows: &[Row], method| {
            let splits = vec![("more".into(), observe(plan, &batch(rows)))];
            let child = plan.resmooth(Digest::of(b"parent"), Resmoothing { splits, method, ..Default::default() })?;
            Plan::new(child).map(|child| serve(&child, &batch(&whole)).concat())
        };
        for method in [Method::Mean, Method::Pool, Method::Shift] {
            assert_close(&served(&mixed, method).unwrap(), &served(&labelled, method).unwrap(), 1e-12);
            assert_mentions(&served(&unlabelled, method).unwrap_err().to_string(), &["needs labels"]);
        }
        assert_close(&served(&mixed, Method::Mix).unwrap(), &served(&unlabelled, Method::Mix).unwrap(), 1e-12);
    }
}

#[test]
fn each_window_has_the_figure_of_the_features_that_are_served() {
    let events = windows::log(1, 40);
    let later = windows::log(2, 60);
    for kind in ["continuous", "multiclass"] {
        let steps = json!([
            {"kind": "target", "columns": ["k"], "over": ["5d", "all"], "smoothing": 2},
            {"kind": "target", "columns": ["shop"], "scheme": "kfold"},
        ]);
        let trained = fit(&windows::timed(kind, "2d", steps), &windows::rows(&events));
        let plan = trained.plan();
        let mut split = observe(plan, &windows::rows(&later[..100]));
        split.absorb(&observe(plan, &windows::rows(&later[100..]))).unwrap();
        let found = skills(plan, &Distribution::from_bytes(&split.to_bytes()).unwrap());
        assert_eq!(
            found.iter().map(|skill| skill.window.as_deref()).collect::<Vec<_>>(),
            [None, Some("5d"), Some("all")]
        );
        assert!(found[0].training_r2.is_some() && found[0].r2.is_some(), "{found:?}");

        // It holds 40 days, and serves from 9 days before their end.
        let scored: Vec<Event> = later.iter().copied().filter(|it| !it.y.is_nan() && it.time >= 31 * DAY).collect();
        let rows: Vec<Row> = scored.iter().map(|event| Row { key: event.key, y: event.y, weight: 1.0 }).collect();
        let served = serve(plan, &windows::rows(&scored));
        let width = served[0].len() / 3;
        for (window, skill) in found[1..].iter().enumerate() {
            let predictions: Vec<_> = served.iter().map(|row| row[window * width..][..width].to_vec()).collect();
            assert_close(&[skill.r2.unwrap()], &[r2(kind, &rows, &predictions, false)], 1e-10);
        }
    }
}

#[test]
fn a_fit_with_every_kind_of_window_is_observed_and_compared() {
    let spec = windows::every_window("continuous");
    let trained = fit(&spec, &windows::rows(&windows::log(1, 40)));
    let later = windows::log(2, 60);
    let split = observe(trained.plan(), &windows::rows(&later));
    let labelled = later.iter().filter(|event| !event.y.is_nan()).count();
    assert_eq!((split.rows, split.labelled_rows()), (later.len() as u64, labelled as u64));
    let columns = drift(trained.plan(), &split);
    assert_eq!((columns.len(), columns[0].column.as_str()), (5, "shop"));
    assert_eq!(skills(trained.plan(), &split).iter().filter_map(|skill| skill.r2).count(), 4);
    let changes = diff(trained.plan(), fit(&spec, &windows::rows(&later)).plan());
    assert!(changes.features.is_empty() && changes.spec.is_empty(), "{changes:?}");
}
