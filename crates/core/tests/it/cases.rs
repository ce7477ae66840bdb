//! Worked examples, and faults that users of similar tools have hit.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, NullArray, StringArray};
use serde_json::json;

use crate::support::*;

fn people() -> arrow_array::RecordBatch {
    table([("height", floats([6.1, 5.9, 5.2])), ("weight", floats([140.0, 175.0, 115.0]))])
}

/// The first feature of each row.
fn first(rows: Vec<Vec<f64>>) -> Vec<f64> {
    rows.into_iter().map(|row| row[0]).collect()
}

#[test]
fn minmax_puts_height_and_weight_on_one_scale() {
    let rows = training(&fit(&step(json!({"kind": "minmax", "columns": ["height", "weight"]})), &people()));
    assert_close(&rows.concat(), &[1.0, 0.416667, 0.777778, 1.0, 0.0, 0.0], 1e-6);
    let sums: Vec<f64> = rows.iter().map(|row| row.iter().sum()).collect();
    assert!((sums[0] - sums[1]).abs() < (sums[0] - sums[2]).abs());
}

#[test]
fn standard_uses_the_population_deviation() {
    let rows = training(&fit(&step(json!({"kind": "standard", "columns": ["height", "weight"]})), &people()));
    assert_close(&rows.concat(), &[0.950255, -0.135457, 0.431934, 1.286842, -1.382189, -1.151385], 1e-6);
}

#[test]
fn serving_shrinks_towards_the_prior() {
    let spec = supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 2}]));
    let trained = fit(&spec, &table([("c", words("p,p,p,q")), ("y", integers([2, 4, 6, 12]))]));
    assert_close(&first(serve(trained.plan(), &table([("c", words("p,q,r,z"))]))), &[4.8, 8.0, 6.0, 6.0], 1e-9);
}

#[test]
fn a_running_mean_does_not_see_its_own_row() {
    let step =
        json!({"kind": "target", "columns": ["c"], "scheme": "expanding", "order": "rows", "smoothing": 0, "prior": 0});
    for last in [30, -1000] {
        let trained = fit(
            &supervised("continuous", json!([step])),
            &table([("c", words("p,p,p")), ("y", integers([4, 8, last]))]),
        );
        assert_eq!(first(training(&trained)), [0.0, 4.0, 6.0]);
    }
}

#[test]
fn a_missing_target_is_an_error_naming_the_row() {
    for (kind, y) in
        [("continuous", floats([6.0, NAN, 10.0])), ("binary", words("1,,0")), ("multiclass", words("a, ,b"))]
    {
        let spec = supervised(kind, json!([{"kind": "target", "columns": ["c"]}]));
        assert_mentions(&fit_error(&spec, &table([("c", words("p,p,p")), ("y", y)])), &["\"y\"", "row 2", "missing"]);
    }
}

#[test]
fn a_category_seen_once_is_not_unseen() {
    let spec = supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 1}]));
    let trained = fit(&spec, &table([("c", words("p,q,q,q")), ("y", integers([12, 4, 4, 4]))]));
    assert_eq!(first(serve(trained.plan(), &table([("c", words("p,q,z"))]))), [9.0, 4.5, 6.0]);
}

#[test]
fn whole_number_targets_are_not_taken_for_classes() {
    let spec = supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 0}]));
    let trained = fit(&spec, &table([("c", words("p,p,q,q")), ("y", integers([3, 5, 8, 12]))]));
    assert_eq!(serve(trained.plan(), &table([("c", words("p,q"))])), [[4.0], [10.0]]);
}

#[test]
fn null_and_nan_are_one_category() {
    let batches = [Arc::new(StringArray::from(vec![Some("oak"), None])) as ArrayRef, floats([NAN])]
        .map(|cells| table([("c", cells)]));
    let trained =
        try_fit_with(&step(json!({"kind": "onehot", "columns": ["c"]})), &batches, Default::default()).unwrap();
    assert_eq!(names(trained.plan()), ["c=oak", "c=(missing)"]);
    assert_eq!(training(&trained), [[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]);
}

#[test]
fn a_column_empty_in_training_is_an_error_naming_it() {
    let rows = table([("a", floats([2.0, 6.0])), ("b", Arc::new(NullArray::new(2)))]);
    for kind in ["impute", "minmax", "standard", "robust", "clip", "bins"] {
        assert_mentions(
            &fit_error(&step(json!({"kind": kind, "columns": ["a", "b"]})), &rows),
            &[kind, "\"b\"", "missing"],
        );
    }
}

#[test]
fn null_is_not_zero() {
    let trained = fit(&step(json!({"kind": "impute", "columns": ["a"]})), &table([("a", floats([10.0, 30.0]))]));
    let served = table([("a", Arc::new(Float64Array::from(vec![None, Some(0.0)])) as ArrayRef)]);
    assert_eq!(first(serve(trained.plan(), &served)), [20.0, 0.0]);
}

#[test]
fn integer_float_and_text_keys_find_each_other() {
    let spec =
        supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 0, "scheme": "plain"}]));
    let trained = fit(&spec, &table([("c", integers([7, 9])), ("y", integers([1, 5]))]));
    for cells in [integers([7]), floats([7.0]), words("7"), words("7.0"), words(" 7 ")] {
        assert_eq!(serve(trained.plan(), &table([("c", cells)])), [[1.0]]);
    }
}

#[test]
fn a_number_is_read_alike_whatever_its_type() {
    let trained = fit(&step(json!({"kind": "minmax", "columns": ["a"]})), &table([("a", floats([0.0, 8.0]))]));
    for cells in [integers([2]), floats([2.0]), words("2"), words("+2e0")] {
        assert_eq!(serve(trained.plan(), &table([("a", cells)])), [[0.25]]);
    }
}

#[test]
fn rounding_gives_a_constant_column_no_spread() {
    for kind in ["standard", "minmax", "robust"] {
        for cells in [floats([0.1; 3]), floats([0.1; 30_000]), floats([0.1, 0.3 - 0.2, 0.1])] {
            let trained = fit(&step(json!({"kind": kind, "columns": ["a"]})), &table([("a", cells)]));
            assert_close(&first(serve(trained.plan(), &table([("a", floats([0.1, 2.1]))]))), &[0.0, 2.0], 1e-9);
        }
    }
}

#[test]
fn statistics_neither_overflow_nor_vanish() {
    let spec = step(json!({"kind": "standard", "columns": ["a"]}));
    for scale in [1e308, 1e-300] {
        assert_close(&first(training(&fit(&spec, &table([("a", floats([scale, 1.5 * scale]))])))), &[-1.0, 1.0], 1e-9);
    }
    assert_mentions(&fit_error(&spec, &table([("a", floats([-1e308, 1e308]))])), &["\"a\"", "overflow"]);
    let tiny = fit(&spec, &table([("a", floats([0.0, 1e-10]))]));
    assert_mentions(
        &tiny.plan().transform(&table([("a", floats([0.0, 1e305]))])).unwrap_err().to_string(),
        &["\"a\"", "row 2", "overflow"],
    );
}

#[test]
fn columns_are_matched_by_name() {
    let trained = fit(
        &step(json!({"kind": "minmax", "columns": ["a", "b"]})),
        &table([("a", integers([0, 10])), ("b", integers([100, 300]))]),
    );
    assert_eq!(serve(trained.plan(), &table([("b", integers([150])), ("a", integers([5]))])), [[0.5, 0.25]]);
    assert_eq!(
        serve(trained.plan(), &table([(" B ", integers([150])), ("A", integers([9])), ("a", integers([5]))])),
        [[0.5, 0.25]]
    );

    let error = |rows| trained.plan().transform(&rows).unwrap_err().to_string();
    assert_mentions(&error(table([("a", integers([5]))])), &["step 1 (minmax)", "column \"b\"", "no such column"]);
    assert_mentions(
        &error(table([("a", integers([5])), ("B", integers([1])), ("b ", integers([1]))])),
        &["\"B\", \"b \""],
    );
    assert_mentions(
        &error(table([("a", integers([5])), ("b", integers([1])), ("b", integers([1]))])),
        &["\"b\"", "several"],
    );
}

#[test]
fn no_two_features_share_a_name() {
    let trained = fit(&step(json!({"kind": "onehot", "columns": ["c"]})), &table([("c", words("(missing),"))]));
    assert_eq!(names(trained.plan()), ["c=\"(missing)\"", "c=(missing)"]);

    let spec = json!({"steps": [{"kind": "passthrough", "columns": ["c=1"]}, {"kind": "onehot", "columns": ["c"]}]});
    assert_mentions(
        &fit_error(&spec, &table([("c", integers([1])), ("c=1", integers([5]))])),
        &["both \"c=1\" and \"c\""],
    );
}

#[test]
fn width_does_not_depend_on_the_request() {
    let trained = fit(&step(json!({"kind": "onehot", "columns": ["c"]})), &table([("c", words("oak,ash,elm"))]));
    assert_eq!(serve(trained.plan(), &table([("c", words("elm"))])), [[0.0, 1.0, 0.0]]);
    let none = trained.plan().transform(&table([("c", texts([""; 0]))])).unwrap().features;
    assert_eq!((none.rows(), none.to_batch().num_columns(), none.row_major()), (0, 3, vec![]));
    assert_eq!(names(trained.plan()), ["c=ash", "c=elm", "c=oak"]);
}

#[test]
fn column_order_does_not_change_the_lasso() {
    let rows = table([
        ("u", floats([-1.0, -1.0, 1.0, 1.0])),
        ("v", floats([-1.24, -0.68, 0.68, 1.24])),
        ("y", floats([-3.24, -2.68, 2.68, 3.24])),
    ]);
    for columns in [["u", "v"], ["v", "u"]] {
        let trained =
            fit(&supervised("continuous", json!([{"kind": "lasso", "columns": columns, "alpha": 0.098}])), &rows);
        let found = ["u", "v"].map(|name| learned(trained.plan(), 0)["coefficients"][name].as_f64().unwrap());
        assert_close(&found, &[1.95, 0.95], 1e-9);
    }
}

/// A row costs the same whatever the number of categories only if it never touches them all.
/// Time is for the benchmarks; this checks that a large table answers as a small one does.
#[test]
fn one_row_is_served_alike_from_few_and_many_categories() {
    let spec = supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 0}]));
    for count in [100, 100_000] {
        let trained = fit(&spec, &table([("c", integers(0..count)), ("y", integers(0..count))]));
        let served = trained.plan().transform(&table([("c", words("42"))])).unwrap();
        assert_eq!(rows_of(&served.features), [[42.0]]);
        assert!(served.inputs.bytes() < 100);
    }
}
