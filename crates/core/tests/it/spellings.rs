//! A value that would be unseen is matched to the training category that it is another spelling of.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, NullArray};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use fitstore_core::fit::TrainingSet;
use fitstore_core::transform::Plan;
use serde_json::json;

use crate::probes::mixer;
use crate::support::*;

/// What an unseen category gets. Every other feature is the number of a training row, from 1.
const UNSEEN: f64 = -1.0;

fn trained_on(cells: ArrayRef) -> TrainingSet {
    let rows = table([("y", integers(1..=cells.len() as i64)), ("k", cells)]);
    let target = json!({"kind": "target", "columns": ["k"], "scheme": "plain", "smoothing": 0, "prior": UNSEEN});
    fit(&supervised("continuous", json!([target])), &rows)
}

/// The training row that each served cell is matched to. A row alone must get the same as in the batch.
#[track_caller]
fn matches(training: ArrayRef, served: ArrayRef) -> Vec<f64> {
    let trained = trained_on(training);
    let rows = table([("k", served)]);
    let found = serve(trained.plan(), &rows).concat();
    let alone = (0..rows.num_rows()).map(|row| serve(trained.plan(), &rows.slice(row, 1))[0][0]);
    assert_eq!(alone.collect::<Vec<_>>(), found);
    found
}

fn refusal(training: ArrayRef, served: ArrayRef) -> String {
    trained_on(training).plan().transform(&table([("k", served)])).unwrap_err().to_string()
}

fn typed(cells: &str, kind: DataType) -> ArrayRef {
    cast(&words(cells), &kind).unwrap()
}

fn truths(values: [bool; 2]) -> ArrayRef {
    Arc::new(BooleanArray::from(values.to_vec()))
}

#[track_caller]
fn assert_all_match(spellings: &[ArrayRef]) {
    for training in spellings {
        for served in spellings {
            assert_eq!(matches(training.clone(), served.clone()), [1.0, 2.0], "{training:?} served {served:?}");
        }
    }
}

#[test]
fn a_code_is_the_same_with_or_without_its_zeros() {
    let dictionary = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Int64));
    assert_all_match(&[
        words("02101,00901"),
        words("2101,901"),
        words("+2101, 0901"),
        integers([2101, 901]),
        floats([2101.0, 901.0]),
        typed("2101,901", DataType::Decimal128(9, 2)),
        cast(&integers([2101, 901]), &dictionary).unwrap(),
    ]);
    let long = words("09007199254740993,09007199254740992");
    assert_eq!(matches(long, integers([9_007_199_254_740_992, 9_007_199_254_740_993, 1])), [2.0, 1.0, UNSEEN]);
}

#[test]
fn a_float32_is_the_same_once_it_is_widened() {
    let narrow = typed("1.1,2.2", DataType::Float32);
    let widened = cast(&narrow, &DataType::Float64).unwrap();
    assert_all_match(&[
        cast(&widened, &DataType::Utf8).unwrap(),
        narrow.clone(),
        widened,
        floats([1.1, 2.2]),
        floats([1.100_000_023_841_86, 2.200_000_047_683_72]),
        words("1.1,2.2"),
    ]);
    assert_eq!(matches(narrow, floats([1.100_000_01, 1.1_f64.next_up()])), [UNSEEN; 2]);
}

#[test]
fn served_text_that_looks_like_a_label_is_left_alone() {
    let training = || words("2.50,3.1,1E3,1e-9");
    assert_eq!(matches(training(), floats([2.5, 1000.0, 1e-9])), [1.0, 3.0, 4.0]);
    assert_eq!(
        matches(training(), words("2.5,03.1,1000,3.10,2.500,1e3,31e-1")),
        [1.0, 2.0, 3.0, UNSEEN, UNSEEN, UNSEEN, UNSEEN]
    );
}

#[test]
fn an_exact_match_wins_and_a_number_with_several_spellings_is_refused() {
    assert_eq!(matches(words("020,20,0020"), integers([20])), [2.0]);
    assert_eq!(matches(words("020,20,0020"), words(" 020,20.0,00020")), [1.0, 2.0, UNSEEN]);
    assert_eq!(matches(words("020,0020"), words("20")), [UNSEEN]);
    let error = refusal(words("3.10,020,0020"), floats([3.1, 20.0]));
    assert_mentions(&error, &["column \"k\", row 2", "\"20\"", "\"0020\", \"020\"", "as text"]);
    assert_mentions(&refusal(words("016777217,1"), typed("16777218", DataType::Float32)), &["beyond 2^24"]);
}

#[test]
fn truths_match_only_in_a_column_of_truths() {
    let spelled = ["0,1", "false,true", "fAlse,tRUE", "f,T", "No,YES", "N,y"].map(words);
    assert_all_match(&[spelled.as_slice(), &[truths([false, true]), integers([0, 1]), floats([0.0, 1.0])]].concat());
    assert_eq!(matches(words("no,yes,,NA"), truths([true, false])), [2.0, 1.0]);
    assert_eq!(matches(words("0,1,2"), truths([true, false])), [UNSEEN; 2]);
    assert_eq!(matches(words("F,M"), words("0,n,f")), [UNSEEN; 3]);
    assert_eq!(matches(words("y,Y,n"), truths([true, false])), [UNSEEN, 3.0]);
    assert_mentions(&refusal(words("y,Y,n"), integers([1])), &["\"Y\", \"y\""]);
}

#[test]
fn an_instant_is_the_same_in_any_form_and_zone() {
    let days = "2026-03-01,9999-12-31";
    let stamps = |zone: Option<&str>| {
        let ticks = cast(&typed(days, DataType::Timestamp(TimeUnit::Microsecond, None)), &DataType::Int64).unwrap();
        cast(&ticks, &DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into))).unwrap()
    };
    assert_all_match(&[
        words(days),
        words("2026-03-01T01:00+01:00,9999-12-31T01:00+01:00"),
        words("2026-03-01T02:00+02:00,9999-12-31T02:00+02:00"),
        words("2026-03-01 00:00:00,9999-12-31 00:00:00.000"),
        words("2026-03-01T09:00+09:00,9999-12-30 19:00:00-0500"),
        typed(days, DataType::Date32),
        typed(days, DataType::Date64),
        stamps(None),
        stamps(Some("Asia/Seoul")),
    ]);
    assert_eq!(
        matches(words(days), words("2026-03-01T00:00:00.000000001,2026-03-01T00:00+01:00,20260301")),
        [UNSEEN; 3]
    );
    assert_eq!(matches(words("2026-03-01,2026-03-01T00:00"), typed("2026-03-01", DataType::Date64)), [UNSEEN]);
}

#[test]
fn missing_is_the_one_category_that_spells_it() {
    for served in [Arc::new(NullArray::new(1)) as ArrayRef, floats([NAN]), words(" "), words("NULL")] {
        assert_eq!(matches(words("DE,NA"), served.clone()), [2.0]);
        assert_eq!(matches(words("DE,"), served.clone()), [2.0]);
        assert_eq!(matches(words("DE,NA,None"), served), [UNSEEN]);
    }
    assert_eq!(matches(words("DE,NA,"), words(",NA,None,na")), [3.0, 2.0, UNSEEN, UNSEEN]);
    assert_eq!(matches(words("DE,FR"), words(",NA")), [UNSEEN; 2]);
}

#[test]
fn respelled_rows_are_counted_and_explained() {
    let trained = trained_on(words("020,7,NA"));
    let cells = floats([20.0, 7.0, 20.0, 9.0, NAN]);
    let packed = cast(&cells, &DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Float64))).unwrap();
    for cells in [cells, packed] {
        let rows = table([("k", cells)]);
        let served = trained.plan().transform(&rows).unwrap();
        assert_eq!(served.misses.respelled, [("k".to_owned(), 3)]);
        assert_eq!(unseen_rows(&served), [("k", 1)]);
        let trace = |row| trained.plan().explain(&rows.slice(row, 1)).unwrap().remove(0).steps.remove(0);
        assert_eq!((&trace(0).input, &trace(0).statistics["respelled"]), (&json!("020"), &json!("20.0")));
        assert_eq!((&trace(4).input, &trace(4).statistics["respelled"]), (&json!("NA"), &json!("NaN")));
        assert!(trace(1).statistics.get("respelled").is_none());
    }
}

#[test]
fn a_cross_a_strict_step_and_an_observation_match_as_serving_does() {
    let steps = json!([
        {"kind": "cross", "columns": ["zip", "member"], "name": "both"},
        {"kind": "frequency", "columns": ["both"], "unseen": "error"},
    ]);
    let written = table([("zip", words("020,020,031,NA")), ("member", words("yes,yes,no,no"))]);
    let read = table([("zip", floats([20.0, 20.0, 31.0, NAN])), ("member", integers([1, 1, 0, 0]))]);
    let trained = fit(&json!({ "steps": steps }), &written);
    assert_eq!(serve(trained.plan(), &read).concat(), [0.5, 0.5, 0.25, 0.25]);
    assert_eq!(observe(trained.plan(), &read).to_bytes(), observe(trained.plan(), &written).to_bytes());
}

#[test]
fn observed_labels_match_the_classes_of_training() {
    let cases = [
        (json!({"type": "binary", "positive": "Yes"}), words("No,Yes"), truths([false, true])),
        (json!({"type": "multiclass"}), words("01,02"), integers([1, 2])),
    ];
    for (target, written, read) in cases {
        let rows = |labels| table([("k", words("p,q")), ("y", labels)]);
        let steps = json!([{"kind": "target", "columns": ["k"], "scheme": "plain"}]);
        let trained =
            fit(&json!({"target": with(target, json!({"column": "y"})), "steps": steps}), &rows(written.clone()));
        assert_eq!(observe(trained.plan(), &rows(read)).to_bytes(), observe(trained.plan(), &rows(written)).to_bytes());
    }
}

#[test]
fn a_typed_number_is_refused_for_text_that_had_leading_zeros() {
    let spec = step(mixer("m", ["x", "x", "c", "c", "note", "plain", "when", "when"]));
    let rows = |note: ArrayRef| {
        let others = [("x", floats([1.0, 2.0])), ("c", words("p,q")), ("when", words("2026-01-01,2026-01-02"))];
        table(others.into_iter().chain([("plain", note.clone()), ("note", note)]))
    };
    let numbers = rows(floats([NAN, 20.0]));
    let parts = [rows(words("7,0.5")), rows(words("31, 020"))];
    for trained in [fit(&spec, &concat(&parts)), fit_in_rounds(&spec, &parts).unwrap().0] {
        let stored =
            Plan::new(fitstore_core::transform::Fit::from_bytes(&trained.plan().fit().to_bytes()).unwrap()).unwrap();
        assert_mentions(&stored.transform(&numbers).unwrap_err().to_string(), &["row 2", "leading zeros"]);
        assert!(stored.transform(&rows(words("20,7"))).is_ok());
        assert!(stored.transform(&rows(floats([NAN, NAN]))).is_ok());
    }
    assert!(fit(&spec, &parts[0]).plan().transform(&numbers).is_ok());
}

#[test]
fn only_a_share_of_unseen_rows_far_over_trainings_is_unexpected() {
    let mut rng = fastrand::Rng::with_seed(3);
    // Few categories, a long tail, and ids of which most are seen once.
    for size in [5.0, 3e3, 1e9_f64] {
        let mut sample =
            |rows, shift| integers((0..rows).map(|_| size.powf(rng.f64()) as i64 + shift).collect::<Vec<_>>());
        let trained = trained_on(sample(2000, 0));
        let mut is_unexpected = |rows, shift| {
            let served = trained.plan().transform(&table([("k", sample(rows, shift))])).unwrap();
            served.misses.unseen.iter().any(|count| count.is_unexpected)
        };
        let alarms = (0..1000).filter(|round| is_unexpected([1, 5, 50, 500][round % 4], 0)).count();
        assert!(alarms <= 2, "{alarms} false alarms among {size} categories");
        assert!(is_unexpected(100, 1 << 40));
        assert!(!is_unexpected(1, 1 << 40));
    }
}
