//! The steps that the conformance suite is run on.

use serde_json::{Value, json};

use super::tables::with;

/// Steps with their options, covering every kind that the product has.
pub fn product_subjects() -> Vec<Value> {
    let numeric = [
        json!({"kind": "minmax"}),
        json!({"kind": "minmax", "range": [-1, 3], "clip": true}),
        json!({"kind": "standard"}),
        json!({"kind": "robust"}),
        json!({"kind": "impute"}),
        json!({"kind": "impute", "strategy": "median"}),
        json!({"kind": "impute", "strategy": "constant", "value": 2}),
        json!({"kind": "impute", "strategy": "most_frequent"}),
        json!({"kind": "clip", "quantiles": [0.1, 0.8]}),
        json!({"kind": "clip", "range": [0, 2]}),
        json!({"kind": "log1p"}),
        json!({"kind": "bins", "count": 4}),
        json!({"kind": "bins", "strategy": "uniform"}),
        json!({"kind": "passthrough"}),
    ];
    let encoders = [
        json!({"kind": "onehot"}),
        json!({"kind": "onehot", "min_count": 3, "max_categories": 4}),
        json!({"kind": "ordinal"}),
        json!({"kind": "frequency"}),
        json!({"kind": "text"}),
        json!({"kind": "aggregate"}),
        json!({"kind": "aggregate", "of": "a", "statistics": ["count", "sum", "mean", "std"]}),
        json!({"kind": "target"}),
        json!({"kind": "target", "smoothing": "scikit-learn"}),
        json!({"kind": "target", "scheme": "plain", "smoothing": 0, "prior": 0.25}),
        json!({"kind": "target", "scheme": "expanding"}),
        json!({"kind": "target", "scheme": "expanding", "order": {"column": "time"}, "smoothing": "scikit-learn"}),
    ];
    let alone = numeric.map(|step| json!([with(step, json!({"columns": ["a", "b"]}))]));
    let encoded = encoders.map(|step| json!([with(step, json!({"columns": ["c", "d"]}))]));
    let before_lasso =
        [json!({"kind": "impute", "columns": ["a", "b", "signal"]}), json!({"kind": "target", "columns": ["c"]})];
    let chains = [
        json!([{"kind": "impute", "columns": ["c", "d"], "strategy": "most_frequent"}, {"kind": "target", "columns": ["c"]}, {"kind": "ordinal", "columns": ["d"], "categories": [9, 3, 2, 1, 0]}]),
        json!([{"kind": "impute", "columns": ["c"], "strategy": "constant", "value": "none"}, {"kind": "onehot", "columns": ["c"]}]),
        json!([{"kind": "impute", "columns": ["c"], "strategy": "most_frequent"}, {"kind": "expr", "name": "size", "sql": "length(c)"}]),
        json!([{"kind": "date", "columns": ["when"]}, {"kind": "target", "columns": ["when_weekday"]}]),
        json!([{"kind": "date", "columns": ["when"], "parts": ["day", "epoch"], "cyclic": true, "zone": "America/New_York", "format": "%d.%m.%Y"}, {"kind": "drop", "columns": ["when_day"]}]),
        json!([{"kind": "expr", "name": "a", "sql": "ln(a) / nullif(b - 1001, 0)"}, {"kind": "impute", "columns": ["a"]}]),
        json!([{"kind": "expr", "name": "e", "sql": "upper(right(c, 1)) || '-' || CAST(d AS INTEGER)"}, {"kind": "frequency", "columns": ["e"]}, {"kind": "expr", "name": "f", "sql": "e * signal"}]),
        json!([{"kind": "expr", "name": "e", "sql": "CASE WHEN a IS NULL THEN date_diff('hour', '2026-03-01', \"when\") ELSE CAST(regexp_extract(c, '\\d+') AS DOUBLE) END"}]),
        json!([{"kind": "lookup", "columns": ["c", "d"], "table": {"1": 5, "": -1, "9": 2, "범주 number 0": 7}, "default": 0}]),
        json!([{"kind": "lookup", "columns": ["d"], "table": {"0": [1, 2], "3": [3, 4]}, "names": ["x", "y"]}, {"kind": "impute", "columns": ["d"]}]),
        json!([{"kind": "bins", "columns": ["a"]}, {"kind": "cross", "columns": ["a", "c"], "name": "ac"}, {"kind": "target", "columns": ["ac"]}]),
        json!([{"kind": "onehot", "columns": ["d"], "suffix": "_hot"}, {"kind": "standard", "columns": ["d_hot"]}, {"kind": "frequency", "columns": ["d"]}]),
        json!([before_lasso[0], before_lasso[1], {"kind": "lasso"}]),
        json!([before_lasso[0], {"kind": "lasso", "alpha": 0.02}]),
        json!([before_lasso[0], {"kind": "standard", "columns": ["a"]}, {"kind": "minmax", "columns": ["b"]}]),
        json!([{"kind": "frequency", "columns": ["d"], "suffix": "_share"}, {"kind": "ordinal", "columns": ["d"], "categories": [9, 3, 2, 1, 0]}]),
    ];
    alone.into_iter().chain(encoded).chain(chains).collect()
}
