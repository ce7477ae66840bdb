//! Steps with several inputs and outputs of every type. The conformance suite also takes them through
//! storage, batches and rounds.

use std::sync::Arc;

use arrow_array::{RecordBatch, TimestampSecondArray};
use fitstore_core::fit::Settings;
use fitstore_core::frame::ValueType;
use fitstore_core::monitor::Observer;
use serde_json::{Value, json};

use crate::probes::{mixer, rows_computed};
use crate::support::*;

const COLUMNS: [&str; 8] = ["x", "z", "c", "d", "note", "c", "when", "when"];

/// Three rows, so many `times` over.
fn rows(times: usize) -> RecordBatch {
    let three = table([
        ("x", floats([1.0, 2.0, 3.0])),
        ("z", floats([10.0, 20.0, 30.0])),
        ("c", words("a,a,bb")),
        ("d", words("p,q,q")),
        ("note", words(" é,,long")),
        ("when", words("2026-01-01,2026-01-02T00:00,2026-01-04T01:00+01:00")),
    ]);
    concat(&vec![three; times])
}

/// Every output of one mixer has a reader, and its first has five.
fn diamond(name: &str) -> Value {
    let [n0, n1, c0, c1, t0, t1, w0, w1] =
        ["n0", "n1", "c0", "c1", "t0", "t1", "w0", "w1"].map(|part| format!("{name}_{part}"));
    json!({"steps": [
        mixer(name, COLUMNS),
        {"kind": "standard", "columns": [n0], "suffix": "_standard"},
        {"kind": "minmax", "columns": [n0], "suffix": "_minmax"},
        {"kind": "bins", "columns": [n0], "suffix": "_bin", "count": 2},
        {"kind": "frequency", "columns": [format!("{n0}_bin")], "suffix": "_share"},
        mixer(&format!("after_{name}"), [&n0, &n1, &c0, &c1, &t0, &t1, &w0, &w1]),
    ]})
}

#[test]
fn a_step_reads_and_writes_several_columns_of_every_type() {
    let steps = json!([mixer("m", COLUMNS), {"kind": "onehot", "columns": ["m_c0", "m_t0"]}]);
    let fitted = fit(&json!({ "steps": steps }), &rows(1));
    assert_eq!(
        names(fitted.plan()),
        ["m_n0", "m_n1", "m_c0=even", "m_c0=odd", "m_t0=3 of 11", "m_t0=4 of 11", "m_t0=(missing)"]
    );
    let expected = [
        [-21.0, -15.0, 0.0, 1.0, 1.0, 0.0, 0.0],
        [-24.0, -5.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        [-22.0, 4.0, 1.0, 0.0, 0.0, 1.0, 0.0],
    ];
    assert_eq!(training(&fitted), expected);
    assert_eq!(serve(fitted.plan(), &rows(1)), expected);
    let read_as = |kind| fitted.plan().columns().iter().filter(|(_, found)| *found == kind).count();
    assert_eq!(ValueType::ALL.map(read_as), [2, 2, 2, 1]);
}

#[test]
fn a_shared_value_is_computed_once() {
    let small = fit(&diamond("small"), &rows(1));
    let large = fit(&diamond("large"), &rows(7000));
    for (name, fitted, times) in [("small", &small, 1), ("small", &small, 900), ("large", &large, 7000)] {
        rows_computed(name);
        let served = serve(fitted.plan(), &rows(times));
        assert_eq!(rows_computed(name), 3 * times);
        assert!(served.chunks(3).all(|three| bits(three) == bits(&served[..3])));
    }
    let trained = training(&large);
    assert_eq!(rows_computed("large"), 21_000);
    assert_eq!(bits(&trained[20_997..]), bits(&serve(large.plan(), &rows(1))));
}

#[test]
fn rewriting_a_shared_value_leaves_it_for_its_other_readers() {
    let fitted = fit(&diamond("shared"), &rows(1));
    let column = |name: &str| {
        let at = names(fitted.plan()).iter().position(|found| *found == name).unwrap();
        training(&fitted).iter().map(|row| row[at]).collect::<Vec<_>>()
    };
    assert_eq!(column("shared_n0"), [-21.0, -24.0, -22.0]);
    assert_close(&column("shared_n0_minmax"), &[1.0, 0.0, 2.0 / 3.0], 1e-15);
}

#[test]
fn an_explanation_shows_values_of_every_type_and_each_join_once() {
    let fitted = fit(&diamond("told"), &rows(1));
    let traces = fitted.plan().explain(&rows(1).slice(0, 1)).unwrap();
    let first = &traces[0].steps[0];
    assert_eq!(first.column, COLUMNS.join(", "));
    assert_eq!(first.input, json!([1.0, 10.0, "a", "p", " é", "a", "2026-01-01T00:00:00", "2026-01-01T00:00:00"]));
    let outputs: Value = traces.last().unwrap().steps.iter().take(8).map(|step| step.output.clone()).collect();
    assert_eq!(
        outputs,
        json!([-21.0, -15.0, "odd", "odd", "3 of 11", "1 of 11", "2026-01-01T02:00:00Z", "2026-01-01T01:00:00Z"])
    );
    assert_eq!(traces.last().unwrap().steps.len(), 9);
}

#[test]
fn text_and_times_spill_without_changing_a_bit() {
    let spec = json!({"steps": [mixer("spilled", COLUMNS)]});
    let batches: Vec<_> = (0..20).map(|_| rows(701)).collect();
    let spilled = try_fit_with(&spec, &batches, Settings::alone(1 << 19)).unwrap();
    assert!(bits(&training(&spilled)) == bits(&training(&fit(&spec, &concat(&batches)))));
    let nowhere = Settings { spill_dir: "no/such/directory".into(), ..Settings::alone(1 << 19) };
    assert_mentions(&try_fit_with(&spec, &batches, nowhere).err().unwrap().to_string(), &["cannot spill"]);
}

#[test]
fn a_column_that_is_only_learned_from_is_not_served_and_needs_no_target() {
    let steps = json!([{"kind": "group_mean", "columns": ["k"], "of": "x", "weight": "w"}]);
    let train = table([
        ("k", words("a,a,a")),
        ("x", floats([1.0, 2.0, 5.0])),
        ("w", floats([1.0, 1.0, 2.0])),
        ("f", words("1,2,2")),
    ]);
    let fitted = fit(&json!({"steps": steps, "folds": {"column": "f"}}), &train);
    assert_eq!(training(&fitted).concat(), [4.0, 1.0, 1.0]);
    assert_eq!(serve(fitted.plan(), &table([("k", words("a"))])), [[3.25]]);
}

#[test]
fn a_time_is_the_same_as_text_or_as_a_timestamp_and_counts_in_a_fingerprint() {
    let spec = supervised("continuous", json!([{"kind": "history", "columns": ["k"], "time": "t"}]));
    let at = |times| table([("k", words("a,a,a")), ("t", times), ("y", floats([1.0, 2.0, 4.0]))]);
    let written = at(words("1970-01-01T00:00:01,1970-01-01T00:00:02,NA"));
    let typed = at(Arc::new(TimestampSecondArray::from(vec![Some(1), Some(2), None])));
    let fitted = fit(&spec, &written);
    assert_eq!(serve(fitted.plan(), &typed).concat(), [0.0, 1.0, 0.0]);
    let fingerprint = |rows: &RecordBatch| {
        let mut observer = Observer::new(fitted.plan(), Settings::default()).unwrap();
        observer.push(rows).unwrap();
        observer.finish().unwrap().fingerprint
    };
    assert_eq!(fingerprint(&written), fingerprint(&typed));
    assert_ne!(fingerprint(&written), fingerprint(&at(words("2026-01-01,2026-01-02,NA"))));
    assert_mentions(
        &fit_error(&spec, &at(words("2026-01-01,soon,"))),
        &["step 1 (history), column \"t\", row 2", "not a time"],
    );
}

#[test]
fn a_column_of_another_type_is_refused_by_name() {
    let error = |step: Value| fit_error(&supervised("binary", json!([mixer("m", COLUMNS), step])), &rows(1));
    assert_mentions(
        &error(json!({"kind": "standard", "columns": ["m_w0"]})),
        &["\"m_w0\"", "holds times", "reads numbers"],
    );
    assert_mentions(&error(json!({"kind": "standard", "columns": ["m_t0"]})), &["holds text", "encoder"]);
    assert_mentions(
        &error(json!({"kind": "history", "columns": ["c"], "time": "m_n0"})),
        &["holds numbers", "reads times"],
    );
}
