//! Which changes between two fits give a feature another meaning.

use arrow_array::RecordBatch;
use fitstore_core::monitor::Redefinition;
use serde_json::{Value, json};

use crate::support::*;

fn rows(first: i64) -> RecordBatch {
    let rows = || first..first + 60;
    table([
        ("x", integers(rows().map(|row| row % 2 * 50 + row))),
        ("z", integers(rows().map(|row| row % 7))),
        ("c", integers(rows().map(|row| row % 4))),
        ("when", texts(rows().map(|row| format!("2026-03-{:02}T10:00Z", row % 28 + 1)))),
        ("y", integers(rows().map(|row| row % 2))),
        ("other", integers(rows().map(|row| row % 3 % 2))),
    ])
}

fn change(before: &Value, before_rows: &RecordBatch, after: &Value, after_rows: &RecordBatch) -> Option<String> {
    let before = fit(before, before_rows);
    let after = fit(after, after_rows);
    let stored = fitstore_core::transform::Fit::from_bytes(&before.plan().fit().to_bytes()).unwrap();
    Redefinition::between(&stored, after.plan().fit()).map(|redefinition| redefinition.to_string())
}

fn between_steps(before: Value, after: Value) -> Option<String> {
    change(&supervised("binary", before), &rows(0), &supervised("binary", after), &rows(100))
}

fn on(column: &str, kind: &str, options: Value) -> Value {
    with(json!({"kind": kind, "columns": [column]}), options)
}

fn plain(column: &str, kind: &str) -> Value {
    on(column, kind, json!({}))
}

fn expr(name: &str, sql: &str) -> Value {
    json!({"kind": "expr", "name": name, "sql": sql})
}

#[test]
fn an_ordinal_code_must_stand_for_the_same_category() {
    let spec = step(plain("c", "ordinal"));
    let refit = |before, after| change(&spec, &table([("c", words(before))]), &spec, &table([("c", words(after))]));
    assert_eq!(
        refit("b,c", "a,b,c").unwrap(),
        "\"c\" means something else: in `ordinal`, the code 0 was \"b\" and is now \"a\""
    );
    assert_mentions(&refit("b,c", "b,d").unwrap(), &["code 1"]);
    assert_mentions(&refit("b,c", "c").unwrap(), &["code 0"]);
    assert_mentions(&refit("b,c,", "b,c,d,").unwrap(), &["code 2 was missing"]);
    for same in ["c,c,b", "b,c,d", "b,c,", "b"] {
        assert_eq!(refit("b,c", same), None);
    }
    let listed = step(on("c", "ordinal", json!({"categories": ["b", "c", "a"]})));
    assert_eq!(change(&spec, &table([("c", words("b,c"))]), &listed, &table([("c", words("a,b,c"))])), None);
}

#[test]
fn another_step_option_or_column_behind_a_name_is_another_meaning() {
    let mean_of_v = on("c", "aggregate", json!({"of": "v"}));
    let drop_v = plain("v", "drop");
    let cross = |parts: [&str; 2]| json!({"kind": "cross", "columns": parts, "name": "k"});
    let parts = |parts: Value| json!([on("when", "date", json!({"parts": parts})), {"kind": "drop", "columns": [format!("when_{}", parts[0].as_str().unwrap())]}]);
    let by_part = |part: &str| {
        let mut steps = parts(json!([part]));
        steps.as_array_mut().unwrap().extend([cross(["c", &format!("when_{part}")]), plain("k", "frequency")]);
        steps
    };
    let cases = [
        (json!([plain("c", "target")]), json!([plain("c", "frequency")]), "`target` is now the output of `frequency`"),
        (
            json!([plain("x", "standard")]),
            json!([plain("x", "log1p"), plain("x", "standard")]),
            "the column \"x\" is now",
        ),
        (json!([plain("x", "minmax")]), json!([on("x", "minmax", json!({"range": [-1, 1]}))]), "`range` was [0.0,1.0]"),
        (json!([plain("x", "bins")]), json!([on("x", "bins", json!({"count": 3}))]), "`count` was 10 and is now 3"),
        (
            json!([plain("x", "impute")]),
            json!([on("x", "impute", json!({"strategy": "constant", "value": -9}))]),
            "`value`",
        ),
        (json!([expr("v", "x / z"), plain("v", "clip")]), json!([expr("v", "z / x"), plain("v", "clip")]), "`sql`"),
        (
            json!([expr("v", "x + 1"), mean_of_v, drop_v]),
            json!([expr("v", "x + 2"), mean_of_v, drop_v]),
            "\"c_v_mean\"",
        ),
        (json!([plain("when", "date")]), json!([on("when", "date", json!({"zone": "Asia/Seoul"}))]), "`zone`"),
        (
            json!([on("c", "lookup", json!({"table": {"1": 1}}))]),
            json!([on("c", "lookup", json!({"table": {"1": 2}}))]),
            "`table`",
        ),
        (
            json!([cross(["c", "z"]), plain("k", "target")]),
            json!([cross(["c", "x"]), plain("k", "target")]),
            "the columns",
        ),
        (by_part("day"), by_part("weekday"), "when_weekday"),
    ];
    for (before, after, change) in cases {
        assert_mentions(&between_steps(before, after).expect(change), &[change]);
    }
}

#[test]
fn another_target_changes_only_the_features_that_predict_it() {
    for (option, value) in [("positive", "0"), ("column", "other"), ("type", "continuous"), ("weight", "z")] {
        for kind in ["target", "text", "frequency"] {
            let before = supervised("binary", json!([plain("c", kind)]));
            let mut after = before.clone();
            after["target"][option] = json!(value);
            let named = change(&before, &rows(0), &after, &rows(0))
                .map(|change| change.contains(&format!("target's `{option}`")));
            assert_eq!(named, (kind != "frequency").then_some(true), "{option} {kind}");
        }
    }
    let before = supervised("binary", json!([plain("c", "target")]));
    let mut after = with(before.clone(), json!({"folds": {"seed": 4}, "missing": ["?"]}));
    after["target"]["positive"] = json!(1);
    assert_eq!(change(&before, &rows(0), &after, &rows(0)), None);
}

#[test]
fn a_refit_or_a_tuning_keeps_the_meaning() {
    let every_kind = json!([
        plain("x", "impute"),
        plain("x", "clip"),
        plain("x", "robust"),
        on("x", "bins", json!({"suffix": "_bin"})),
        plain("z", "ordinal"),
        plain("when", "date"),
        on("c", "aggregate", json!({"of": "x"})),
        on("c", "text", json!({"suffix": "_text"})),
        on("c", "onehot", json!({"suffix": "_is"})),
        plain("c", "target"),
        expr("v", "x * c"),
        plain("x", "lasso"),
    ]);
    let cases = [
        (every_kind.clone(), every_kind),
        (
            json!([plain("c", "target")]),
            json!([on("c", "target", json!({"smoothing": 3, "scheme": "expanding", "unseen": "error"}))]),
        ),
        (json!([plain("c", "onehot")]), json!([on("c", "onehot", json!({"min_count": 2}))])),
        (json!([plain("x", "impute")]), json!([on("x", "impute", json!({"strategy": "median"}))])),
        (json!([plain("x", "standard")]), json!([plain("x", "standard"), {"kind": "lasso"}])),
        (json!([plain("x", "standard"), plain("z", "minmax")]), json!([plain("z", "minmax"), plain("x", "standard")])),
    ];
    for (before, after) in cases {
        assert_eq!(between_steps(before, after), None);
    }
}
