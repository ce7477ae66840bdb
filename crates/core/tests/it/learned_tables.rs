//! What a step learned for each category.

use arrow_array::RecordBatch;
use fitstore_core::error::Result;
use fitstore_core::fit::Settings;
use fitstore_core::frame::cell_text;
use fitstore_core::transform::Plan;
use serde_json::json;

use crate::support::*;

fn rows() -> RecordBatch {
    table([("k", texts(["b", "a", "b", "", "c", "b", "c"])), ("y", floats([1.0, 2.0, 1.0, 0.0, 0.0, 2.5, 1.0]))])
}

fn listed(plan: &Plan, column: &str, step: Option<usize>) -> Result<RecordBatch> {
    let table = plan.fit().table(column, step, &Settings::default().job)?;
    Ok(concat(&table.batches(40).collect::<Vec<_>>()))
}

/// The header and each row, between bars.
fn lines(table: &RecordBatch) -> String {
    let header = table.schema_ref().fields().iter().map(|field| field.name().clone()).collect();
    let row = |row| table.columns().iter().map(|column| cell_text(column, row)).collect::<Vec<_>>();
    [header]
        .into_iter()
        .chain((0..table.num_rows()).map(row))
        .map(|cells| cells.join(" "))
        .collect::<Vec<_>>()
        .join("|")
}

#[test]
fn each_encoder_lists_its_categories_with_the_commonest_first() {
    let cases = [
        (
            json!({"kind": "target", "smoothing": 1, "prior": 2}),
            "category count mean encoding|b 3 1.5 1.625|c 2 0.5 1.0| 1 0.0 1.0|a 1 2.0 2.0",
        ),
        (
            json!({"kind": "ordinal", "categories": ["c", "z", "b", "a"]}),
            "category count encoding|b 3 2.0|c 2 0.0| 1 4.0|a 1 3.0|z 0 1.0",
        ),
        (
            json!({"kind": "lookup", "table": {"b": [1, 2], "z": [3, 4]}, "names": ["p", "q"], "default": 0}),
            "category count encoding=p encoding=q|b 3 1.0 2.0|c 2 0.0 0.0| 1 0.0 0.0|a 1 0.0 0.0|z 0 3.0 4.0",
        ),
        (json!({"kind": "onehot", "min_count": 2}), "category count hot|b 3 b|c 2 c| 1 (missing)|a 1 (other)"),
    ];
    for (step, expected) in cases {
        let trained = fit(&supervised("continuous", json!([with(step, json!({"columns": ["k"]}))])), &rows());
        assert_eq!(lines(&listed(trained.plan(), "k", None).unwrap()), expected);
    }
}

#[test]
fn aggregates_are_listed_by_name_and_weights_count() {
    let rows = table([
        ("k", words("a,a,b")),
        ("x", floats([3.0, NAN, 5.0])),
        ("w", floats([1.0, 0.5, 2.0])),
        ("y", floats([0.0, 3.0, 4.0])),
    ]);
    let steps = json!([
        {"kind": "aggregate", "columns": ["k"], "of": "x", "statistics": ["sum", "count", "mean"]},
        {"kind": "aggregate", "columns": ["k"], "of": "w", "statistics": ["std"]},
        {"kind": "target", "columns": ["k"], "smoothing": 0, "scheme": "plain"},
    ]);
    let target = json!({"column": "y", "type": "continuous", "weight": "w"});
    let trained = fit(&json!({"target": target, "folds": {"count": 2}, "steps": steps}), &rows);
    let listed = |step| lines(&listed(trained.plan(), "k", Some(step)).unwrap());
    assert_eq!(listed(1), "category count sum mean|a 1 3.0 3.0|b 1 5.0 5.0");
    assert_eq!(listed(2), "category count std|a 2 0.25|b 1 0.0");
    assert_eq!(listed(3), "category count mean encoding|b 2.0 4.0 4.0|a 1.5 1.0 1.0");
}

#[test]
fn a_multiclass_target_has_a_mean_and_an_encoding_for_each_class() {
    let rows = table([("k", texts(["a", "a", "b", "b"])), ("y", texts(["p", "q", "q", "q"]))]);
    let steps = json!([{"kind": "target", "columns": ["k"], "smoothing": 2, "scheme": "plain"}]);
    let trained = fit(&supervised("multiclass", steps), &rows);
    assert_eq!(
        lines(&listed(trained.plan(), "k", None).unwrap()),
        "category count mean=p mean=q encoding=p encoding=q|a 2 0.5 0.5 0.375 0.625|b 2 0.0 1.0 0.125 0.875"
    );
}

#[test]
fn a_step_is_chosen_by_its_number_or_its_feature() {
    let steps = json!([
        {"kind": "frequency", "columns": ["k"], "suffix": "_share"},
        {"kind": "ordinal", "columns": ["k"], "suffix": "_code"},
        {"kind": "standard", "columns": ["y"]},
    ]);
    let trained = fit(&json!({"steps": steps}), &rows());
    let encodings = |column, step| listed(trained.plan(), column, step).unwrap()["encoding"].clone();
    assert_eq!(&encodings("K", Some(1)), &floats([3.0, 2.0, 1.0, 1.0].map(|count| count / 7.0)));
    assert_eq!(&encodings("k_code", None), &floats([1.0, 2.0, 3.0, 0.0]));

    let error = |column, step| listed(trained.plan(), column, step).unwrap_err().to_string();
    assert_mentions(&error("k", None), &["several steps", "1 (frequency), 2 (ordinal)"]);
    assert_mentions(&error("k", Some(3)), &["step 3 has no table", "1 (frequency), 2 (ordinal)"]);
    assert_mentions(&error("y", None), &["column \"y\": no step has a table", "are \"k\""]);
}

#[test]
fn the_weights_of_text_add_up_to_its_predictions() {
    let rows = table([("k", texts(["a", "b"].repeat(5))), ("y", floats([0.0, 1.0].repeat(5)))]);
    let trained = fit(&supervised("continuous", json!([{"kind": "text", "columns": ["k"]}])), &rows);
    let listed = listed(trained.plan(), "k", None).unwrap();
    // A word of one letter has one n-gram.
    let mut weights = fitstore_core::frame::read_numbers(&listed["weight"], &Default::default()).unwrap();
    weights.sort_by(f64::total_cmp);
    let predictions: Vec<f64> = weights.iter().map(|weight| 0.5 + weight).collect();
    assert_close(&predictions, &serve(trained.plan(), &rows.slice(0, 2)).concat(), 1e-12);
}
