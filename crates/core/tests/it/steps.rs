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
    assert_eq!(served.unseen, [("c".to_owned(), 1)]);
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
        assert_eq!((&lenient.features.column(0)[1..], lenient.unseen), (&[unseen; 2][..], vec![("c".to_owned(), 2)]));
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
