//! `lookup`.

use serde_json::{Value, json};

use crate::support::*;

fn lookup(options: Value) -> Value {
    step(with(json!({"kind": "lookup", "columns": ["c"]}), options))
}

#[test]
fn a_category_gets_its_entry_whether_or_not_training_had_it() {
    let spec = lookup(json!({"table": {" a": 1, "7.0": 2, "True": 3, "": 4}}));
    let trained = fit(&spec, &table([("c", words("a,z"))]));
    assert_close(&training(&trained).concat(), &[1.0, NAN], 0.0);
    assert_eq!(learned(trained.plan(), 0), json!({"categories": 4, "unlisted": 1, "default": null}));
    let served = serve(trained.plan(), &table([("c", words("7,TRUE,,z,new"))]));
    assert_close(&served.concat(), &[2.0, 3.0, 4.0, NAN, NAN], 0.0);
}

#[test]
fn a_key_is_found_under_another_spelling_in_training_and_in_serving() {
    let trained = fit(&lookup(json!({"table": {"02101": 1, "00901": 2}})), &table([("c", integers([2101]))]));
    assert_eq!(training(&trained), [[1.0]]);
    assert_eq!(serve(trained.plan(), &table([("c", integers([2101, 901]))])), [[1.0], [2.0]]);
}

#[test]
fn lists_expand_under_their_names_or_places() {
    let rows = table([("c", words("b,z"))]);
    let entries = json!({"a": [1, 2], "b": [3, 4]});
    let named = fit(&lookup(json!({"table": entries, "names": ["x", "y"], "default": [8, 9]})), &rows);
    assert_eq!(names(named.plan()), ["c=x", "c=y"]);
    assert_eq!(training(&named), [[3.0, 4.0], [8.0, 9.0]]);
    let numbered = fit(&lookup(json!({"table": entries, "default": 0})), &rows);
    assert_eq!(names(numbered.plan()), ["c=0", "c=1"]);
    assert_eq!(training(&numbered)[1], [0.0, 0.0]);
}

#[test]
fn a_strict_table_refuses_other_categories_in_training_and_in_serving() {
    let spec = lookup(json!({"table": {"a": 1, "b": 2}, "unseen": "error"}));
    let others = table([("c", words("b,z"))]);
    assert_mentions(&fit_error(&spec, &others), &["step 1 (lookup)", "\"z\" is not in `table`"]);
    let error = fit(&spec, &table([("c", words("a"))])).plan().transform(&others).unwrap_err();
    assert_mentions(&error.to_string(), &["row 2", "\"z\" is not in `table`"]);
}

#[test]
fn the_order_of_the_keys_changes_no_byte() {
    let bytes = |entries| fit(&lookup(json!({"table": entries})), &table([("c", words("z"))])).plan().fit().to_bytes();
    assert!(bytes(json!({"a": 1, "b": 2})) == bytes(json!({"b": 2.0, "a": 1})));
}

#[test]
fn mistaken_tables_are_refused() {
    let rows = table([("c", words("a"))]);
    for (options, problem) in [
        (json!({"table": {"7": 1, "7.0": 2}}), "\"7.0\" and \"7\" are one category"),
        (json!({"table": {"?": 1, "": 2}}), "are one category"),
        (json!({"table": {}}), "`table` is empty"),
        (json!({"table": {"a": []}}), "lists in `table` are empty"),
        (json!({"table": {"a": "one"}}), "a number or a list of numbers"),
        (json!({"table": {"a": [1], "b": [1, 2]}}), "\"b\" has 2 numbers"),
        (json!({"table": {"a": 1}, "default": [1, 2]}), "\"default\" has 2 numbers"),
        (json!({"table": {"a": [1, 2]}, "names": ["x"]}), "`names` must have one for each"),
        (json!({"table": {"a": [1, 2]}, "names": ["x", "x"]}), "must all differ"),
    ] {
        let spec = with(lookup(options), json!({"missing": ["?"]}));
        assert_mentions(&fit_error(&spec, &rows), &["step 1 (lookup)", problem]);
    }
}
