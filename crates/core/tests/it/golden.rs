//! Agreement with scikit-learn, NumPy and category_encoders, through the files of `tests/golden/make.py`.

use fitstore_core::steps::lasso::Selection;
use serde_json::Value;

use crate::support::*;

fn cases(field: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(in_tests("golden/cases.jsonl")).unwrap();
    let cases: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|case| case.get(field).is_some())
        .collect();
    assert!(!cases.is_empty());
    cases
}

fn flat(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap_or(NAN)], |items| items.iter().flat_map(flat).collect())
}

#[test]
fn served_features_match() {
    let train = read(&in_tests("golden/train.csv"));
    let served = read(&in_tests("golden/served.csv"));
    for case in cases("served") {
        println!("{}", case["spec"]);
        assert_close(&serve(fit(&case["spec"], &train).plan(), &served).concat(), &flat(&case["served"]), 1e-9);
    }
}

#[test]
fn training_features_match() {
    let train = read(&in_tests("golden/train.csv"));
    for case in cases("training") {
        println!("{}", case["spec"]);
        assert_close(&training(&fit(&case["spec"], &train)).concat(), &flat(&case["training"]), 1e-9);
    }
}

#[test]
fn lasso_coefficients_and_cross_validation_match() {
    let train = read(&in_tests("golden/train.csv"));
    for case in cases("coefficients") {
        println!("{}", case["spec"]);
        let trained = fit(&case["spec"], &train.slice(0, case["rows"].as_u64().unwrap() as usize));
        let learned = trained.plan().fit().learned()[0];
        let selection = learned.state.downcast::<Selection>().unwrap();
        let features = 0..learned.columns.len();
        let by_response = (0..selection.chosen.coefficients.len()).flat_map(|response| {
            features.clone().map(move |feature| selection.chosen.coefficients_of(feature).nth(response).unwrap())
        });
        let expected = flat(&case["coefficients"]);
        assert_close(&by_response.collect::<Vec<_>>(), &expected, 1e-6);

        let is_used = |feature: &usize| {
            expected.iter().skip(*feature).step_by(features.len()).any(|&coefficient| coefficient != 0.0)
        };
        assert_eq!(
            names(trained.plan()),
            features.clone().filter(is_used).map(|at| &learned.columns[at]).collect::<Vec<_>>()
        );
        if case.get("errors").is_some() {
            assert_close(&[selection.chosen.alpha], &flat(&case["alpha"]), 1e-9);
            assert_close(
                &selection.path.iter().map(|point| point.error.unwrap()).collect::<Vec<_>>(),
                &flat(&case["errors"]),
                1e-6,
            );
        }
    }
}
