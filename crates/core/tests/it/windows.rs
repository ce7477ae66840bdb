//! Windows over time, in a fit and in serving.

use std::sync::Arc;

use arrow_array::{RecordBatch, TimestampSecondArray};
use fitstore_core::artifact::Artifact;
use fitstore_core::error::Result;
use fitstore_core::fit::{Fitter, Settings, TrainingSet};
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::stats::Cutoff;
use fitstore_core::transform::Plan;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

pub const DAY: i64 = 86_400;

/// One row of a log. Its time is in seconds since 1970, and a missing amount or label is NaN.
#[derive(Debug, Clone, Copy)]
pub struct Event {
    pub time: i64,
    pub key: i64,
    pub shop: i64,
    pub amount: f64,
    pub y: f64,
}

pub fn rows(events: &[Event]) -> RecordBatch {
    table([
        ("time", Arc::new(TimestampSecondArray::from_iter_values(events.iter().map(|event| event.time))) as _),
        ("k", integers(events.iter().map(|event| event.key))),
        ("shop", texts(events.iter().map(|event| format!("s{}", event.shop)))),
        ("amount", floats(events.iter().map(|event| event.amount))),
        ("y", floats(events.iter().map(|event| event.y))),
    ])
}

/// So many `days` from 1970, in no order, with ties, empty days, missing values, and keys that come and go.
pub fn log(seed: u64, days: i64) -> Vec<Event> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut events = Vec::new();
    for day in 0..days {
        for _ in 0..if day % 9 == 5 { 0 } else { rng.usize(4..12) } {
            let key = if rng.bool() { rng.i64(0..3) } else { day / 3 + rng.i64(0..4) };
            events.push(Event {
                time: day * DAY + rng.i64(0..4) * DAY / 4,
                key,
                shop: day / 10 + rng.i64(0..2),
                amount: if rng.u8(..10) == 0 { NAN } else { 100.0 * rng.f64() },
                y: if rng.u8(..10) == 0 {
                    NAN
                } else {
                    f64::from(rng.i64(0..5) <= key % 3) + f64::from(rng.u8(..6) == 0)
                },
            });
        }
    }
    rng.shuffle(&mut events);
    events
}

pub fn timed(kind: &str, delay: &str, steps: Value) -> Value {
    with(supervised(kind, steps), json!({"time": {"column": "time", "label_delay": delay}}))
}

/// Windows of every kind, on keys of every kind.
pub fn every_window(kind: &str) -> Value {
    let steps = json!([
        {"kind": "target", "columns": ["k"], "over": ["2d", "5d", "all"], "smoothing": 2},
        {"kind": "aggregate", "columns": ["k"], "of": "amount", "over": ["3d", "all"], "statistics": ["count", "sum", "mean", "std"]},
        {"kind": "cross", "columns": ["k", "shop"], "name": "pair"},
        {"kind": "expr", "name": "double", "sql": "2 * amount"},
        {"kind": "aggregate", "columns": ["pair"], "of": "double", "over": ["4d"]},
        {"kind": "aggregate", "columns": ["shop"]},
        {"kind": "target", "columns": ["shop"], "smoothing": 1},
        {"kind": "expr", "name": "surprise", "sql": "amount / k_amount_mean_3d"},
    ]);
    timed(kind, "2d", steps)
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn fit_until(spec: &Value, rows: &RecordBatch, cutoff: Cutoff) -> Result<TrainingSet> {
    let mut fitter =
        Fitter::new(Blueprint::new(Spec::from_value(spec.clone())?)?.cut_off(cutoff)?, Settings::default());
    fitter.push(rows)?;
    fitter.finish()
}

fn worked_example() -> (Value, RecordBatch) {
    let steps = json!([
        {"kind": "aggregate", "columns": ["k"], "over": ["2d"]},
        {"kind": "aggregate", "columns": ["k"], "of": "amount", "over": ["2d"]},
        {"kind": "target", "columns": ["k"], "over": ["2d"], "smoothing": 1},
    ]);
    let rows = table([
        ("time", texts([1, 1, 2, 3, 3, 4].map(|day| format!("2026-03-0{day}T12:00")))),
        ("k", words("a,b,a,a,b,a")),
        ("amount", integers([10, 20, 30, 50, 40, 70])),
        ("y", words("1,0,0,1,,0")),
    ]);
    (timed("binary", "1d", steps), rows)
}

#[test]
fn the_worked_example() {
    let (spec, rows) = worked_example();
    let trained = fit(&spec, &rows);
    assert_eq!(names(trained.plan()), ["k_count_2d", "k_amount_mean_2d", "k_2d"]);
    let expected = [
        [0.0, NAN, NAN],
        [0.0, NAN, NAN],
        [1.0, 10.0, NAN],
        [2.0, 20.0, 0.75],
        [1.0, 20.0, 0.25],
        [2.0, 40.0, 4.0 / 9.0],
    ];
    assert_close(&training(&trained).concat(), &expected.concat(), 1e-15);
    for (day, stale_by) in [("2026-03-05", 0), ("2026-03-07", 2)] {
        let row = table([("time", words(day)), ("k", words("a"))]);
        let served = trained.plan().transform(&row).unwrap();
        assert_eq!((rows_of(&served.features), served.stale_by), (vec![vec![2.0, 60.0, 0.5]], stale_by));
        let statistics = &trained.plan().explain(&row).unwrap()[2].steps[0].statistics;
        let window = json!({"from": "2026-03-02", "until": "2026-03-04", "n": 2.0, "S": 1.0, "m": 1.0, "prior": 0.5, "stale_by": stale_by});
        assert_eq!(statistics, &window);
    }
}

/// The features of `every_window` that come from `k`, by looking at every other row.
fn by_brute_force(events: &[Event], row: &Event) -> Vec<f64> {
    let window =
        |end: i64, days: i64| events.iter().filter(move |event| (end - days..end).contains(&(event.time / DAY)));
    let mut features = Vec::new();
    for days in [2, 5, 999] {
        let labelled: Vec<_> = window(row.time / DAY - 2, days).filter(|event| !event.y.is_nan()).collect();
        let prior = labelled.iter().map(|event| event.y).sum::<f64>() / labelled.len() as f64;
        let own: Vec<f64> = labelled.iter().filter(|event| event.key == row.key).map(|event| event.y).collect();
        features.push((own.iter().sum::<f64>() + 2.0 * prior) / (own.len() as f64 + 2.0));
    }
    for days in [3, 999] {
        let own = window(row.time / DAY, days).filter(|event| event.key == row.key && !event.amount.is_nan());
        let amounts: Vec<f64> = own.map(|event| event.amount).collect();
        let count = amounts.len() as f64;
        let mean = amounts.iter().sum::<f64>() / count;
        let variance = amounts.iter().map(|amount| (amount - mean).powi(2)).sum::<f64>() / count;
        features.extend([count, amounts.iter().sum(), mean, variance.sqrt()]);
    }
    features
}

#[test]
fn a_training_row_sees_exactly_its_windows() {
    for seed in 0..5 {
        let events = log(seed, 40);
        let features = training(&fit(&every_window("continuous"), &rows(&events)));
        for (event, found) in events.iter().zip(features) {
            assert_close(&found[..11], &by_brute_force(&events, event), 1e-12);
        }
    }
}

#[test]
fn a_stored_version_serves_a_recent_training_row_its_training_features_bit_for_bit() {
    for kind in ["continuous", "multiclass"] {
        let events = log(7, 60);
        let trained = fit(&every_window(kind), &rows(&events));
        let artifact = Artifact::new(trained.plan().clone());
        let stored = Artifact::from_bytes(artifact.whole().unwrap(), artifact.digest()).unwrap();
        // The last day is empty, so the rows end at 59, and nine days before that can be served.
        let is_recent = |event: &Event| event.time >= 50 * DAY;
        let (recent, expected): (Vec<Event>, Vec<_>) =
            events.iter().copied().zip(training(&trained)).filter(|(event, _)| is_recent(event)).unzip();
        for plan in [trained.plan(), stored.plan()] {
            assert_eq!(bits(&serve(plan, &rows(&recent))), bits(&expected));
            let too_early = plan.transform(&rows(&[recent[0], Event { time: 50 * DAY - 1, ..recent[0] }])).unwrap_err();
            assert_mentions(&too_early.to_string(), &["row 2", "\"1970-02-19\" is before 1970-02-20"]);
        }
        assert_eq!(stored.plan().fit().to_bytes(), trained.plan().fit().to_bytes());
    }
}

#[test]
fn a_distributed_fit_has_the_windows_of_a_whole_one() {
    let events = log(3, 40);
    let mut spec = every_window("multiclass");
    spec["steps"][0]["smoothing"] = json!("auto");
    spec["steps"].as_array_mut().unwrap().push(json!({"kind": "target", "columns": ["k"], "scheme": "kfold"}));
    let whole = fit(&spec, &rows(&events));
    let (distributed, features) = fit_in_rounds(&spec, &events.chunks(100).map(rows).collect::<Vec<_>>()).unwrap();
    assert_close(&features.concat(), &training(&whole).concat(), 1e-12);
    let later = rows(&events.iter().map(|&event| Event { time: 40 * DAY, ..event }).collect::<Vec<_>>());
    assert_close(&serve(distributed.plan(), &later).concat(), &serve(whole.plan(), &later).concat(), 1e-12);
}

#[test]
fn a_label_that_was_not_yet_known_changes_nothing() {
    let steps = json!([
        {"kind": "target", "columns": ["k"], "over": ["4d"]},
        {"kind": "target", "columns": ["k"], "scheme": "kfold", "suffix": "_folds"},
        {"kind": "target", "columns": ["k"], "scheme": "expanding", "suffix": "_expanding"},
        {"kind": "text", "columns": ["shop"]},
    ]);
    let spec = timed("continuous", "3d", steps);
    let events = log(1, 30);
    let relabelled = |is_changed: &dyn Fn(&Event) -> bool| {
        let changed: Vec<_> =
            events.iter().map(|event| Event { y: if is_changed(event) { 9.0 } else { event.y }, ..*event }).collect();
        fit(&spec, &rows(&changed))
    };
    let trained = relabelled(&|_| false);
    assert_eq!(relabelled(&|event| event.time >= 27 * DAY).plan().fit().to_bytes(), trained.plan().fit().to_bytes());
    assert_ne!(relabelled(&|event| event.time >= 26 * DAY).plan().fit().to_bytes(), trained.plan().fit().to_bytes());
    assert_mentions(&trained.plan().fit().warnings().join("\n"), &["step 2 (target)", "step 4 (text)", "later labels"]);
    assert_eq!(trained.plan().fit().warnings().len(), 2);
}

#[test]
fn expanding_waits_for_labels() {
    let step = json!({"kind": "target", "columns": ["k"], "scheme": "expanding", "smoothing": 0});
    let times =
        ["01T00:00", "01T06:00", "02T00:00", "02T00:01", "02T07:00", "09T00:00"].map(|time| format!("2026-03-{time}"));
    let rows =
        table([("time", texts(times)), ("k", words("a,a,a,a,a,a")), ("y", floats([2.0, 4.0, NAN, 9.0, 1.0, 0.0]))]);
    let features = training(&fit(&timed("continuous", "1d", json!([step])), &rows));
    assert_close(&features.concat(), &[NAN, NAN, NAN, 2.0, 3.0, 4.0], 0.0);
}

#[test]
fn auto_smoothing_has_the_least_squared_error_by_brute_force() {
    let events = log(5, 60);
    let fitted = |smoothing: Value| {
        let step = json!({"kind": "target", "columns": ["k"], "over": ["3d", "all"], "smoothing": smoothing});
        fit(&timed("continuous", "0d", json!([step])), &rows(&events))
    };
    let chosen = learned(fitted(json!("auto")).plan(), 0)["m"].clone();
    let candidates: Vec<_> =
        (-12..=28).map(|k| 2f64.powf(f64::from(k) / 2.0)).map(|m| (m, training(&fitted(json!(m))))).collect();
    for window in 0..2 {
        let error = |features: &[Vec<f64>]| -> f64 {
            events
                .iter()
                .zip(features)
                .map(|(event, row)| (event.y - row[window]).powi(2))
                .filter(|error| !error.is_nan())
                .sum()
        };
        let best = candidates.iter().min_by(|a, b| error(&a.1).total_cmp(&error(&b.1))).unwrap().0;
        assert_close(&[chosen[window].as_f64().unwrap()], &[best], 1e-12);
    }
}

#[test]
fn lasso_learns_only_from_the_rows_to_train_on() {
    // The amount tells the label only while the window is filling, and the window only afterwards.
    let mut rng = fastrand::Rng::with_seed(1);
    let event = |row: i64| {
        let (key, amount) = (row % 4, normal(&mut rng));
        let y = if row < 200 { 50.0 * amount } else { 0.0 } + 100.0 * key as f64;
        Event { time: row * DAY / 20, key, shop: 0, amount, y }
    };
    let events: Vec<Event> = (0..1000).map(event).collect();
    let steps = json!([
        {"kind": "target", "columns": ["k"], "over": ["8d"], "smoothing": 0},
        {"kind": "lasso", "columns": ["k_8d", "amount"], "alpha": 1},
    ]);
    let spec = timed("continuous", "2d", steps);
    let trained = fit(&spec, &rows(&events));
    assert_eq!((trained.plan().fit().mature(), names(trained.plan())), (Some(10..48), vec!["k_8d"]));

    let error = fit_until(&spec, &rows(&events[..200]), Cutoff::at(None)).err().unwrap().to_string();
    assert!(error.starts_with("step 2 (lasso)") && error.contains("both full windows and a known label"), "{error}");
    let far = fit_until(&spec, &rows(&events), Cutoff { until: Some(at(90 * DAY)), now: at(60 * DAY) });
    assert!(far.err().unwrap().to_string().contains("far past the rows and the clock"));
}

#[test]
fn the_rows_end_with_their_last_whole_period_unless_the_last_are_strays() {
    let spec = every_window("continuous");
    let mut events = log(2, 20);
    let ends = |events: &[Event], until: Option<i64>, now: i64| {
        let trained = fit_until(&spec, &rows(events), Cutoff { until: until.map(at), now: at(now) })
            .map_err(|error| error.to_string())?;
        assert_eq!(training(&trained).len(), events.len());
        let horizon = trained.plan().fit().history().unwrap().horizon();
        Ok::<_, String>((horizon.rows_until, horizon.labels_until))
    };
    assert_eq!(ends(&events, None, 99 * DAY), Ok((20, 18)));
    assert_eq!(ends(&events, None, 19 * DAY + 1), Ok((19, 17)));
    assert_eq!(ends(&events, Some(12 * DAY + 1), 99 * DAY), Ok((12, 10)));
    events.insert(3, Event { time: 29 * DAY, ..events[0] });
    assert_eq!(ends(&events, None, 99 * DAY), Ok((30, 28)));
    events[3].time = 30 * DAY;
    for now in [20 * DAY, 99 * DAY] {
        assert_mentions(
            &ends(&events, None, now).unwrap_err(),
            &["column \"time\", row 4", "10 empty periods", "1970-01-21"],
        );
    }
    assert_eq!(ends(&events, Some(20 * DAY), 99 * DAY), Ok((20, 18)));
}

#[test]
fn a_bad_time_or_window_is_refused_with_its_cause() {
    let (good, rows) = worked_example();
    let with_time =
        |time: Value| with(good.clone(), json!({ "time": with(json!({"column": "time", "label_delay": "1d"}), time) }));
    let with_steps = |steps: Value| with(good.clone(), json!({ "steps": steps }));
    let target = |options: Value| with_steps(json!([with(json!({"kind": "target", "columns": ["k"]}), options)]));
    let counts = json!({"kind": "aggregate", "columns": ["k"], "over": ["2d"]});
    let cases = [
        (with_time(json!({"every": "30m"})), "from an hour"),
        (with_time(json!({"every": "1mo"})), "from an hour"),
        (with_time(json!({"label_delay": "36h"})), "whole number of periods of 1d"),
        (with_time(json!({"label_delay": null})), "needs `label_delay`"),
        (with_time(json!({"hold": "0d"})), "at least `label_delay`"),
        (with_time(json!({"label_delay": "9d"})), "not yet known"),
        (with_time(json!({"column": "k"})), "is not a time"),
        (step(counts.clone()), "needs a [time] table"),
        (target(json!({"over": []})), "`over` is empty"),
        (target(json!({"over": ["0d"]})), "at least one period"),
        (target(json!({"over": ["1w", "7d"]})), "each window once"),
        (target(json!({"over": ["200000d"]})), "limit of 100000 periods"),
        (target(json!({"over": ["2d"], "scheme": "kfold"})), "not both"),
        (target(json!({"unseen": "error"})), "no `unseen`"),
        (target(json!({"smoothing": "scikit-learn"})), "\"auto\" or a number"),
        (target(json!({"scheme": "expanding", "order": "shuffle"})), "later labels"),
        (with_steps(json!([counts, {"kind": "aggregate", "columns": ["k"], "of": "k_count_2d"}])), "another window"),
    ];
    for (spec, cause) in cases {
        assert_mentions(&fit_error(&spec, &rows), &[cause]);
    }
    let untimed =
        table([("time", words("2026-03-05,")), ("k", words("a,a")), ("amount", integers([1, 2])), ("y", words("0,1"))]);
    assert_mentions(&fit_error(&good, &untimed), &["column \"time\", row 2", "missing"]);
    let plan: Arc<Plan> = fit(&good, &rows).plan().clone();
    assert_mentions(&plan.transform(&untimed).unwrap_err().to_string(), &["row 2", "missing"]);
    let filled = plan.fit().spec().to_json();
    assert_eq!(filled["time"], json!({"column": "time", "every": "1d", "label_delay": "1d", "hold": "8d"}));
    assert_eq!(&Spec::from_value(filled).unwrap(), plan.fit().spec());
}
