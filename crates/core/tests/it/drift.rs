//! Comparing splits with training.

use arrow_array::RecordBatch;
use fastrand::Rng;
use fitstore_core::fit::TrainingSet;
use fitstore_core::monitor::{ColumnDrift, drift};
use serde_json::json;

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
