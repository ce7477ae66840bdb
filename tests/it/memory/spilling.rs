//! Work that spills to stay within its budget.

use arrow_array::RecordBatch;
use fitstore_core::digest::Digest;
use fitstore_core::error::Result;
use fitstore_core::fit::{Fitter, Settings};
use fitstore_core::memory::Pool;
use fitstore_core::monitor::{Observation, Observer};
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::transform::Plan;
use serde_json::{Value, json};

use super::work::*;
use crate::support::*;

fn observe_with(plan: &Plan, batches: &[RecordBatch], settings: Settings) -> Result<Observation> {
    let mut observer = Observer::new(plan, settings)?;
    batches.iter().try_for_each(|batch| observer.push(batch))?;
    observer.finish()
}

/// A row more than one block, of number columns with some missing, a category and a target.
fn wide(columns: i64) -> (Value, RecordBatch) {
    let names: Vec<String> = (0..columns).map(|column| format!("x{column}")).collect();
    let cell = |row: i64, column: i64| if row % 97 == column { NAN } else { (row * (column + 3) % 1013) as f64 / 8.0 };
    let numbers = (0..columns).map(|column| floats((0..8193).map(|row| cell(row, column))));
    let others = [("k".to_owned(), integers((0..8193).map(|row| row / 40))), ("y".to_owned(), integers(0..8193))];
    let steps = json!([{"kind": "standard", "columns": names}, {"kind": "target", "columns": ["k"]}]);
    (supervised("continuous", steps), table(names.into_iter().zip(numbers).chain(others)))
}

#[test]
fn a_wide_observation_spills_its_block_and_keeps_its_bytes() {
    let (spec, rows) = wide(60);
    let trained = fit(&spec, &rows.slice(0, 100));
    let pool = Pool::new(MIB);
    let mut observer = Observer::new(trained.plan(), Settings::new(job(&pool))).unwrap();
    (0..8000).step_by(100).for_each(|first| observer.push(&rows.slice(first, 100)).unwrap());
    // The block has nearly 4 MiB of numbers by now.
    assert!(pool.used() < 3 * MIB / 4, "{}", pool.used());
    observer.push(&rows.slice(8000, 193)).unwrap();
    let whole = observe_with(trained.plan(), std::slice::from_ref(&rows), Settings::default()).unwrap();
    for Observation { distribution, fingerprint } in [observer.finish().unwrap(), whole] {
        assert_eq!(Digest::of(&distribution.to_bytes()), Digest::of(&observe(trained.plan(), &rows).to_bytes()));
        // What release 0.1.0 stores for these rows.
        assert_eq!(format!("{fingerprint:032x}"), "6db3792c5ed8ba9646bcfc7dadcba47c");
    }
    let nowhere = Settings { spill_dir: "no/such/directory".into(), ..Settings::alone(MIB) };
    assert_mentions(&observe_with(trained.plan(), &[rows], nowhere).unwrap_err().to_string(), &["cannot spill"]);
}

#[test]
fn what_was_fitted_within_a_budget_can_be_observed_within_it() {
    let plain = supervised("multiclass", json!([{"kind": "target", "columns": ["k"], "scheme": "plain"}]));
    let (many_columns, wide_rows) = wide(300);
    let cases = [
        (encoding("target"), keyed(0..5000)),
        (encoding("frequency"), keyed(0..5000)),
        (encoding("ordinal"), keyed(0..7000)),
        (plain, keyed(0..5000)),
        (many_columns, wide_rows.slice(0, 200)),
    ];
    for (spec, rows) in cases {
        let rows = [rows];
        let budgets = std::iter::successors(Some(MIB / 4), |memory| Some(memory + memory / 8));
        let fitted = |memory| Some((memory, try_fit_with(&spec, &rows, Settings::alone(memory)).ok()?));
        let (least, trained) = budgets.take(40).find_map(fitted).unwrap();
        assert!(least > MIB / 4, "{spec}");
        let loaded =
            Plan::new(fitstore_core::transform::Fit::from_bytes(&trained.plan().fit().to_bytes()).unwrap()).unwrap();
        for plan in [trained.plan(), &loaded] {
            observe_with(plan, &rows, Settings::alone(least)).unwrap_or_else(|error| panic!("{spec}: {error}"));
        }
    }
}

#[test]
fn a_fit_spills_its_rows_before_it_waits_and_is_the_same_for_it() {
    let rows = table([
        ("k", integers((0..100_000).map(|row| row % 15_000))),
        ("y", integers((0..100_000).map(|row| row % 7 / 6))),
    ]);
    let pool = Pool::new(8 * MIB);
    let blueprint = Blueprint::new(Spec::from_value(encoding("target")).unwrap()).unwrap();
    let mut fitter = Fitter::new(blueprint, Settings::new(job(&pool)));
    fitter.push(&rows).unwrap();
    let with_rows = pool.used();
    let other = job(&pool).need(8 * MIB - with_rows).unwrap();
    let finishing = std::thread::spawn(move || fitter.finish().unwrap());
    eventually(|| pool.waiting() == 1);
    assert!(pool.used() < 7 * MIB);
    drop(other);
    assert!(
        finishing.join().unwrap().plan().fit().to_bytes() == fit(&encoding("target"), &rows).plan().fit().to_bytes()
    );
    assert_eq!(pool.used(), 0);
}
