//! Reading and checking specs.

use fitstore_core::spec::{Blueprint, Spec};
use serde_json::json;

use crate::support::*;

fn error(text: &str) -> String {
    Spec::parse(text).and_then(Blueprint::new).expect_err(text).to_string()
}

#[test]
fn toml_and_json_with_or_without_defaults_are_one_spec() {
    let brief = Spec::parse("[[steps]]\nkind = 'standard'\ncolumns = ['a']").unwrap();
    let full = json!({"folds": {"count": 5}, "steps": [{"scale": true, "columns": ["a"], "kind": "standard"}]});
    assert_eq!(Spec::parse(&full.to_string()).unwrap().to_json().to_string(), brief.to_json().to_string());
}

#[test]
fn a_bad_step_is_refused_by_number_with_its_cause() {
    let cases = [
        ("kind = 'standardize', columns = ['a']", "Use one of aggregate, bins, clip"),
        ("columns = ['a']", "missing option `kind`"),
        ("kind = 'standard'", "`columns` is absent"),
        ("kind = 'standard', columns = []", "`columns` is empty"),
        ("kind = 'standard', columns = 'a'", "`columns`: invalid type"),
        ("kind = 'standard', columns = ['a', 'a']", "column \"a\": it is listed twice"),
        ("kind = 'standard', columns = ['a'], centre = true", "unknown option `centre`, expected `center` or `scale`"),
        ("kind = 'standard', columns = ['a'], scale = 'yes'", "`scale`: invalid type"),
        ("kind = 'standard', columns = ['a'], unseen = 'error'", "`unseen` is for steps that encode"),
        ("kind = 'standard', columns = [' Y']", "the target cannot be a feature"),
        ("kind = 'minmax', columns = ['a'], range = [1, 1]", "`range` must be two rising"),
        ("kind = 'impute', columns = ['a'], strategy = 'constant'", "`value` go together"),
        (
            "kind = 'impute', columns = ['a'], strategy = 'mode'",
            "expected one of `mean`, `median`, `most_frequent`, `constant`",
        ),
        ("kind = 'target', columns = ['a'], smoothing = -1", "`smoothing`: expected \"auto\""),
        ("kind = 'target', columns = ['a'], order = 'rows'", "`order` needs `scheme"),
        ("kind = 'target', columns = ['a'], prior = 2", "`prior` must be from 0 to 1"),
        ("kind = 'lasso', alpha = 0", "`alpha`: expected \"cv\""),
        ("kind = 'lasso', suffix = '_x'", "takes no `suffix`"),
        ("kind = 'clip', columns = ['a'], range = [0, 1], quantiles = [0, 1]", "not both"),
        ("kind = 'robust', columns = ['a'], quantiles = [25, 75]", "shares from 0 to 1"),
        ("kind = 'bins', columns = ['a'], count = 1", "at least 2"),
        ("kind = 'ordinal', columns = ['a'], categories = [1, '1.0']", "each category once"),
        ("kind = 'cross', columns = ['a'], name = 'x'", "at least two"),
        ("kind = 'cross', columns = ['a', 'b'], name = 'a'", "already in use"),
        ("kind = 'target', columns = ['c']", "several features"),
        ("kind = 'standard', columns = ['c=oak']", "Name \"c\""),
    ];
    for (step, cause) in cases {
        let text = format!(
            "target = {{ column = 'y', type = 'binary' }}\nsteps = [{{ kind = 'onehot', columns = ['c'] }}, {{ {step} }}]"
        );
        assert_mentions(&error(&text), &["step 2", cause]);
    }
}

#[test]
fn a_bad_whole_is_refused_with_its_cause() {
    let steps = "steps = [{ kind = 'target', columns = ['a'] }]\n";
    let cases = [
        ("", "needs a target"),
        ("target = { column = 'y' }", "`target`: missing option `type`"),
        ("target = { column = 'y', type = 'continuous', positive = 1 }", "`target.positive` needs"),
        ("folds = { count = 1 }", "at least 2"),
        ("folds = { count = 101 }", "limit of 100 folds"),
        ("folds = { column = 'f', group = 'g' }", "not both"),
        ("fold = {}", "unknown option `fold`"),
        ("missing = [nan]", "must be finite"),
        ("target = [", "not valid TOML"),
    ];
    for (rest, cause) in cases {
        assert_mentions(&error(&format!("{steps}{rest}")), &[cause]);
    }
    assert_mentions(&error(""), &["no steps"]);
    assert_mentions(&error("{\"steps\": }"), &["not valid JSON"]);
    assert_mentions(
        &error("steps = [{ kind = 'cross', columns = ['a', 'b'], name = 'c' }]"),
        &["no step writes a feature"],
    );
}

#[test]
fn features_are_in_the_order_first_written_and_expand_in_place() {
    let spec = supervised(
        "multiclass",
        json!([
            {"kind": "target", "columns": ["c"], "suffix": "_te", "scheme": "plain"},
            {"kind": "bins", "columns": ["b", "a"], "count": 2},
            {"kind": "onehot", "columns": ["c", "b"]},
            {"kind": "minmax", "columns": ["c"], "suffix": "2"},
        ]),
    );
    let rows = table([
        ("a", integers([1, 2])),
        ("b", integers([3, 4])),
        ("c", words("x,w")),
        ("y", integers([10, 9])),
        ("ignored", words("?,!")),
    ]);
    assert_eq!(names(fit(&spec, &rows).plan()), ["c_te=9", "c_te=10", "b=0", "b=1", "a", "c=w", "c=x", "c2=w", "c2=x"]);
}

#[test]
fn one_column_cannot_be_read_under_two_spellings() {
    let spec = json!({"steps": [{"kind": "impute", "columns": ["Age"]}, {"kind": "standard", "columns": ["age"]}]});
    assert_mentions(&fit_error(&spec, &table([("Age", integers([1]))])), &["step 2", "both mean"]);
}
