//! Seeded mutation of every input that we decode or parse ourselves. Any result is fine but a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use fitstore::files::{Data, ReadOptions, Reader, Wanted};
use fitstore::grpc::{encode_arrow, pb};
use fitstore_core::frame::{ValueType, read_categories, read_numbers};
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::stats::Distribution;
use fitstore_core::transform::{Fit, Plan};
use fitstore_registry::fleet::Update;
use fitstore_registry::versions::Reference;
use prost::Message;
use serde_json::json;

use crate::support::*;

fn mutate(seed: &[u8], rng: &mut Rng) -> Vec<u8> {
    const TELLING: &[u8] = b"\0\x01\x7F\x80\xFF\"\r\n,;.-09e[{=@ ";
    let mut bytes = seed.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..bytes.len());
        let other = rng.usize(..bytes.len());
        match rng.u8(..7) {
            0 => bytes[at] ^= 1 << rng.u8(..8),
            1 => bytes[at] = rng.u8(..),
            2 => bytes[at] = TELLING[rng.usize(..TELLING.len())],
            3 => bytes.insert(at, TELLING[rng.usize(..TELLING.len())]),
            4 if bytes.len() > 1 => drop(bytes.remove(at)),
            5 => bytes.truncate(at + 1),
            _ => drop(bytes.splice(at..at, bytes[other..].iter().copied().take(rng.usize(..24)).collect::<Vec<_>>())),
        }
    }
    bytes
}

/// The first 3,000 rounds hold every finding so far, and run with the other tests.
fn fuzz(rounds: u64) {
    let spec = supervised(
        "multiclass",
        json!([
            {"kind": "clip", "columns": ["x"]},
            {"kind": "minmax", "columns": ["x"], "clip": true},
            {"kind": "expr", "name": "day", "sql": "CASE WHEN c LIKE '%a_' OR x IN (1, 2) THEN DATE '2026-03-08' END"},
            {"kind": "date", "columns": ["day"], "zone": "Europe/Oslo", "format": "%d.%m.%Y"},
            {"kind": "expr", "name": "size", "sql": "length(regexp_extract(c || x, '(.)1', 1)) + CAST(x AS INT)"},
            {"kind": "lookup", "columns": ["c"], "suffix": "_at", "table": {"a": [1, 2]}},
            {"kind": "drop", "columns": ["day_hour"]},
            {"kind": "bins", "columns": ["x"], "suffix": "_bin"},
            {"kind": "cross", "columns": ["x_bin", "c"], "name": "both"},
            {"kind": "target", "columns": ["both"], "smoothing": "scikit-learn"},
            {"kind": "onehot", "columns": ["c"], "unseen": "error"},
            {"kind": "lasso", "alpha": 0.2, "columns": ["x"]},
        ]),
    );
    let rows = table([
        ("x", floats((0..12).map(|row| f64::from(row % 3)))),
        ("c", words("a,b,é,a,b,é,a,b,,a,b,a")),
        ("y", integers((0..12).map(|row| row % 3))),
    ]);
    let trained = fit(&spec, &rows);
    let sandbox = Sandbox::new();
    let use_batch = |batch: pb::Batch| {
        for cells in batch.into_rows()?.columns() {
            drop((
                read_numbers(cells, &Default::default()),
                read_categories(cells, &Default::default(), &mut &mut fitstore_core::frame::Dictionary::default()),
            ));
        }
        Ok::<_, fitstore_core::error::Error>(())
    };
    let read_text = |bytes: &[u8]| {
        sandbox.write("rows.csv", bytes);
        let required = vec![("x".to_owned(), ValueType::Number), ("t".to_owned(), ValueType::Time)];
        let reader = Reader::open(
            &Data::open(&sandbox.path("rows.csv")).unwrap(),
            &Wanted { required, all: true, ..Wanted::default() },
            &ReadOptions::default(),
        );
        for cells in reader.into_iter().flatten().flatten().flat_map(|rows| rows.batch.columns().to_vec()) {
            drop(fitstore_core::frame::OrderReader::default().read(&cells, &Default::default()));
        }
    };
    let dictionary = arrow_cast::cast(
        &rows["c"],
        &arrow_schema::DataType::Dictionary(arrow_schema::DataType::Int8.into(), arrow_schema::DataType::Utf8.into()),
    )
    .unwrap();
    let plain_batch =
        plain([pb::Column { missing_rows: vec![1], ..doubles("x", [1.0, 2.0]) }, strings("c", ["é", "b"])]);
    let job = fitstore_core::fit::Settings::default().job;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();

    type Target<'a> = (&'a str, Vec<u8>, &'a dyn Fn(&[u8]));
    let targets: [Target<'_>; 9] = [
        ("text", "title\r\nx; t ;c\n\"1.234,5\";31/12/2026 5:30 PM;\"a\"\"\né\"\n;;\nx;t;c\n-0,5; 01.02.2026;b\n1234;;Total".into(), &read_text),
        ("plain batch", plain_batch.encode_to_vec(), &|bytes| drop(pb::Batch::decode(bytes).map(use_batch))),
        ("arrow", encode_arrow(&table([("x", rows["x"].clone()), ("c", dictionary)])).unwrap().into(), &|bytes| {
            drop(use_batch(pb::Batch { arrow_ipc: bytes.to_vec().into(), ..Default::default() }));
        }),
        ("spec", spec.to_string().into(), &|bytes| drop(Spec::parse(&text(bytes)).and_then(Blueprint::new))),
        ("toml spec", std::fs::read(in_repository("examples/churn/spec.toml")).unwrap(), &|bytes| drop(Spec::parse(&text(bytes)).and_then(Blueprint::new))),
        ("reference", "집@b3:0123abcd".into(), &|bytes| drop(Reference::parse(&text(bytes)))),
        ("fit", trained.plan().fit().to_bytes(), &|bytes| {
            if let Ok(plan) = Fit::from_bytes(bytes).and_then(Plan::new) {
                drop((plan.transform(&rows), plan.explain(&rows.slice(0, 1)), plan.fit().learned().iter().map(|learned| learned.summary()).collect::<Vec<_>>()));
                drop(["both", "c"].map(|column| plan.fit().table(column, None, &job).map(|table| table.batches(64).count())));
            }
        }),
        ("traffic", trained.plan().fit().training().blank().to_bytes(), &|bytes| {
            let training = trained.plan().fit().training();
            if let Some(traffic) = Distribution::from_bytes(bytes).ok().filter(|traffic| traffic.is_split_of(training)) {
                training.blank().absorb(&traffic).unwrap();
            }
        }),
        ("update", br#"{"moves":[0,[{"pipeline":"p","alias":"a","time":"2026-01-01T00:00:00Z","action":"set","version":1,"previous":null,"caller":""}]]}"#.into(), &|bytes| {
            drop(Update::from_bytes(bytes));
        }),
    ];
    let mut findings = Vec::new();
    for (name, seed, target) in targets {
        let panics = |&round: &u64| {
            catch_unwind(AssertUnwindSafe(|| target(&mutate(&seed, &mut Rng::with_seed(round))))).is_err()
        };
        findings.extend((0..rounds).filter(panics).take(12).map(|round| format!("{name} in round {round}")));
    }
    assert_eq!(findings, [""; 0]);
}

#[test]
fn no_mutated_input_causes_a_panic() {
    fuzz(3000);
}

#[test]
#[ignore = "takes minutes"]
fn long_fuzz() {
    fuzz(200_000);
}
