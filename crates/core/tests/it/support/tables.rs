//! Small tables, and fits of them in memory. The tests of the program use these too.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use fitstore_core::error::Result;
use fitstore_core::fit::rounds::{Advanced, Partial, Progress};
use fitstore_core::fit::{Fitter, Settings, TrainingSet};
use fitstore_core::frame::Features;
use fitstore_core::monitor::Observer;
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::stats::Distribution;
use fitstore_core::transform::{Plan, Transformed};
use serde_json::{Value, json};

pub const NAN: f64 = f64::NAN;

pub fn floats(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

pub fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn texts<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

/// Text cells, separated by commas.
pub fn words(cells: &str) -> ArrayRef {
    texts(cells.split(','))
}

pub fn table<N: AsRef<str>>(columns: impl IntoIterator<Item = (N, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// A spec of one step, with no target.
pub fn step(step: Value) -> Value {
    json!({ "steps": [step] })
}

/// A spec whose target is the column `y`.
pub fn supervised(kind: &str, steps: Value) -> Value {
    json!({ "target": { "column": "y", "type": kind }, "steps": steps })
}

/// `value` with the fields of `more`.
pub fn with(mut value: Value, more: Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

pub fn try_fit_with(spec: &Value, batches: &[RecordBatch], settings: Settings) -> Result<TrainingSet> {
    let mut fitter = Fitter::new(Blueprint::new(Spec::from_value(spec.clone())?)?, settings);
    batches.iter().try_for_each(|batch| fitter.push(batch))?;
    fitter.finish()
}

pub fn try_fit(spec: &Value, rows: &RecordBatch) -> Result<TrainingSet> {
    try_fit_with(spec, std::slice::from_ref(rows), Settings::default())
}

#[track_caller]
pub fn fit(spec: &Value, rows: &RecordBatch) -> TrainingSet {
    try_fit(spec, rows).unwrap_or_else(|error| panic!("{spec}: {error}"))
}

#[track_caller]
pub fn fit_error(spec: &Value, rows: &RecordBatch) -> String {
    try_fit(spec, rows).err().expect("the fit should fail").to_string()
}

pub fn rows_of(features: &Features) -> Vec<Vec<f64>> {
    (0..features.rows()).map(|row| features.row(row).collect()).collect()
}

/// The training features, by row.
pub fn training(trained: &TrainingSet) -> Vec<Vec<f64>> {
    trained.features(1 << 12).flat_map(|features| rows_of(&features.unwrap())).collect()
}

/// The served features, by row.
#[track_caller]
pub fn serve(plan: &Plan, rows: &RecordBatch) -> Vec<Vec<f64>> {
    rows_of(&plan.transform(rows).unwrap().features)
}

/// Each column that had unseen categories, and in how many rows.
pub fn unseen_rows(served: &Transformed) -> Vec<(&str, u64)> {
    served.misses.unseen.iter().map(|count| (count.column.as_str(), count.rows)).collect()
}

pub fn names(plan: &Plan) -> Vec<&str> {
    plan.names().iter().map(String::as_str).collect()
}

/// What the step at `place` in the spec's order learned.
pub fn learned(plan: &Plan, place: usize) -> Value {
    plan.fit().learned()[place].summary()
}

pub fn observe(plan: &Plan, rows: &RecordBatch) -> Distribution {
    let mut observer = Observer::new(plan, Settings::default()).unwrap();
    observer.push(rows).unwrap();
    observer.finish().unwrap().distribution
}

pub fn bits(rows: &[Vec<f64>]) -> Vec<u64> {
    rows.iter().flatten().map(|value| value.to_bits()).collect()
}

/// Equal to within `tolerance`, relative for values beyond 1. Missing equals missing.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = |(a, b): (&f64, &f64)| (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * b.abs().max(1.0);
    let first = found.iter().zip(expected).position(|pair| !close(pair));
    assert_eq!(found.len(), expected.len(), "{found:?}");
    assert!(first.is_none(), "at {first:?}: {:?} is not {:?}", first.map(|at| found[at]), first.map(|at| expected[at]));
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub fn concat(batches: &[RecordBatch]) -> RecordBatch {
    arrow_select::concat::concat_batches(batches[0].schema_ref(), batches).unwrap()
}

/// A roughly standard normal number.
pub fn normal(rng: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
}

/// A distributed fit, and its training features by row. Partial statistics are merged in two
/// levels and out of order, and one is sent twice.
pub fn fit_in_rounds(spec: &Value, partitions: &[RecordBatch]) -> Result<(TrainingSet, Vec<Vec<f64>>)> {
    let mut progress = Progress::new(&Blueprint::new(Spec::from_value(spec.clone())?)?)?;
    let rows = |partition: usize| [Ok(partitions[partition].clone())].into_iter();
    loop {
        let summarise =
            |at: usize| Partial::from_bytes(&progress.summarise(at as u64, rows(at), Settings::default())?.to_bytes());
        let later =
            progress.merge((1..partitions.len()).rev().map(summarise).collect::<Result<_>>()?, Settings::default())?;
        let partials = vec![later, summarise(0)?, summarise(partitions.len() - 1)?];
        match progress.advance(partials, Settings::default())? {
            Advanced::Again(next) => progress = Progress::from_bytes(&next.to_bytes())?,
            Advanced::Done(done, trained) => {
                let features =
                    (0..partitions.len()).map(|at| Ok(training(&done.train(rows(at), Settings::default())?)));
                return Ok((*trained, features.collect::<Result<Vec<_>>>()?.concat()));
            }
        }
    }
}
