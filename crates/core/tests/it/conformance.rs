//! What every kind of step must do, as seeded property tests.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use fastrand::Rng;
use fitstore_core::fit::Settings;
use fitstore_core::frame::cell_text;
use fitstore_core::spec::Spec;
use fitstore_core::stats::Histogram;
use fitstore_core::steps::Kind;
use fitstore_core::transform::{Fit, Plan};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::*;

const TARGETS: [&str; 3] = ["binary", "multiclass", "continuous"];

fn subjects() -> Vec<Value> {
    [product_subjects(), crate::probes::subjects()].concat()
}

fn spec(target: &str, steps: &Value) -> Value {
    with(supervised(target, steps.clone()), json!({"folds": {"column": "fold"}}))
}

/// The same `spec`, with weights that are fractions or zero.
fn weighted(mut spec: Value) -> Value {
    spec["target"]["weight"] = json!("exposure");
    spec
}

/// Rows with missing values, ties, rare categories and a `signal` that predicts `y`.
fn rows(seed: u64, count: usize, target: &str) -> RecordBatch {
    let rng = &mut Rng::with_seed(seed);
    let mut column = |cell: &mut dyn FnMut(&mut Rng) -> f64| (0..count).map(|_| cell(rng)).collect::<Vec<_>>();
    let a = column(&mut |rng| if rng.u8(..8) == 0 { NAN } else { normal(rng).exp() });
    let b = column(&mut |rng| 1e3 + f64::from(rng.u8(..4)));
    let c = column(&mut |rng| (rng.f64().powi(3) * 25.0).floor());
    let d = column(&mut |rng| f64::from(rng.u8(..4)));
    let time = column(&mut |rng| f64::from(rng.u8(..20)));
    let noise = column(&mut normal);
    let signal = (0..count).map(|row| (row % 3) as f64);
    let y = match target {
        "binary" => floats(signal.clone().map(|class| class.min(1.0))),
        "multiclass" => floats(signal.clone()),
        _ => floats(signal.clone().zip(&noise).map(|(class, noise)| 100.0 + 5.0 * class + noise)),
    };
    table([
        ("a", floats(a)),
        ("b", floats(b)),
        ("c", texts(c.iter().map(|&key| if key == 1.0 { String::new() } else { format!("범주 number {key}") }))),
        ("d", floats(d)),
        ("signal", floats(signal.zip(&noise).map(|(class, noise)| class + 0.1 * noise))),
        (
            "when",
            texts(time.iter().map(|&day| if day == 0.0 { String::new() } else { format!("2026-03-{day:02}T10:00") })),
        ),
        ("time", floats(time)),
        ("fold", integers((0..count as i64).map(|row| row / 3 % 4))),
        ("exposure", floats((0..count).map(|row| (row % 7) as f64 * 0.3))),
        ("y", y),
    ])
}

fn replace(rows: &RecordBatch, name: &str, cells: ArrayRef) -> RecordBatch {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    table(columns.map(|(field, old)| (field.name(), if field.name() == name { cells.clone() } else { old.clone() })))
}

/// `rows` with the label of one row changed to that of the next.
fn relabelled(rows: &RecordBatch, row: usize) -> RecordBatch {
    let mut labels = fitstore_core::frame::read_numbers(&rows["y"], &Default::default()).unwrap();
    labels[row] = (1..).map(|ahead| labels[(row + ahead) % labels.len()]).find(|&other| other != labels[row]).unwrap();
    replace(rows, "y", floats(labels))
}

/// The training histograms, and each category's count.
fn counts(plan: &Plan) -> (Vec<&Histogram>, BTreeSet<(usize, &str, u64)>) {
    let fit = plan.fit();
    let training = plan.fit().training();
    let categories = fit.category_inputs().flat_map(|(at, _, keys)| {
        keys.keys().zip(&training.categories[at].counts.by_code).map(move |(key, &count)| (at, key, count))
    });
    (training.numbers.iter().map(|column| &column.histogram).collect(), categories.collect())
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

#[test]
fn every_kind_is_a_subject() {
    let subjects = subjects();
    let kinds: BTreeSet<&str> = subjects
        .iter()
        .flat_map(|steps| steps.as_array().unwrap())
        .map(|step| step["kind"].as_str().unwrap())
        .collect();
    assert_eq!(kinds, Kind::names().into_iter().collect());
}

#[test]
fn every_encoder_has_a_table_of_its_training_categories() {
    for (steps, target) in subjects().iter().zip(TARGETS.iter().cycle()) {
        let trained = fit(&spec(target, steps), &rows(1, 70, target));
        let fit = trained.plan().fit();
        for node in fit.learned() {
            let Some((dictionary, counts)) = node.categories else { continue };
            let table = fit.table(&node.columns[0], Some(node.step), &Settings::default().job).unwrap();
            let table = concat(&table.batches(100).collect::<Vec<_>>());
            let listed: BTreeSet<_> = (0..table.num_rows()).map(|row| cell_text(&table["category"], row)).collect();
            assert_eq!(listed.len(), table.num_rows(), "{steps}");
            assert!(counts.present().all(|(code, _)| listed.contains(dictionary.key(code).unwrap())), "{steps}");
        }
    }
}

#[test]
fn every_spec_reads_back_with_its_defaults() {
    for steps in subjects() {
        let filled = Spec::from_value(spec("binary", &steps)).unwrap();
        assert_eq!(Spec::from_value(filled.to_json()).unwrap(), filled);
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn split_and_merged_equals_whole(seed: u64, count in 40..120usize, part in 1..30usize) {
        for (steps, target) in subjects().iter().zip(TARGETS.iter().cycle().skip(seed as usize % 3)) {
            let spec = spec(target, steps);
let train = rows(seed, count, target);
let fresh = rows(!seed, 20, target);
            let whole = fit(&spec, &train);
            let settings = Settings { partition_rows: Some(part), ..Settings::default() };
            let merged = try_fit_with(&spec, std::slice::from_ref(&train), settings).unwrap();
            prop_assert_eq!(names(merged.plan()), names(whole.plan()));
            assert_close(&training(&merged).concat(), &training(&whole).concat(), 1e-9);
            assert_close(&serve(merged.plan(), &fresh).concat(), &serve(whole.plan(), &fresh).concat(), 1e-9);
        }
    }

    #[test]
    fn a_distributed_fit_equals_a_whole_one(seed: u64, cut in 0..50usize) {
        let ways = [json!({"column": "fold"}), json!({"group": "time"}), json!({"group": ["time", "c"]})];
        let subjects = subjects();
        let cases = subjects.iter().flat_map(|steps| ways.iter().map(move |folds| (steps, folds)));
        for ((steps, folds), target) in cases.zip(TARGETS.iter().cycle().skip(seed as usize % 3)) {
            let spec = with(supervised(target, steps.clone()), json!({"folds": folds}));
            let spec = if folds["group"].is_array() { weighted(spec) } else { spec };
            let train = rows(seed, 70, target);
let fresh = rows(!seed, 20, target);
            let partitions = [train.slice(0, cut), train.slice(cut, 0), train.slice(cut, 1), train.slice(cut + 1, 69 - cut)];
            match fit_in_rounds(&spec, &partitions) {
                Err(error) => assert_mentions(&format!("{steps} {error}"), &["\"scheme\":\"expanding\"", "kfold"]),
                Ok((trained, features)) => {
                    let whole = fit(&spec, &train);
                    prop_assert_eq!(names(trained.plan()), names(whole.plan()));
                    prop_assert_eq!(counts(trained.plan()), counts(whole.plan()));
                    assert_close(&features.concat(), &training(&whole).concat(), 1e-9);
                    assert_close(&serve(trained.plan(), &fresh).concat(), &serve(whole.plan(), &fresh).concat(), 1e-9);
                }
            }
        }
    }

    #[test]
    fn batches_and_threads_leave_the_same_bytes(seed: u64, cut in 0..40usize) {
        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        for (steps, target) in subjects().iter().zip(TARGETS.iter().cycle().skip(seed as usize % 3)) {
            let spec = supervised(target, steps.clone());
let train = rows(seed, 60, target);
            let batches = [train.slice(0, cut), train.slice(cut, 0), train.slice(cut, 60 - cut)];
            let whole = fit(&spec, &train);
let parts = one_thread.install(|| try_fit_with(&spec, &batches, Settings::default())).unwrap();
            prop_assert!(parts.plan().fit().to_bytes() == whole.plan().fit().to_bytes(), "{}", spec);
            prop_assert_eq!(bits(&training(&parts)), bits(&training(&whole)));
        }
    }

    #[test]
    fn stored_and_reloaded_is_bit_identical(seed: u64) {
        for (steps, target) in subjects().iter().zip(TARGETS.iter().cycle().skip(seed as usize % 3)) {
            let trained = fit(&spec(target, steps), &rows(seed, 60, target));
let fresh = rows(!seed, 30, target);
            let bytes = trained.plan().fit().to_bytes();
            let reloaded = Plan::new(Fit::from_bytes(&bytes).unwrap()).unwrap();
            prop_assert_eq!(bits(&serve(&reloaded, &fresh)), bits(&serve(trained.plan(), &fresh)));
            prop_assert!(reloaded.fit().to_bytes() == bytes);
        }
    }

    #[test]
    fn a_row_alone_or_explained_equals_the_row_in_a_batch(seed: u64) {
        for (steps, target) in subjects().iter().zip(TARGETS.iter().cycle().skip(seed as usize % 3)) {
            let trained = fit(&spec(target, steps), &rows(seed, 60, target));
let fresh = rows(!seed, 19, target);
            let alone: Vec<_> = (0..19).flat_map(|row| serve(trained.plan(), &fresh.slice(row, 1))).collect();
            prop_assert_eq!(bits(&alone), bits(&serve(trained.plan(), &fresh)));

            let traces = trained.plan().explain(&fresh.slice(3, 1)).unwrap();
            let last_outputs = traces.iter().map(|trace| trace.steps.last().unwrap().output.as_f64().unwrap_or(NAN)).collect();
            prop_assert_eq!(bits(&[last_outputs]), bits(&alone[3..4]));
        }
    }

    #[test]
    fn a_column_of_nulls_needs_no_type(seed: u64) {
        for steps in subjects() {
            let trained = fit(&spec("binary", &steps), &rows(seed, 60, "binary"));
let row = rows(!seed, 1, "binary");
            let untyped = replace(&replace(&row, "a", Arc::new(NullArray::new(1))), "c", Arc::new(NullArray::new(1)));
            let typed = replace(&replace(&row, "a", floats([NAN])), "c", words(""));
            prop_assert_eq!(bits(&serve(trained.plan(), &untyped)), bits(&serve(trained.plan(), &typed)));
        }
    }

    #[test]
    fn a_label_never_reaches_its_own_kfold_features(seed: u64, row in 0..60usize) {
        for (target, smoothing) in TARGETS.iter().flat_map(|target| [json!("auto"), json!("scikit-learn"), json!(0), json!(5)].map(|m| (target, m))) {
            let spec = spec(target, &json!([{"kind": "target", "columns": ["c", "d"], "smoothing": smoothing}]));
let train = rows(seed, 60, target);
            let before = training(&fit(&spec, &train));
let after = training(&fit(&spec, &relabelled(&train, row)));
            prop_assert_eq!(bits(&after[row..=row]), bits(&before[row..=row]));
            prop_assert_ne!(bits(&after), bits(&before));
        }
    }

    #[test]
    fn a_label_never_reaches_its_own_features_through_the_steps_around_an_encoding(seed: u64, row in 0..60usize) {
        let spec = spec("continuous", &json!([
            {"kind": "date", "columns": ["when"], "parts": ["weekday"]},
            {"kind": "expr", "name": "key", "sql": "when_weekday || '/' || (d > 1)"},
            {"kind": "target", "columns": ["key", "when_weekday"]},
            {"kind": "lookup", "columns": ["d"], "table": {"1": 2}, "default": 1},
            {"kind": "expr", "name": "product", "sql": "(key - when_weekday) * d"},
            {"kind": "drop", "columns": ["key"]},
        ]));
        let train = rows(seed, 60, "continuous");
        let before = training(&fit(&spec, &train));
        let after = training(&fit(&spec, &relabelled(&train, row)));
        prop_assert_eq!(bits(&after[row..=row]), bits(&before[row..=row]));
        prop_assert_ne!(bits(&after), bits(&before));
    }

    #[test]
    fn a_weighted_label_never_reaches_its_own_features(seed: u64, row in 0..60usize) {
        let steps = [
            json!({"kind": "target", "columns": ["c", "d"]}),
            json!({"kind": "target", "columns": ["c", "d"], "smoothing": "scikit-learn"}),
            json!({"kind": "target", "columns": ["c", "d"], "scheme": "expanding", "smoothing": 2, "prior": 0.5}),
            json!({"kind": "text", "columns": ["c"]}),
            json!({"kind": "aggregate", "columns": ["c"], "of": "a", "statistics": ["sum", "std"]}),
        ];
        for (target, step) in TARGETS.iter().flat_map(|target| steps.iter().map(move |step| (target, step))) {
            let spec = weighted(spec(target, &json!([step])));
            let train = rows(seed, 60, target);
            let before = training(&fit(&spec, &train));
            let after = training(&fit(&spec, &relabelled(&train, row)));
            prop_assert_eq!(bits(&after[row..=row]), bits(&before[row..=row]));
        }
    }

    #[test]
    fn a_label_never_reaches_its_own_expanding_features(seed: u64, row in 0..60usize) {
        for (target, order) in TARGETS.iter().flat_map(|target| [json!("shuffle"), json!("rows"), json!({"column": "time"})].map(|order| (target, order))) {
            let step = json!({"kind": "target", "columns": ["c", "d"], "scheme": "expanding", "order": order, "smoothing": 2, "prior": 0.5});
            let spec = spec(target, &json!([step]));
let train = rows(seed, 60, target);
            let before = training(&fit(&spec, &train));
let after = training(&fit(&spec, &relabelled(&train, row)));
            prop_assert_eq!(bits(&after[row..=row]), bits(&before[row..=row]));
        }
    }
}

/// Long enough to have many blocks, several summaries to merge, and rows on disk.
#[test]
fn a_long_fit_has_the_same_bytes_however_it_is_run() {
    let steps = json!([
        {"kind": "impute", "columns": ["a", "b", "signal"]},
        {"kind": "standard", "columns": ["a"]},
        {"kind": "cross", "columns": ["c", "d"], "name": "cd"},
        {"kind": "target", "columns": ["cd"]},
        {"kind": "lasso"},
    ]);
    let spec = supervised("continuous", steps);
    let train = rows(1, 140_000, "continuous");
    let whole = fit(&spec, &train);
    let batches: Vec<_> =
        (0..140_000).step_by(7000).flat_map(|first| [train.slice(first, 13), train.slice(first + 13, 6987)]).collect();
    let spilling = Settings::alone(1 << 20);
    let five_threads = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    let spilled = five_threads.install(|| try_fit_with(&spec, &batches, spilling.clone())).unwrap();
    assert!(spilled.plan().fit().to_bytes() == whole.plan().fit().to_bytes());
    assert!(bits(&training(&spilled)) == bits(&training(&whole)));

    let nowhere = Settings { spill_dir: "no/such/directory".into(), ..spilling };
    assert_mentions(&try_fit_with(&spec, &batches, nowhere).err().unwrap().to_string(), &["cannot spill"]);
}
