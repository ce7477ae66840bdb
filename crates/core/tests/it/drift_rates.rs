//! How often drift finds a shift, and how often it finds one that is not there.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, TimestampSecondArray};
use fastrand::Rng;
use fitstore_core::frame::ValueType;
use fitstore_core::monitor::drift;
use fitstore_core::transform::Plan;
use serde_json::{Value, json};

use crate::support::*;

type Draw = fn(&mut Rng) -> f64;

/// A column, and ways in which it shifts.
struct Population {
    name: &'static str,
    kind: ValueType,
    draw: Draw,
    shifts: &'static [Draw],
}

const fn number(name: &'static str, draw: Draw, shifts: &'static [Draw]) -> Population {
    Population { name, kind: ValueType::Number, draw, shifts }
}

const fn category(name: &'static str, draw: Draw, shifts: &'static [Draw]) -> Population {
    Population { name, kind: ValueType::Category, draw, shifts }
}

fn below(rng: &mut Rng, end: u32) -> f64 {
    rng.u32(..end).into()
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

/// `usual`, but for one row in `one_in`, which has an amount in this `unit`.
fn mostly(rng: &mut Rng, usual: f64, one_in: u32, unit: f64) -> f64 {
    if rng.u32(..one_in) > 0 { usual } else { unit * (4.0 + normal(rng)).exp() }
}

/// Pareto's distribution, with the top twentieth multiplied by `stretch`.
fn pareto(rng: &mut Rng, stretch: f64) -> f64 {
    let above = 1.0 - rng.f64();
    above.powf(-1.0 / 1.1) * if above < 0.05 { stretch } else { 1.0 }
}

fn zipf(rng: &mut Rng, ranks: f64) -> f64 {
    ranks.powf(rng.f64()).floor()
}

/// Seconds since 1970, in the eight hours from `opening` on any day of some years.
fn at_work(rng: &mut Rng, opening: f64) -> f64 {
    86_400.0 * (19_000.0 + below(rng, 1000)) + 3600.0 * (opening + 8.0 * rng.f64())
}

const POPULATIONS: &[Population] = &[
    number("normal", normal, &[|rng| normal(rng) + 0.5, |rng| 2.0 * normal(rng)]),
    number("two values", |rng| 100.0 * below(rng, 2), &[|rng| below(rng, 2), |rng| 50.0 + 50.0 * below(rng, 2)]),
    number("rare flag", |rng| 100.0 * f64::from(rng.u8(..30) == 0), &[|rng| f64::from(rng.u8(..30) == 0)]),
    number("rating", |rng| 1.0 + below(rng, 5), &[|rng| 0.5 + below(rng, 5), |rng| 1.0 + 4.0 * rng.f64()]),
    number("tenths", |rng| below(rng, 30) / 10.0, &[|rng| below(rng, 20) / 10.0]),
    number("counts", |rng| (2.0 * exponential(rng)).floor(), &[|rng| 2.0 * (2.0 * exponential(rng)).floor()]),
    number(
        "tenth not zero",
        |rng| mostly(rng, 0.0, 10, 1.0),
        &[|rng| mostly(rng, 0.0, 10, 0.3), |rng| mostly(rng, 0.0, 10, 3.0)],
    ),
    number(
        "thirtieth not zero",
        |rng| mostly(rng, 0.0, 30, 1.0),
        &[|rng| mostly(rng, 0.0, 30, 0.01), |rng| mostly(rng, 0.0, 30, 12.0)],
    ),
    number(
        "hundredth not zero",
        |rng| mostly(rng, 0.0, 100, 1.0),
        &[|rng| mostly(rng, 0.0, 100, 0.01), |rng| mostly(rng, 0.0, 100, 100.0)],
    ),
    number("mostly the top", |rng| -mostly(rng, 0.0, 30, 1.0), &[|rng| -mostly(rng, 0.0, 30, 0.1)]),
    number(
        "mostly the middle",
        |rng| mostly(rng, 0.0, 25, 1.0) * normal(rng).signum(),
        &[|rng| mostly(rng, 0.0, 25, 0.1) * normal(rng).signum()],
    ),
    number("mostly missing", |rng| mostly(rng, NAN, 30, 1.0), &[|rng| mostly(rng, NAN, 30, 0.1)]),
    number("lognormal", |rng| (2.0 * normal(rng)).exp(), &[|rng| 3.0 * (2.0 * normal(rng)).exp()]),
    number("pareto", |rng| pareto(rng, 1.0), &[|rng| pareto(rng, 10.0), |rng| pareto(rng, 1.0).sqrt()]),
    number("cauchy", |rng| normal(rng) / normal(rng), &[|rng| 2.0 * normal(rng) / normal(rng)]),
    category("four", |rng| below(rng, 4), &[|rng| below(rng, 3)]),
    category("fifty", |rng| below(rng, 50), &[|rng| below(rng, 25)]),
    category("five hundred", |rng| below(rng, 500), &[|rng| below(rng, 250), |rng| below(rng, 150)]),
    category("two thousand", |rng| below(rng, 2000), &[|rng| below(rng, 600), |rng| 1000.0 + below(rng, 2000)]),
    category("ten thousand", |rng| below(rng, 10_000), &[|rng| below(rng, 1000)]),
    category("zipf", |rng| zipf(rng, 50_000.0), &[|rng| zipf(rng, 2000.0)]),
    category(
        "mostly one",
        |rng| if rng.u8(..10) > 0 { -1.0 } else { below(rng, 200) },
        &[|rng| if rng.u8(..10) > 0 { -1.0 } else { below(rng, 40) }],
    ),
    category("id", |rng| below(rng, u32::MAX), &[]),
    Population {
        name: "words",
        kind: ValueType::Text,
        draw: |rng| zipf(rng, 50_000.0),
        shifts: &[|rng| 7.0 * zipf(rng, 50_000.0)],
    },
    Population {
        name: "office hours",
        kind: ValueType::Time,
        draw: |rng| at_work(rng, 9.0),
        shifts: &[|rng| at_work(rng, 14.0)],
    },
];

/// A column's name, its type, and its cells.
type Source = (String, ValueType, Draw);

fn rows(rng: &mut Rng, count: usize, columns: &[Source]) -> RecordBatch {
    let column = |(name, kind, draw): &Source| {
        let cells: Vec<f64> = (0..count).map(|_| draw(rng)).collect();
        let times = || Arc::new(TimestampSecondArray::from_iter_values(cells.iter().map(|&second| second as i64)));
        (name.clone(), if *kind == ValueType::Time { times() as ArrayRef } else { floats(cells) })
    };
    table(columns.iter().map(column))
}

fn spec(columns: &[Source]) -> Value {
    let step = |(name, kind, _): &Source| match kind {
        ValueType::Number => json!({"kind": "passthrough", "columns": [name]}),
        ValueType::Category => json!({"kind": "frequency", "columns": [name]}),
        ValueType::Text => json!({"kind": "expr", "name": format!("{name} size"), "sql": format!("length({name:?})")}),
        ValueType::Time => json!({"kind": "date", "columns": [name], "parts": ["hour"]}),
    };
    json!({ "steps": columns.iter().map(step).collect::<Value>() })
}

/// Each column's PSI: in a named split of a local fit for an even `trial`, and otherwise in the
/// traffic of a distributed one.
fn psis(trial: u64, spec: &Value, train: &RecordBatch, split: &RecordBatch) -> Vec<(String, f64)> {
    let psis =
        |plan: &Plan, split| drift(plan, &split).into_iter().map(|one| (one.column, one.divergence.psi)).collect();
    if trial.is_multiple_of(2) {
        let trained = fit(spec, train);
        return psis(trained.plan(), observe(trained.plan(), split));
    }
    let third = train.num_rows() / 3;
    let (trained, _) =
        fit_in_rounds(spec, &[train.slice(0, third), train.slice(third, train.num_rows() - third)]).unwrap();
    let mut traffic = trained.plan().fit().training().blank();
    traffic.add(&trained.plan().transform(split).unwrap().inputs);
    psis(trained.plan(), traffic)
}

/// The columns over 0.1 in so many `trials` of each of `sizes`, with the sizes that they had.
fn false_alarms(sizes: &[(usize, usize)], trials: u64) -> Vec<(String, (usize, usize))> {
    let columns: Vec<_> = POPULATIONS.iter().map(|one| (one.name.to_owned(), one.kind, one.draw)).collect();
    let spec = spec(&columns);
    let rng = &mut Rng::with_seed(13);
    let mut alarms = Vec::new();
    for &(train, split) in sizes {
        for trial in 0..trials {
            let psis = psis(trial, &spec, &rows(rng, train, &columns), &rows(rng, split, &columns));
            assert_eq!(psis.len(), POPULATIONS.len());
            alarms.extend(psis.into_iter().filter(|&(_, psi)| psi > 0.1).map(|(name, _)| (name, (train, split))));
        }
    }
    alarms
}

/// The shifts that are not over 0.1 in so many `trials`, with the PSI that they had.
fn misses((train, split): (usize, usize), trials: u64) -> Vec<(String, f64)> {
    let shifts = POPULATIONS
        .iter()
        .flat_map(|one| one.shifts.iter().zip(1..).map(move |(&shift, at)| (format!("{} {at}", one.name), one, shift)));
    let shifts: Vec<_> = shifts.collect();
    let before: Vec<_> = shifts.iter().map(|(name, one, _)| (name.clone(), one.kind, one.draw)).collect();
    let after: Vec<_> = shifts.iter().map(|(name, one, shift)| (name.clone(), one.kind, *shift)).collect();
    let spec = spec(&before);
    let rng = &mut Rng::with_seed(13);
    let all = (0..trials).flat_map(|trial| psis(trial, &spec, &rows(rng, train, &before), &rows(rng, split, &after)));
    all.filter(|&(_, psi)| psi <= 0.1).collect()
}

#[test]
fn every_shift_is_found() {
    for sizes in [(5000, 5000), (20_000, 3000), (3000, 20_000)] {
        assert_eq!(misses(sizes, 2), [], "{sizes:?}");
    }
}

#[test]
fn under_one_column_in_a_hundred_is_a_false_alarm() {
    let sizes = [(30, 30), (100, 100), (100, 2000), (500, 500), (2000, 10), (2000, 100), (2000, 2000)];
    let alarms = false_alarms(&sizes, 10);
    assert!(100 * alarms.len() < sizes.len() * 10 * POPULATIONS.len() / 2, "{alarms:?}");
}

fn tally<T>(found: Vec<(String, T)>) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    found.into_iter().for_each(|(name, _)| *counts.entry(name).or_default() += 1);
    counts
}

/// The figures in docs/splits.md.
#[test]
#[ignore = "takes minutes"]
fn long_measurement_of_the_rates() {
    const TRIALS: u64 = 400;
    let small = [30, 100, 300, 1000, 3000];
    let sizes = small.iter().flat_map(|&train| small.map(|split| (train, split)));
    for sizes in sizes.chain([(3000, 10), (20_000, 100), (100, 20_000)]) {
        let alarms = tally(false_alarms(&[sizes], TRIALS));
        println!("{sizes:?}: false alarms in {TRIALS} trials of {} columns: {alarms:?}", POPULATIONS.len());
    }
    for sizes in [(2000, 500), (2000, 2000), (5000, 5000)] {
        let shifts: usize = POPULATIONS.iter().map(|one| one.shifts.len()).sum();
        println!("{sizes:?}: misses in 20 trials of {shifts} shifts: {:?}", tally(misses(sizes, 20)));
    }
}
