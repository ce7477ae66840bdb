//! Fits in rounds. That they equal whole fits is in the conformance suite.

use arrow_array::RecordBatch;
use fitstore_core::digest::Digest;
use fitstore_core::fit::rounds::{Advanced, Partial, Progress};
use fitstore_core::fit::{ROW_HASH, Settings};
use fitstore_core::monitor::{Observer, drift};
use fitstore_core::spec::{Blueprint, Spec};
use serde_json::{Value, json};

use crate::support::*;

fn begin(spec: Value) -> Progress {
    Progress::new(&Blueprint::new(Spec::from_value(spec).unwrap()).unwrap()).unwrap()
}

fn summarise(progress: &Progress, partition: u64, rows: &RecordBatch) -> Result<Partial, String> {
    progress
        .summarise(partition, [Ok(rows.clone())].into_iter(), Settings::default())
        .map_err(|error| error.to_string())
}

#[test]
fn statistics_of_another_spec_or_round_or_of_other_rows_are_never_counted() {
    let steps = json!([{"kind": "frequency", "columns": ["c"]}, {"kind": "minmax", "columns": ["c"]}]);
    let first = begin(json!({ "steps": steps }));
    let rows = table([("c", words("a,b"))]);
    let error = |progress: &Progress, partials| {
        progress.clone().advance(partials, Settings::default()).err().unwrap().to_string()
    };
    let other = begin(step(json!({"kind": "ordinal", "columns": ["c"]})));
    assert_mentions(&error(&first, vec![summarise(&other, 0, &rows).unwrap()]), &["another spec"]);
    let pair =
        |a, b| first.merge([a, b].map(|at| summarise(&first, at, &rows).unwrap()).into(), Settings::default()).unwrap();
    assert_mentions(&error(&first, vec![pair(0, 1), pair(1, 2)]), &["overlap"]);

    let Ok(Advanced::Again(second)) = first.clone().advance(vec![pair(0, 1)], Settings::default()) else { panic!() };
    assert_mentions(&error(&second, vec![pair(0, 1)]), &["round"]);
    assert_mentions(&error(&second, vec![summarise(&second, 0, &rows).unwrap()]), &["the rows changed"]);
    assert_mentions(&summarise(&second, 0, &table([("c", words("a,new"))])).unwrap_err(), &["the rows changed"]);
}

fn hashed(hashes: std::ops::Range<i64>) -> RecordBatch {
    let x = floats([1.0, NAN, 4.0, 2.0, 8.0, 5.0]);
    let y = integers([0, 0, 1, 0, 1, 1]);
    table([("x", x), ("c", words("a,b,a,c,b,a")), ("y", y), (ROW_HASH, integers(hashes.map(|hash| hash << 32)))])
}

#[test]
fn imputing_scaling_and_target_encoding_take_one_round() {
    let steps = [("impute", "x"), ("standard", "x"), ("target", "c")];
    let first = begin(supervised("binary", steps.map(|(kind, name)| json!({"kind": kind, "columns": [name]})).into()));
    let partials = vec![summarise(&first, 0, &hashed(0..6)).unwrap(), summarise(&first, 1, &hashed(6..12)).unwrap()];
    assert!(matches!(first.advance(partials, Settings::default()), Ok(Advanced::Done(..))));
}

#[test]
fn rows_whose_hashes_change_between_rounds_are_refused() {
    let steps = json!([{"kind": "target", "columns": ["c"]}, {"kind": "standard", "columns": ["c"]}]);
    let round = |progress: Progress, rows| {
        let partial = summarise(&progress, 0, &rows).unwrap();
        progress.advance(vec![partial], Settings::default()).map_err(|error| error.to_string())
    };
    let Ok(Advanced::Again(second)) = round(begin(supervised("binary", steps)), hashed(0..6)) else { panic!() };
    assert!(matches!(round(second.clone(), hashed(0..6)), Ok(Advanced::Done(..))));
    assert_mentions(&round(second, hashed(1..7)).err().unwrap(), &["the rows changed", "current_timestamp()"]);
}

#[test]
fn classes_are_checked_across_partitions() {
    let mut spec = supervised("binary", json!([{"kind": "target", "columns": ["c"], "scheme": "plain"}]));
    spec["target"]["positive"] = json!("yes");
    let partitions = ["yes,no", "yes,maybe"].map(|y| table([("c", words("a,b")), ("y", words(y))]));
    assert_eq!(
        fit_in_rounds(&spec, &partitions).err().unwrap().to_string().split(", after").next(),
        Some("column \"y\": \"maybe\" is a third class")
    );
}

#[test]
fn folds_by_row_hash_ignore_order_and_partitioning_and_spread_identical_rows() {
    let spec = supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 0}]));
    let rows = |ids: Vec<i64>| {
        table([("c", integers(ids.iter().map(|id| id % 3))), ("y", integers(ids.clone())), (ROW_HASH, integers(ids))])
    };
    let features = |partitions: &[RecordBatch]| fit_in_rounds(&spec, partitions).unwrap().1.concat();
    let mut backwards = features(&[rows((70..90).rev().collect()), rows((0..70).rev().collect())]);
    backwards.reverse();
    assert_close(&backwards, &features(&[rows((0..10).collect()), rows((10..90).collect())]), 1e-12);
    assert_eq!(features(&[rows(vec![1; 10]), rows(vec![2; 10])]), [[1.0; 10], [2.0; 10]].concat());
}

#[test]
fn observations_of_partitions_merge_into_that_of_the_whole() {
    let rows = |from: i64, to: i64| {
        table([("c", integers((from..to).map(|row| row % (to / 9 + 1)))), ("y", integers(from..to))])
    };
    let trained = fit(&supervised("continuous", json!([{"kind": "target", "columns": ["c"]}])), &rows(0, 90));
    let plan = trained.plan();
    let digest = Digest::of(b"a fit");
    let partitions = [rows(0, 200), rows(5, 5), rows(200, 300)];
    let observed = |at: usize| {
        let mut observer = Observer::new(plan, Settings::default()).unwrap();
        observer.push(&partitions[at]).unwrap();
        Partial::observed(digest, at as u64, &observer.finish().unwrap())
    };
    let (_, merged) =
        Partial::merge_observed(digest, plan.fit().training(), [2, 0, 1, 2].map(observed).into()).unwrap();
    let figures = |split| {
        drift(plan, split)
            .into_iter()
            .flat_map(|column| [column.divergence.raw_psi, column.mean_shift.unwrap_or(0.0)])
            .collect::<Vec<_>>()
    };
    assert_close(&figures(&merged.distribution), &figures(&observe(plan, &concat(&partitions))), 1e-12);
    assert!(Partial::merge_observed(Digest::of(b"another"), plan.fit().training(), vec![observed(0)]).is_err());
}
