//! `date`, its `format`, and `drop`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, TimestampSecondArray};
use fitstore_core::transform::{Fit, Plan};
use serde_json::{Value, json};

use crate::support::*;

const EVERY_PART: [&str; 8] = ["year", "month", "day", "weekday", "yearday", "hour", "minute", "epoch"];

fn date(options: Value) -> Value {
    step(with(json!({"kind": "date", "columns": ["t"]}), options))
}

/// The features of `cells`, which training and a reloaded fit agree on.
#[track_caller]
fn parts(options: Value, cells: ArrayRef) -> Vec<Vec<f64>> {
    let rows = table([("t", cells)]);
    let trained = fit(&date(options), &rows);
    let reloaded = Plan::new(Fit::from_bytes(&trained.plan().fit().to_bytes()).unwrap()).unwrap();
    assert_eq!(bits(&serve(&reloaded, &rows)), bits(&training(&trained)));
    training(&trained)
}

#[test]
fn a_time_is_split_into_its_parts() {
    let found = parts(json!({"parts": EVERY_PART}), words("2024-12-31T18:00,1969-12-28,9999-12-31 23:59:59,NA"));
    assert_eq!(found[0], [2024.0, 12.0, 31.0, 2.0, 366.0, 18.0, 0.0, 20088.75]);
    assert_eq!(found[1], [1969.0, 12.0, 28.0, 7.0, 362.0, 0.0, 0.0, -4.0]);
    assert_eq!(found[2][..7], [9999.0, 12.0, 31.0, 5.0, 365.0, 23.0, 59.0]);
    assert_close(&found[3], &[NAN; 8], 0.0);
}

#[test]
fn features_are_named_by_column_suffix_and_part() {
    let rows = table([("t", words("2026-03-31"))]);
    assert_eq!(names(fit(&date(json!({})), &rows).plan()), ["t_month", "t_weekday", "t_hour"]);
    let trained = fit(&date(json!({"parts": ["year", "hour"], "cyclic": true, "suffix": "_local"})), &rows);
    assert_eq!(names(trained.plan()), ["t_local_year", "t_local_hour", "t_local_hour_sin", "t_local_hour_cos"]);
}

#[test]
fn a_cycle_is_as_long_as_its_month_or_year() {
    let options = json!({"parts": ["month", "day", "yearday", "hour"], "cyclic": true});
    let found = parts(options, words("2023-02-07T06:00,2024-12-31T12:00"));
    assert_close(&found[0][..6], &[2.0, 0.75f64.sqrt(), 0.5, 7.0, 1.0, 0.0], 1e-15);
    assert_close(&found[0][9..], &[6.0, 1.0, 0.0], 1e-15);
    assert_eq!(found[1][..9], [12.0, 0.0, 1.0, 31.0, 0.0, 1.0, 366.0, 0.0, 1.0]);
}

#[test]
fn a_time_in_a_gap_or_a_fold_keeps_its_clock_and_takes_the_earlier_offset() {
    let options = json!({"parts": ["hour", "epoch"], "zone": "America/New_York"});
    let gap = parts(options.clone(), words("2026-03-08T02:30,2026-03-08T07:30Z"));
    assert_eq!([gap[0][0], gap[1][0], gap[0][1]], [2.0, 3.0, gap[1][1]]);
    let fold = parts(options, words("2026-11-01T01:30,2026-11-01T05:30Z,2026-11-01T01:30-05:00"));
    assert_eq!(fold[0], fold[1]);
    assert_close(&fold[2], &[1.0, fold[0][1] + 1.0 / 24.0], 1e-15);
}

#[test]
fn a_format_is_read_beside_iso_8601_and_typed_cells() {
    let options = json!({"parts": ["year", "month", "day"], "format": "%m/%d/%Y"});
    let days = |cells| parts(options.clone(), cells);
    assert_eq!(days(words("03/04/2026, 3/4/2026 ,2026-03-04")), [[2026.0, 3.0, 4.0]; 3]);
    assert_eq!(days(Arc::new(Date32Array::from(vec![20516]))), [[2026.0, 3.0, 4.0]]);
    assert_eq!(days(Arc::new(TimestampSecondArray::from(vec![20516 * 86_400]).with_timezone("-05:00")))[0][2], 4.0);
    for cell in ["13/04/2026", "3/4/26", "03/04/2026 10:00"] {
        let error = fit_error(&date(options.clone()), &table([("t", words(cell))]));
        assert_mentions(&error, &["step 1 (date)", "row 1", cell, "%m/%d/%Y"]);
    }
}

#[test]
fn a_format_may_have_an_offset_no_day_or_only_digits() {
    let read = |format, cells| {
        parts(json!({"parts": ["month", "day", "hour"], "zone": "Asia/Tokyo", "format": format}), cells)
    };
    assert_eq!(read("%d %b %Y %I:%M %p %z", words("31 mar 2026 11:00 PM +0100")), [[4.0, 1.0, 7.0]]);
    assert_eq!(read("%B %Y", words("June 2026")), [[6.0, 1.0, 0.0]]);
    assert_eq!(read("%Y%d%m", floats([20260403.0])), [[3.0, 4.0, 0.0]]);
    assert_eq!(read("%s", integers([86_400])), [[1.0, 2.0, 9.0]]);
}

#[test]
fn a_format_holds_for_every_step_that_reads_the_column() {
    let rows = table([
        ("t", words("02.01.2026,01.02.2026,01.01.2026")),
        ("c", words("a,a,a")),
        ("y", floats([2.0, 4.0, 1.0])),
    ]);
    let steps = json!([
        {"kind": "expr", "name": "age", "sql": "date_diff('day', '2026-01-01', t)"},
        {"kind": "target", "columns": ["c"], "scheme": "expanding", "order": {"column": "t"}, "smoothing": 0},
        {"kind": "date", "columns": ["t"], "parts": ["month"], "format": "%d.%m.%Y"},
    ]);
    let found = training(&fit(&supervised("continuous", steps), &rows)).concat();
    assert_close(&found, &[1.0, 1.0, 1.0, 31.0, 1.5, 2.0, 0.0, NAN, 1.0], 0.0);
}

#[test]
fn mistaken_options_are_refused() {
    let rows = table([("t", words("2026-03-31"))]);
    for (options, problem) in [
        (json!({"zone": "Mars/Olympus"}), "\"Mars/Olympus\" is not a time zone"),
        (json!({"parts": []}), "`parts` is empty"),
        (json!({"parts": ["day", "day"]}), "each part once"),
        (json!({"parts": ["week"]}), "`yearday`"),
        (json!({"format": "MM/dd/yyyy"}), "does not tell a date"),
        (json!({"format": "%H:%M"}), "does not tell a date"),
        (json!({"format": "%F %Q"}), "zone's name"),
        (json!({"format": "%F %Z"}), "`format`"),
        (json!({"format": "%Y%"}), "`format`"),
    ] {
        assert_mentions(&fit_error(&date(options), &rows), &["step 1 (date)", problem]);
    }
    let read_as = |format, suffix| json!({"kind": "date", "columns": ["t"], "format": format, "suffix": suffix});
    let spec = json!({"steps": [read_as("%d/%m/%Y", "_a"), read_as("%m/%d/%Y", "_b")]});
    assert_mentions(&fit_error(&spec, &rows), &["step 2", "another `format`"]);
}

#[test]
fn a_dropped_feature_can_still_be_read_and_is_otherwise_not_needed() {
    let rows = table([("t", words("2026-03-31T09:00")), ("c", words("a")), ("x", floats([4.0]))]);
    let steps = json!([
        {"kind": "date", "columns": ["t"], "parts": ["hour", "day"]},
        {"kind": "onehot", "columns": ["c"]},
        {"kind": "passthrough", "columns": ["x"]},
        {"kind": "drop", "columns": ["t_hour", "c", "t"]},
        {"kind": "expr", "name": "product", "sql": "t_hour * x"},
    ]);
    let trained = fit(&json!({"steps": steps}), &rows);
    assert_eq!(names(trained.plan()), ["t_day", "x", "product"]);
    assert_eq!(serve(trained.plan(), &rows.project(&[0, 2]).unwrap()), [[31.0, 4.0, 36.0]]);
    assert_eq!(trained.plan().fit().learned()[3].columns, ["t_hour", "c=a"]);
}

#[test]
fn dropping_an_unknown_name_or_every_feature_is_refused() {
    let rows = table([("c", words("a"))]);
    let dropping = |name| json!({"steps": [{"kind": "onehot", "columns": ["c"]}, {"kind": "drop", "columns": [name]}]});
    assert_mentions(&fit_error(&dropping("d"), &rows), &["step 2 (drop)", "\"d\"", "no earlier step"]);
    assert_mentions(&fit_error(&dropping("c=a"), &rows), &["one of several features"]);
    assert_mentions(&fit_error(&dropping("c"), &rows), &["every feature is dropped"]);

    let rows = table([("a", floats([1.0, 2.0, 3.0])), ("b", floats([1.0; 3])), ("y", floats([1.0, 2.0, 3.0]))]);
    let steps = json!([{"kind": "lasso", "columns": ["a", "b"], "alpha": 0.1}, {"kind": "drop", "columns": ["a"]}]);
    assert_mentions(&fit_error(&supervised("continuous", steps), &rows), &["no feature is left"]);
}
