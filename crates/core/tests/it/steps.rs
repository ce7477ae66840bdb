//! What is particular to each of the simpler steps.

use fitstore_core::fit::Settings;
use serde_json::json;

use crate::support::*;

#[test]
fn onehot_puts_other_and_missing_last_and_sends_unseen_to_other() {
    let trained =
        fit(&step(json!({"kind": "onehot", "columns": ["c"], "min_count": 2})), &table([("c", words("10,10,9,9,8,"))]));
    assert_eq!(names(trained.plan()), ["c=9", "c=10", "c=(other)", "c=(missing)"]);
    let served = trained.plan().transform(&table([("c", words("8,77,"))])).unwrap();
    assert_eq!(rows_of(&served.features), [[0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]]);
    assert_eq!(unseen_rows(&served), [("c", 1)]);
}

#[test]
fn onehot_over_a_thousand_wide_suggests_target_unless_asked_for() {
    let spec = |options| step(with(json!({"kind": "onehot", "columns": ["c"]}), options));
    assert_eq!(fit(&spec(json!({})), &table([("c", integers(0..1000))])).plan().names().count(), 1000);
    assert_mentions(&fit_error(&spec(json!({})), &table([("c", integers(0..1001))])), &["\"c\"", "1001", "`target`"]);
    assert_eq!(
        fit(&spec(json!({"max_categories": 5000})), &table([("c", integers(0..1001))])).plan().names().count(),
        1001
    );
}

#[test]
fn every_encoder_counts_unseen_categories_or_refuses_them() {
    let train = table([("c", words("a,b,a,b")), ("y", integers([0, 1, 1, 0]))]);
    let served = table([("c", words("a,new,"))]);
    for (kind, unseen) in [("onehot", 0.0), ("ordinal", -1.0), ("frequency", 0.0), ("target", 0.5)] {
        let lenient = fit(&supervised("binary", json!([{"kind": kind, "columns": ["c"]}])), &train)
            .plan()
            .transform(&served)
            .unwrap();
        assert_eq!((&lenient.features.column(0)[1..], unseen_rows(&lenient)), (&[unseen; 2][..], vec![("c", 2)]));
        let strict = fit(&supervised("binary", json!([{"kind": kind, "columns": ["c"], "unseen": "error"}])), &train);
        assert_mentions(
            &strict.plan().transform(&served).unwrap_err().to_string(),
            &[kind, "column \"c\", row 2: \"new\""],
        );
    }
}

#[test]
fn ordinal_follows_the_list_even_for_categories_that_training_lacks() {
    let spec = step(json!({"kind": "ordinal", "columns": ["c"], "categories": ["low", "mid", "high"]}));
    let trained = fit(&spec, &table([("c", words("high,low,"))]));
    assert_eq!(
        serve(trained.plan(), &table([("c", words("low,mid,high,,huge"))])).concat(),
        [0.0, 1.0, 2.0, 3.0, -1.0]
    );
    assert_mentions(&fit_error(&spec, &table([("c", words("low,huge"))])), &["\"huge\"", "`categories`"]);
}

#[test]
fn cross_keeps_combinations_apart() {
    let spec = json!({"steps": [{"kind": "cross", "columns": ["a", "b"], "name": "ab"}, {"kind": "ordinal", "columns": ["ab"]}]});
    let trained = fit(&spec, &table([("a", words("x|y,x,x,,\\?")), ("b", words("z,y|z,,x,x"))]));
    let mut codes = training(&trained).concat();
    codes.sort_by(f64::total_cmp);
    assert_eq!(codes, [0.0, 1.0, 2.0, 3.0, 4.0]);
    assert_eq!(serve(trained.plan(), &table([("a", words("x,new")), ("b", words("z,x"))])), [[-1.0], [-1.0]]);
}

#[test]
fn numeric_steps_pass_missing_on() {
    for kind in ["minmax", "standard", "robust", "clip", "log1p", "bins", "passthrough"] {
        let features =
            training(&fit(&step(json!({"kind": kind, "columns": ["a"]})), &table([("a", floats([1.0, -NAN, 3.0]))])))
                .concat();
        assert!(features[0].is_finite() && features[1].to_bits() == NAN.to_bits(), "{kind}");
    }
}

#[test]
fn log1p_refuses_minus_one_when_fitting_and_when_serving() {
    let spec = step(json!({"kind": "log1p", "columns": ["a"]}));
    let bad = table([("a", floats((0..5000).map(|row| if row == 4321 { -1.0 } else { 0.0 })))]);
    let served = fit(&spec, &table([("a", floats([1.0]))])).plan().transform(&bad).unwrap_err().to_string();
    for error in [fit_error(&spec, &bad), served] {
        assert_mentions(&error, &["step 1 (log1p), column \"a\", row 4322: \"-1\""]);
    }
}

#[test]
fn a_constant_column_is_one_bin() {
    let trained = fit(&step(json!({"kind": "bins", "columns": ["a"]})), &table([("a", floats([5.0; 4]))]));
    assert_eq!(serve(trained.plan(), &table([("a", floats([4.0, 5.0, 6.0]))])).concat(), [0.0; 3]);
}

#[test]
fn state_beyond_the_memory_budget_is_refused_naming_the_step() {
    let rows = [table([("c", integers(0..20_000)), ("y", integers((0..20_000).map(|row| row % 2)))])];
    let spec = supervised(
        "binary",
        json!([{"kind": "passthrough", "columns": ["c"], "suffix": "_n"}, {"kind": "target", "columns": ["c"]}]),
    );
    for memory in [1 << 18, 1 << 22] {
        let error = try_fit_with(&spec, &rows, Settings::alone(memory)).err().unwrap();
        assert_mentions(&error.to_string(), &["step 2 (target), column \"c\"", "`--memory`"]);
    }
    assert!(try_fit_with(&spec, &rows, Settings::alone(1 << 24)).is_ok());
}

/// The features that one step gives its own training column.
fn alone(options: serde_json::Value, cells: arrow_array::ArrayRef) -> Vec<f64> {
    training(&fit(&step(with(options, json!({"columns": ["a"]}))), &table([("a", cells)]))).concat()
}

#[test]
fn numbers_and_instants_are_in_the_order_of_their_values() {
    let ordinal = |cells| alone(json!({"kind": "ordinal"}), cells);
    assert_eq!(ordinal(floats([1.0, 1.5, 2.0, 10.0])), [0.0, 1.0, 2.0, 3.0]);
    assert_eq!(ordinal(words("10,-0.5,NA,2.50,1e-3,03")), [4.0, 0.0, 5.0, 2.0, 1.0, 3.0]);
    assert_eq!(ordinal(words("9007199254740993,09007199254740992,1.5")), [2.0, 1.0, 0.0]);
    assert_eq!(ordinal(words("2026-03-01T09:00+09:00,2026-03-01T01:00Z,2026-02-28")), [1.0, 2.0, 0.0]);
    assert_eq!(ordinal(words("10,9,x,NA")), [0.0, 1.0, 3.0, 2.0]);
    let rows = table([("c", words("p,p,q,q")), ("y", floats([10.0, 2.0, 1.5, 2.0]))]);
    let classes = fit(&supervised("multiclass", json!([{"kind": "target", "columns": ["c"]}])), &rows);
    assert_eq!(names(classes.plan()), ["c=1.5", "c=2", "c=10"]);
}

#[test]
fn no_step_makes_a_varying_column_constant_in_silence() {
    let column = |parts: &[(f64, usize)]| floats(parts.iter().flat_map(|&(x, rows)| vec![x; rows]));
    let flag = [(0.0, 13), (1.0, 7)];
    assert_eq!(alone(json!({"kind": "bins"}), column(&flag)), [[0.0; 13].as_slice(), &[1.0; 7]].concat());

    let shapes: [&[(f64, usize)]; 5] = [
        &flag,
        &[(0.0, 999), (1.0, 1)],
        &[(0.0, 1), (1.0, 999)],
        &[(-3.0, 1), (5.0, 997), (6.0, 1), (1e9, 1)],
        &[(0.0, 997), (1.0, 1), (2.0, 1), (1e9, 1)],
    ];
    let steps =
        ["bins", "clip", "robust", "minmax", "standard", "onehot", "ordinal"].map(|kind| json!({ "kind": kind }));
    for step in
        steps.into_iter().chain([json!({"kind": "bins", "count": 2}), json!({"kind": "bins", "strategy": "uniform"})])
    {
        for shape in shapes {
            let features = training(&fit(
                &self::step(with(step.clone(), json!({"columns": ["a"]}))),
                &table([("a", column(shape))]),
            ));
            assert!(features.iter().any(|row| *row != features[0]), "{step} {shape:?}");
        }
    }
    // The common value is set apart from all the others, and an outlier is still clipped.
    assert_eq!(alone(json!({"kind": "bins"}), column(shapes[4]))[996..], [0.0, 1.0, 1.0, 1.0]);
    assert_eq!(alone(json!({"kind": "clip"}), column(shapes[4]))[996..], [0.0, 1.0, 1.0, 1.0]);

    for asked in [json!({"kind": "clip", "range": [2, 9]}), json!({"kind": "onehot", "min_count": 14})] {
        let fitted = |cells| fit(&step(with(asked.clone(), json!({"columns": ["a"]}))), &table([("a", cells)]));
        let warnings = fitted(column(&flag)).plan().fit().warnings();
        assert_mentions(&warnings.concat(), &["step 1", "column \"a\"", "every training row the same feature"]);
        assert!(fitted(column(&[(0.0, 9)])).plan().fit().warnings().is_empty());
        assert!(fitted(column(&[(0.0, 20), (5.0, 1)])).plan().fit().warnings().is_empty());
    }
}
