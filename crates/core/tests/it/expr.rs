//! `expr`: types, errors and limits. `python/tests/test_expressions.py` compares its values with DuckDB's.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Date32Array, RecordBatch};
use fastrand::Rng;
use fitstore_core::frame::ValueType::{self, Number, Text, Time};
use fitstore_core::limits;
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::transform::{Fit, Plan};
use serde_json::{Value, json};

use crate::support::*;

fn expr(name: &str, sql: &str) -> Value {
    json!({"kind": "expr", "name": name, "sql": sql})
}

/// How each column of the batch is read, or the error.
fn check(sql: &str) -> Result<Vec<ValueType>, String> {
    let spec = supervised("continuous", json!([expr("e", sql), {"kind": "passthrough", "columns": ["other"]}]));
    let blueprint = Spec::from_value(spec).and_then(Blueprint::new).map_err(|error| error.to_string())?;
    let columns = blueprint.columns().into_iter().filter(|(name, _)| !["other", "y"].contains(&name.as_str()));
    Ok(columns.map(|(_, kind)| kind).collect())
}

#[track_caller]
fn values(sql: &str, x: ArrayRef) -> Vec<f64> {
    let rows = table([("x", x)]);
    let trained = fit(&step(expr("e", sql)), &rows);
    assert_eq!(bits(&serve(trained.plan(), &rows)), bits(&training(&trained)));
    training(&trained).concat()
}

#[test]
fn a_column_s_type_follows_from_its_use() {
    for (sql, types) in [
        ("a > b AND b + 1 > 0", &[Number, Number][..]),
        ("a = 7", &[Number]),
        ("a IN ('x', 'y')", &[Text]),
        ("coalesce(a, b, 0)", &[Number, Number]),
        ("a || b = c", &[Text, Text, Text]),
        ("CAST(a AS DOUBLE) > b", &[Number, Number]),
        ("TRY_CAST(a AS DOUBLE)", &[Text]),
        ("date_diff('day', a, coalesce(b, c))", &[Time, Time, Time]),
        ("signed >= '2026-01-01'", &[Time]),
        ("year + position + date + interval + user", &[Number; 5]),
        ("Spend - SPEND + \"spend\"", &[Number, Number]),
        ("other IS NULL OR a IS NULL", &[Text]),
    ] {
        assert_eq!(check(sql).as_deref(), Ok(types), "{sql}");
    }
}

#[test]
fn an_error_points_at_its_place() {
    for (sql, place, problem) in [
        ("1 + CASE WHEN a > b THEN 1 END", "line 1, column 15, at `a > b THEN 1 END`", "CAST(\"a\" AS DOUBLE)"),
        ("a + length(a)", "column 12", "\"a\" is read as a number, where text is needed. Put it in CAST(… AS VARCHAR)"),
        ("1 +\n  lower(é)", "line 2, column 3, at `lower(é)`", "this is text, where a number is needed"),
        ("a + 1 = 'one'", "column 9", "does not spell one"),
        ("a * (Y + 1)", "column 6", "cannot read the target"),
        ("a + random()", "column 5", "no such function. Use one of abs, atan2"),
        ("a + current_date", "column 5", "no clock"),
        ("a + (SELECT 1)", "column 6", "cannot hold a query"),
        ("a +", "column 4, at its end", "expected an expression"),
        ("a b", "column 3", "expected an operator"),
        ("end - 1", "column 1", "double quotes"),
        ("CASE WHEN a > 1 THEN 2", "its end", "expected END"),
        ("a + 1; 2", "column 6", "no such symbol"),
        ("a || 'open", "column 6", "Unterminated"),
        ("1 < a < 3", "column 9", "cannot be chained"),
        ("round(a, 1, 2)", "column 1", "round takes 1 or 2 arguments, not 3"),
        ("CAST(a AS BLOB)", "column 11", "no such type"),
        ("date_diff('fortnight', a, b)", "column 11", "no such unit"),
        ("regexp_extract(a, '(')", "column 19", "unclosed group"),
        ("regexp_extract(a, b)", "column 19", "must be written out"),
        ("a LIKE 'x!' ESCAPE '!'", "column 8", "ends with its escape"),
        ("a + 1e999", "column 5", "not a finite number"),
        ("1 + 1", "step 1", "reads no column"),
    ] {
        assert_mentions(&check(sql).unwrap_err(), &["step 1 (expr)", place, problem]);
    }
}

#[test]
fn a_cell_gives_the_same_answer_typed_or_as_text() {
    let truths = || -> ArrayRef { Arc::new(BooleanArray::from(vec![Some(true), Some(false), None])) };
    let dates = Arc::new(Date32Array::from(vec![Some(20516), Some(0), None]));
    let cases: [(&[&str], Vec<ArrayRef>); 3] = [
        (
            &["x AND true", "x = true", "NOT NOT x", "CASE WHEN x THEN 1 WHEN NOT x THEN 0 END"],
            vec![truths(), words("True,FALSE,"), words("Y,no,NA"), words("1.0,0.0,"), floats([1.0, 0.0, NAN])],
        ),
        (
            &["x = 7", "x IN (7, 9)", "x = '7'", "x IN ('7.0', 'a')"],
            vec![floats([7.0, 8.0, NAN]), words("7.0,8.0,"), words("7,8,")],
        ),
        (&["x > '2026-03-03'", "x = '2026-03-04'"], vec![dates, words("2026-03-04 00:00:00,1970-01-01T00:00Z,")]),
    ];
    for (expressions, forms) in cases {
        for (sql, cells) in expressions.iter().flat_map(|sql| forms.iter().map(move |cells| (sql, cells))) {
            assert_close(&values(sql, cells.clone()), &[1.0, 0.0, NAN], 0.0);
        }
    }
    assert_close(&values("x = 'True'", truths()), &[1.0, 0.0, NAN], 0.0);
    assert_eq!(values("x IS NULL", words("1.5,NA,,abc")), [0.0, 1.0, 1.0, 0.0]);
    assert_eq!(values("x IS NULL", floats([1e300, NAN])), [0.0, 1.0]);
    assert_eq!(values("CAST(x AS VARCHAR) IS NULL", words("NA,")), [0.0, 1.0]);
}

#[test]
fn what_is_undefined_or_infinite_is_missing_at_once() {
    for sql in ["1 / x", "x / x", "1 % x", "ln(x)", "sqrt(x - 1)", "pow(x, -1)", "exp(1000 + x)", "1 / (1 / x)"] {
        assert_eq!(values(&format!("coalesce({sql}, -1)"), floats([0.0])), [-1.0], "{sql}");
    }
}

#[test]
fn a_cast_refuses_only_the_rows_that_reach_it() {
    let cells = || words("12,5kg,NA");
    let error = fit_error(&step(expr("e", "CAST(lower(x) AS DOUBLE)")), &table([("x", cells())]));
    assert_mentions(&error, &["step 1 (expr)", "row 2", "\"5kg\" is not a number", "TRY_CAST"]);
    for (sql, second) in [
        ("TRY_CAST(x AS DOUBLE)", NAN),
        ("CASE WHEN x LIKE '%kg' THEN -1 ELSE CAST(x AS DOUBLE) END", -1.0),
        ("coalesce(CAST(regexp_extract(x, '(\\d+)kg', 1) AS INTEGER), CAST(x AS INTEGER))", 5.0),
        ("12 * (x NOT LIKE '%kg' AND CAST(x AS DOUBLE) > 0)", 0.0),
    ] {
        assert_close(&values(sql, cells()), &[12.0, second, NAN], 0.0);
    }
    let late = floats((0..3000).map(|row| if row == 2500 { 1e10 } else { 1.0 }));
    assert_mentions(&fit_error(&step(expr("e", "x::INT")), &table([("x", late)])), &["row 2501", "32 bits"]);
}

#[test]
fn an_expression_reads_what_earlier_steps_wrote_and_feeds_later_ones() {
    let rows =
        table([("Age", floats([NAN, 30.0])), ("a", words(",2026-03-02")), ("b", words("2026-05-01,2026-06-01"))]);
    let steps = json!([
        expr("lacks", "\"Age\" IS NULL"),
        {"kind": "impute", "columns": ["Age"], "strategy": "constant", "value": 5},
        expr("Age", "age * 2"),
        expr("band", "CASE WHEN lacks THEN 'unknown' ELSE 'age ' || age END"),
        {"kind": "onehot", "columns": ["band"]},
        expr("first", "coalesce(CAST(a AS TIMESTAMP), b)"),
        {"kind": "date", "columns": ["first"], "parts": ["month"]},
    ]);
    let trained = fit(&json!({"steps": steps}), &rows);
    assert_eq!(names(trained.plan()), ["lacks", "Age", "band=age 60", "band=unknown", "first_month"]);
    assert_eq!(training(&trained), [[1.0, 10.0, 0.0, 1.0, 5.0], [0.0, 60.0, 1.0, 0.0, 3.0]]);
    assert_eq!(trained.plan().columns().iter().map(|column| column.1).collect::<Vec<_>>(), [Number, Time, Time]);
}

#[test]
fn a_long_batch_is_served_as_it_was_trained() {
    let rows = table([("x", floats((0..70_000).map(|row| f64::from(row % 997))))]);
    let steps = json!([
        expr("half", "floor(x / 2)"),
        expr("key", "half || 'é'"),
        {"kind": "frequency", "columns": ["key", "half"], "suffix": "_share"},
        expr("size", "length(key) + half"),
    ]);
    let trained = fit(&json!({"steps": steps}), &rows);
    let served = serve(trained.plan(), &rows);
    assert_eq!([served[69_999][0], served[69_999][3]], [104.0, 108.0]);
    assert!(bits(&served) == bits(&training(&trained)));
}

/// Runs `work` with the stack that a server's threads have.
fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn the_longest_chains_and_deepest_nests_work_and_longer_ones_are_refused() {
    on_a_small_stack(|| {
        let operators = limits::EXPRESSION_OPERATORS.most;
        assert_eq!(values(&format!("x{}", " + x".repeat(operators)), floats([1.0])), [operators as f64 + 1.0]);
        let branches: String = (0..2500).map(|key| format!(" WHEN {key} THEN {}", 2 * key)).collect();
        assert_eq!(values(&format!("CASE x{branches} END"), floats([2400.0])), [4800.0]);
        for link in [" + x", " OR x", " || x", " IS NULL", "::INT", " IN (1)", " LIKE x", " BETWEEN 1 AND 2"] {
            assert_mentions(&check(&format!("x{}", link.repeat(operators + 1))).unwrap_err(), &["2000 operators"]);
            drop(check(&format!("x{}", link.repeat(operators))));
        }
        let depth = limits::EXPRESSION_DEPTH.most;
        for (open, close) in
            [("abs(", ")"), ("- ", ""), ("CASE WHEN x THEN ", " END"), ("CAST(", " AS INT)"), ("", "::INT")]
        {
            let nest = |levels| format!("{}x{}", open.repeat(levels), close.repeat(levels));
            assert!(check(&nest(depth - 1)).is_ok(), "{open}{close}");
            assert_mentions(&check(&nest(depth)).unwrap_err(), &["64 levels"]);
            assert_mentions(&check(&nest(1900)).unwrap_err(), &["64 levels"]);
        }
        assert_mentions(&check(&"(".repeat(60_000)).unwrap_err(), &["64 levels"]);
        assert_mentions(&check(&" ".repeat(70_000)).unwrap_err(), &["64 KiB"]);
    });
}

#[test]
fn patterns_and_built_text_have_limits() {
    let long = "a".repeat(1025);
    assert_mentions(&check(&format!("x LIKE '{long}'")).unwrap_err(), &["1 KiB"]);
    assert_mentions(&check(&format!("regexp_extract(x, '{long}')")).unwrap_err(), &["1 KiB"]);
    assert_mentions(&check("regexp_extract(x, '(\\pL{100}){100}')").unwrap_err(), &["1 MiB"]);
    assert_mentions(&check(&["regexp_extract(x, 'a')"; 51].join("||")).unwrap_err(), &["50 regular expressions"]);
    let trained = fit(&step(expr("e", "length(x || x)")), &table([("x", words("a"))]));
    let error = trained.plan().transform(&table([("x", texts(["a".to_owned(), "a".repeat(40_000)]))])).unwrap_err();
    assert_mentions(&error.to_string(), &["row 2", "64 KiB"]);
}

const SEEDS: [&str; 6] = [
    "CASE WHEN x BETWEEN -1 AND 2.5 OR NOT b THEN round ( x / 3 , 1 ) ELSE - x ** 2 % 7 END",
    "upper ( substr ( s , x , -2 ) ) || split_part ( s , '' , -1 ) NOT LIKE '%é_!%' ESCAPE '!'",
    "date_diff ( 'month' , t , DATE '2026-01-31' ) IN ( 1 , NULL , CAST ( s AS BIGINT ) )",
    "coalesce ( nullif ( left ( s , 9e18 ) , 'a' ) , regexp_extract ( s , '[^]\\d&&[:alpha:]]+(\\Qb.\\E)?' , 1 ) , t :: DATE :: TEXT )",
    "CASE least ( x , 1 ) WHEN '1' THEN b IS NOT TRUE WHEN 2 THEN TRY_CAST ( s AS BOOLEAN ) END IS DISTINCT FROM \"x\"",
    "greatest ( t , TIMESTAMP '9999-12-31 23:59:59' ) > '2026-01-01' AND substring ( s FROM 2 FOR x ) ILIKE s /* why */",
];

/// One of the seeds, with some words or characters taken out, repeated, or brought from another.
fn mutant(rng: &mut Rng) -> String {
    let others: Vec<&str> =
        SEEDS.iter().flat_map(|seed| seed.split(' ')).chain(["ALL", "ANY", "NULL", "*", "\0"]).collect();
    let mut words: Vec<String> = rng.choice(SEEDS).unwrap().split(' ').map(str::to_owned).collect();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..words.len());
        let other = rng.choice(&others).unwrap().to_string();
        match rng.u8(..8) {
            0 => words[at].clear(),
            1 => words.insert(at, other),
            2 => words[at] = words[at..words.len().min(at + 3)].join(" ").repeat(1 << rng.u8(..12)),
            3 => words[at] = words[at].chars().flat_map(|char| vec![char; rng.usize(..3)]).collect(),
            _ => words[at] = other,
        }
    }
    words.join(" ")
}

/// Whatever passes the check must also fit, reload and serve.
fn fuzz(rounds: u64) {
    let rows: RecordBatch = table([
        ("x", floats([-0.0, 2.5, NAN, 1e15])),
        ("b", words("yes,0,,true")),
        ("s", words("é😀ß,12,,ab.")),
        ("t", words("9999-12-31T23:59:59.9-23:00,0000-01-01,,1969-12-31T23:59:59.5")),
    ]);
    on_a_small_stack(move || {
        let mut served = 0;
        for round in 0..rounds {
            let sql = mutant(&mut Rng::with_seed(round));
            let spec = json!({"steps": [expr("e", &sql), expr("f", "e IS NULL")]});
            let run = || {
                let plan = Fit::from_bytes(&try_fit(&spec, &rows).ok()?.plan().fit().to_bytes()).and_then(Plan::new);
                plan.unwrap().transform(&rows).ok()
            };
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
            served += u64::from(outcome.unwrap_or_else(|_| panic!("round {round}: {sql}")).is_some());
        }
        assert!(served > rounds / 50, "only {served} of the mutants ran");
    });
}

#[test]
fn no_mutated_expression_causes_a_panic() {
    fuzz(10_000);
}

#[test]
#[ignore = "takes minutes"]
fn long_fuzz() {
    fuzz(500_000);
}
