//! Comparing splits with training.

use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use fitstore_core::fit::TrainingSet;
use fitstore_core::frame::ValueType;
use fitstore_core::monitor::{ColumnDrift, drift};
use fitstore_core::stats::Distribution;
use fitstore_core::transform::{Fit, Plan};
use serde_json::{Value, json};

use crate::support::*;

const NUMBERS: [&str; 4] = ["normal", "skewed", "flag", "sparse"];
const CATEGORIES: [&str; 4] = ["few", "tail", "flat", "id"];

fn population(rng: &mut Rng, rows: usize) -> RecordBatch {
    let mut column = |cell: fn(&mut Rng) -> f64| floats((0..rows).map(|_| cell(rng)).collect::<Vec<_>>());
    table([
        ("normal", column(normal)),
        ("skewed", column(|rng| (2.0 * normal(rng)).exp())),
        ("flag", column(|rng| f64::from(rng.u8(..50) == 0))),
        ("sparse", column(|rng| if rng.u8(..10) > 0 { NAN } else { rng.f64() })),
        ("few", column(|rng| f64::from(rng.u8(..4)))),
        ("tail", column(|rng| 50_000f64.powf(rng.f64()).floor())),
        ("flat", column(|rng| f64::from(rng.u16(..3000)))),
        ("id", column(|rng| f64::from(rng.u32(..)))),
        ("y", column(|rng| f64::from(rng.u8(..4) == 0))),
    ])
}

fn fitted(rows: &RecordBatch) -> TrainingSet {
    fit(
        &supervised(
            "binary",
            json!([{"kind": "passthrough", "columns": NUMBERS}, {"kind": "frequency", "columns": CATEGORIES}]),
        ),
        rows,
    )
}

fn compare(trained: &TrainingSet, split: &RecordBatch) -> Vec<ColumnDrift> {
    drift(trained.plan(), &observe(trained.plan(), split))
}

#[test]
fn two_samples_of_one_population_do_not_look_drifted() {
    for (seed, (train, split)) in
        (0..).zip([(6000, 6000), (6000, 25), (6000, 200), (400, 400), (40, 40), (60, 4000)].repeat(4))
    {
        let rng = &mut Rng::with_seed(seed);
        let columns = compare(&fitted(&population(rng, train)), &population(rng, split));
        assert_eq!(columns.len(), 9);
        assert!(columns[0].divergence.psi < 0.05, "{train} and {split} rows: {:?}", columns[0]);
    }
}

#[test]
fn each_kind_of_change_is_found_and_put_first() {
    let rng = &mut Rng::with_seed(1);
    let trained = fitted(&population(rng, 6000));
    let same = population(rng, 1000);
    type Cell = fn(&mut Rng) -> f64;
    let changes: [(&str, Cell); 8] = [
        ("normal", |rng| normal(rng) + 1.0),
        ("normal", |rng| 3.0 * normal(rng)),
        ("flag", |rng| f64::from(rng.u8(..3) == 0)),
        ("sparse", |rng| rng.f64()),
        ("few", |rng| f64::from(rng.u8(1..5))),
        ("flat", |rng| f64::from(rng.u16(3000..6000))),
        ("tail", |rng| if rng.bool() { 40_000.0 } else { 50_000f64.powf(rng.f64()).floor() }),
        ("y", |rng| f64::from(rng.u8(..4) > 0)),
    ];
    for (name, cell) in changes {
        let cells = floats((0..1000).map(|_| cell(rng)).collect::<Vec<_>>());
        let columns = same.schema_ref().fields().iter().zip(same.columns());
        let found = compare(
            &trained,
            &table(columns.map(|(field, old)| (field.name(), if field.name() == name { &cells } else { old }.clone()))),
        );
        assert_eq!((found[0].column.as_str(), found[0].is_target), (name, name == "y"));
        assert!(
            found[0].divergence.psi > 0.25 && found[0].divergence.js_distance > 0.2 && found[1].divergence.psi < 0.05,
            "{found:?}"
        );
    }
}

#[test]
fn the_figures_match_a_worked_example() {
    let repeat =
        |parts: &[(&'static str, usize)]| texts(parts.iter().flat_map(|&(cell, rows)| std::iter::repeat_n(cell, rows)));
    let train = table([("x", repeat(&[("0", 5000), ("2", 5000)])), ("c", repeat(&[("a", 5000), ("b", 5000)]))]);
    let split =
        table([("x", repeat(&[("2", 6000), ("4", 2000), ("", 2000)])), ("c", repeat(&[("a", 8000), ("b", 2000)]))]);
    let trained =
        fit(&json!({"steps": [{"kind": "standard", "columns": ["x"]}, {"kind": "onehot", "columns": ["c"]}]}), &train);
    let [x, c] = &compare(&trained, &split)[..] else { panic!() };
    assert_close(&[x.mean_shift.unwrap(), x.missing.1, x.outside.unwrap()], &[1.5, 0.2, 0.2], 1e-12);
    // 0.3·ln(0.8/0.5) + 0.3·ln(0.5/0.2), and the distance of (0.5, 0.5) from (0.8, 0.2) in bits.
    assert_close(&[c.divergence.raw_psi, c.divergence.psi, c.divergence.js_distance], &[0.4159, 0.4159, 0.2704], 3e-3);
    assert_eq!((c.moves.len(), c.unseen), (2, Some((0.0, 0.0))));

    let novel =
        compare(&trained, &table([("x", repeat(&[("0", 100)])), ("c", repeat(&[("a", 45), ("b", 15), ("new", 40)]))]));
    let c = novel.iter().find(|column| column.column == "c").unwrap();
    assert_eq!((c.unseen, c.moves[0].category.as_str(), c.moves[0].shares), (Some((0.0, 0.4)), "new", (0.0, 0.4)));
}

/// The drift of the one column that `step` reads, `c`, which is the same in a split and in traffic.
fn drift_of(step: Value, train: ArrayRef, split: ArrayRef) -> ColumnDrift {
    let trained = fit(&json!({"steps": [step]}), &table([("c", train)]));
    let plan = Plan::new(Fit::from_bytes(&trained.plan().fit().to_bytes()).unwrap()).unwrap();
    let split = table([("c", split)]);
    let mut traffic = plan.fit().training().blank();
    let mut inputs = plan.transform(&split.slice(0, 1)).unwrap().inputs;
    inputs.append(plan.transform(&split.slice(1, split.num_rows() - 1)).unwrap().inputs);
    traffic.add(&inputs);
    let traffic = Distribution::from_bytes(&traffic.to_bytes()).unwrap();
    let [observed] = &drift(&plan, &observe(&plan, &split))[..] else { panic!() };
    assert_eq!(drift(&plan, &traffic)[0].divergence, observed.divergence);
    observed.clone()
}

#[test]
fn numbers_that_have_been_through_float32_have_not_drifted() {
    let step = || json!({"kind": "passthrough", "columns": ["c"]});
    for count in [1, 3, 30] {
        let values = (0..3000).map(move |row| f64::from(row % count + 1) / 10.0);
        let narrowed = || floats(values.clone().map(|value| f64::from(value as f32)));
        for column in
            [drift_of(step(), floats(values.clone()), narrowed()), drift_of(step(), narrowed(), floats(values.clone()))]
        {
            assert_eq!((column.divergence.raw_psi, column.outside), (0.0, Some(0.0)), "{count}");
        }
    }
}

#[test]
fn a_tail_of_one_row_in_two_thousand_is_watched() {
    let rng = &mut Rng::with_seed(1);
    let mut amounts = |spread: f64| {
        let amount = |row: u32| if row.is_multiple_of(2000) { 50.0 + spread * normal(rng) } else { 0.0 };
        floats((0..300_000).map(amount).collect::<Vec<_>>())
    };
    let step = || json!({"kind": "passthrough", "columns": ["c"]});
    assert_eq!(drift_of(step(), amounts(10.0), amounts(10.0)).divergence.psi, 0.0);
    assert!(drift_of(step(), amounts(10.0), amounts(2.0)).divergence.psi > 0.25);
}

#[test]
fn text_drifts_by_its_words_characters_and_lengths_and_not_by_being_new() {
    let rng = &mut Rng::with_seed(1);
    let mut titles = |rows: usize, first_word: u32, change: fn(String) -> String| {
        let mut word = || {
            let rank = first_word + 500f64.powf(rng.f64()) as u32;
            String::from_iter([rank, rank / 26, rank * 7].map(|at| char::from(b'a' + (at % 26) as u8)))
        };
        texts((0..rows).map(|_| change([word(), word(), word(), word()].join(" "))).collect::<Vec<_>>())
    };
    let step = || json!({"kind": "expr", "name": "n", "sql": "length(c)"});
    let train = titles(3000, 0, |title| title);
    for rows in [5, 50, 500, 5000] {
        let same = drift_of(step(), train.clone(), titles(rows, 0, |title| title));
        assert!(same.kind == ValueType::Text && same.divergence.psi < 0.02, "{same:?}");
    }
    type Change = fn(String) -> String;
    let changes: [(u32, Change); 5] = [
        (100, |title| title),
        (0, |title| title.to_uppercase()),
        (0, |title| title[..7].to_owned()),
        (0, |_| "not available".to_owned()),
        (0, |title| if title.as_str() < "f" { String::new() } else { title }),
    ];
    for (first_word, change) in changes {
        let changed = drift_of(step(), train.clone(), titles(1000, first_word, change));
        assert!(changed.divergence.psi > 0.25, "{changed:?}");
    }
    let dates = |format: fn(u32) -> String| texts((0..500).map(|row| format(row % 28 + 1)));
    let later = drift_of(step(), dates(|day| format!("3/{day}/2025")), dates(|_| "11/30/2026".into()));
    assert_eq!(later.divergence.psi, 0.0);
}

#[test]
fn a_time_that_moves_forward_has_not_drifted_and_a_broken_one_has() {
    let rng = &mut Rng::with_seed(1);
    // Office hours on 28 days, unless `change` says otherwise.
    let mut times = |change: fn(u32, u32) -> String| {
        texts((0..1000).map(|_| change(rng.u32(1..29), rng.u32(9..17))).collect::<Vec<_>>())
    };
    let step = || json!({"kind": "date", "columns": ["c"]});
    let train = times(|day, hour| format!("2025-01-{day:02}T{hour:02}:30+01:00"));
    let sound: [fn(u32, u32) -> String; 4] = [
        |day, hour| format!("2031-02-{day:02}T{hour:02}:30+01:00"),
        |day, hour| format!("2025-07-{day:02}T{hour:02}:30+02:00"),
        |_, _| "2025-02-03T23:10+01:00".into(),
        |day, hour| format!("2024-12-{day:02}T{hour:02}:30+01:00"),
    ];
    for change in sound {
        let column = drift_of(step(), train.clone(), times(change));
        assert_eq!((column.kind, column.divergence.psi, column.outside), (ValueType::Time, 0.0, Some(0.0)));
    }
    let broken: [fn(u32, u32) -> String; 5] = [
        |day, hour| format!("2025-02-{day:02}T{hour:02}:30+09:00"),
        |day, _| format!("2025-02-{day:02}"),
        |day, hour| if day < 6 { String::new() } else { format!("2025-02-{day:02}T{hour:02}:30+01:00") },
        |day, hour| format!("{}-02-{day:02}T{hour:02}:30+01:00", if day < 6 { 1970 } else { 2025 }),
        |_, _| "9999-12-31".into(),
    ];
    for change in broken {
        let column = drift_of(step(), train.clone(), times(change));
        assert!(column.divergence.psi > 0.25, "{column:?}");
    }
}
