//! `impute` by the most frequent value, and of categories.

use arrow_array::RecordBatch;
use serde_json::{Value, json};

use crate::support::*;

fn most_frequent(columns: &[&str]) -> Value {
    json!({"kind": "impute", "columns": columns, "strategy": "most_frequent"})
}

fn constant(value: Value) -> Value {
    json!({"kind": "impute", "columns": ["c"], "strategy": "constant", "value": value})
}

fn then(first: Value, kind: &str, options: Value) -> Value {
    json!({"steps": [first, with(json!({"kind": kind, "columns": ["c"]}), options)]})
}

fn column(cells: &str) -> RecordBatch {
    table([("c", words(cells))])
}

#[test]
fn the_most_frequent_value_fills_and_the_least_wins_a_tie() {
    let numbers = step(most_frequent(&["c"]));
    for (cells, fill) in
        [("1.5,7,1.50,NA,,,", 1.5), ("10,9,10,9,-3,", 9.0), ("0,-0.0,-1,", 0.0), ("1e300,1e300,1,", 1e300)]
    {
        assert_eq!(serve(fit(&numbers, &column(cells)).plan(), &column(",4")), [[fill], [4.0]]);
    }
    let categories = then(most_frequent(&["c"]), "frequency", json!({}));
    for (cells, fill) in [("b,a,b,,,", "b"), ("z,y,,", "y"), ("10,9,", "9"), ("NA,NA,x", "NA")] {
        assert_eq!(learned(fit(&categories, &column(cells)).plan(), 0), json!({"fill": fill}));
    }
    for spec in [numbers, categories] {
        assert_mentions(&fit_error(&spec, &column(",,")), &["every training value is missing"]);
    }
}

#[test]
fn a_frequent_number_is_found_among_more_than_can_be_counted() {
    let cells = floats((0..1_200_000).map(|row| if row % 100_000 == 7 { 0.5 } else { f64::from(row) }));
    assert_eq!(learned(fit(&step(most_frequent(&["c"])), &table([("c", cells)])).plan(), 0)["fill"], 0.5);
}

#[test]
fn the_steps_that_follow_say_which_columns_are_categories() {
    let rows =
        table([("n", words("2,2,,5")), ("c", words("2,2,,5")), ("both", words("2,2,,5")), ("alone", words("2,2,,5"))]);
    let steps = json!([
        most_frequent(&["n", "c", "both", "alone"]),
        {"kind": "minmax", "columns": ["n"]},
        {"kind": "frequency", "columns": ["c", "both"], "suffix": "_share"},
        {"kind": "minmax", "columns": ["both"]},
    ]);
    let trained = fit(&json!({"steps": steps}), &rows);
    assert_eq!(names(trained.plan()), ["n", "both", "alone", "c_share", "both_share"]);
    assert_eq!(training(&trained)[2], [0.0, 0.0, 2.0, 0.75, 0.75]);
    assert_mentions(&fit_error(&step(most_frequent(&["c"])), &column("a,b")), &["is not a number", "encoder"]);
}

#[test]
fn a_constant_that_is_text_fills_categories() {
    let trained = fit(&then(constant(json!("unknown")), "onehot", json!({})), &column("a,,b"));
    assert_eq!(names(trained.plan()), ["c=a", "c=b", "c=unknown"]);
    assert_eq!(serve(trained.plan(), &column(",b,new")), [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0; 3]]);
    assert_mentions(
        &fit_error(&then(constant(json!("0")), "standard", json!({})), &column("1")),
        &["holds categories"],
    );
    assert_mentions(&fit_error(&then(constant(json!(" ")), "onehot", json!({})), &column("a")), &["blank"]);
    assert_mentions(&fit_error(&then(constant(json!([1])), "onehot", json!({})), &column("a")), &["a number, or text"]);
}

#[test]
fn a_filled_column_is_served_as_any_other_category_is() {
    let filled = |kind, options| fit(&then(most_frequent(&["c"]), kind, options), &column("020,020,007"));
    let frequency = filled("frequency", json!({}));
    assert_eq!(serve(frequency.plan(), &table([("c", floats([7.0, NAN]))])), [[1.0 / 3.0], [2.0 / 3.0]]);
    let unseen = frequency.plan().transform(&column("new,,")).unwrap().misses.unseen;
    assert_eq!(unseen.iter().map(|one| (one.column.as_str(), one.rows)).collect::<Vec<_>>(), [("c", 1)]);

    let strict = filled("frequency", json!({"unseen": "error"}));
    assert_mentions(&strict.plan().transform(&column(",new")).unwrap_err().to_string(), &["row 2", "\"new\""]);
    let listed = filled("ordinal", json!({"categories": ["later", "007", "020"]}));
    assert_eq!(serve(listed.plan(), &column("later,,new")).concat(), [0.0, 2.0, -1.0]);
    let table = filled("lookup", json!({"table": {"later": 5, "020": 6}, "default": 0}));
    assert_eq!(serve(table.plan(), &column("later,,new")).concat(), [5.0, 6.0, 0.0]);
}

#[test]
fn text_that_training_lacked_reaches_the_steps_that_read_text() {
    let length = json!({"kind": "expr", "name": "n", "sql": "length(C)"});
    for (impute, fill) in [(most_frequent(&["c"]), 2.0), (constant(json!("none")), 4.0)] {
        let trained = fit(&json!({"steps": [impute, length]}), &column("ab,ab,,c"));
        assert_eq!(serve(trained.plan(), &column(",unheard of")).concat(), [fill, 10.0]);
    }
    let first = json!({"kind": "expr", "name": "k", "sql": "nullif(left(c, 1), 'x')"});
    let steps = json!([first, most_frequent(&["k"]), {"kind": "frequency", "columns": ["k"]}]);
    assert_eq!(training(&fit(&json!({"steps": steps}), &column("ab,ac,xy,b"))).concat(), [0.75, 0.75, 0.75, 0.25]);
}
