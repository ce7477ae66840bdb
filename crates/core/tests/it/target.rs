//! Target encoding: labels, folds, schemes and smoothing.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

fn target(kind: &str, options: Value) -> Value {
    supervised(kind, json!([with(json!({"kind": "target", "columns": ["c"]}), options)]))
}

#[test]
fn a_binary_target_needs_positive_only_for_words() {
    let encode = |positive: Value, y: &str| {
        let mut spec = target("binary", json!({"scheme": "plain", "smoothing": 0}));
        spec["target"]["positive"] = positive;
        try_fit(&spec, &table([("c", words("p,q,q")), ("y", words(y))]))
            .map(|trained| training(&trained).concat())
            .map_err(|error| error.to_string())
    };
    for (positive, y) in
        [(Value::Null, "1,0,1.0"), (Value::Null, "True,false,TRUE"), (json!("yes"), "yes,no,yes"), (json!(2), "2,1,2")]
    {
        assert_eq!(encode(positive, y).unwrap(), [1.0, 0.5, 0.5]);
    }
    assert_mentions(&encode(Value::Null, "1,0,yes").unwrap_err(), &["row 3: \"yes\"", "`positive`"]);
    assert_mentions(&encode(json!("yes"), "Yes,No,Yes").unwrap_err(), &["row 2", "case matters"]);
    assert_mentions(&encode(json!("yes"), "yes,no,maybe").unwrap_err(), &["row 3: \"maybe\" is a third class"]);
}

#[test]
fn classes_and_folds_are_limited_to_a_hundred() {
    let rows = |count| table([("c", integers(0..count)), ("y", integers(0..count)), ("f", integers(0..count))]);
    assert_eq!(fit(&target("multiclass", json!({})), &rows(100)).plan().names().count(), 100);
    assert_mentions(&fit_error(&target("multiclass", json!({})), &rows(101)), &["limit of 100 classes", "continuous"]);
    let by_column = with(target("continuous", json!({})), json!({"folds": {"column": "f"}}));
    assert_eq!(training(&fit(&by_column, &rows(100))).len(), 100);
    assert_mentions(&fit_error(&by_column, &rows(101)), &["\"f\"", "limit of 100 folds"]);
}

/// With one category and m = 0, a row's feature is the mean label outside its fold.
#[test]
fn default_folds_are_stratified_and_follow_the_seed() {
    let rows = table([("c", integers([0; 100])), ("y", integers((0..100).map(|row| i64::from(row < 20))))]);
    assert_eq!(training(&fit(&target("binary", json!({"smoothing": 0})), &rows)).concat(), [0.2; 100]);

    let rows = table([("c", integers([0; 100])), ("y", floats((0..100).map(|row| f64::from(row).sqrt())))]);
    let by_seed = |seed| {
        training(&fit(&with(target("continuous", json!({})), json!({"folds": {"count": 4, "seed": seed}})), &rows))
    };
    let mut sizes: HashMap<u64, usize> = HashMap::new();
    bits(&by_seed(1)).into_iter().for_each(|fold| *sizes.entry(fold).or_default() += 1);
    assert_eq!(sizes.into_values().collect::<Vec<_>>(), [25; 4]);
    assert!(by_seed(1) == by_seed(1) && by_seed(1) != by_seed(2));
}

#[test]
fn a_group_never_sees_its_own_labels() {
    let groups = || integers((0..90).map(|row| row % 30));
    let spec = with(target("continuous", json!({"smoothing": 0, "prior": -1})), json!({"folds": {"group": "g"}}));
    assert_eq!(training(&fit(&spec, &table([("c", groups()), ("g", groups()), ("y", groups())]))).concat(), [-1.0; 90]);
    assert_mentions(
        &fit_error(&spec, &table([("c", groups()), ("g", integers([1; 90])), ("y", groups())])),
        &["one fold"],
    );
}

#[test]
fn rows_that_are_equal_in_all_of_a_groups_columns_share_a_fold() {
    let long = "a long description ".repeat(300);
    let rows = table([
        ("g", integers((0..120).map(|row| row % 2))),
        ("h", texts((0..120).map(|row| format!("{long}{}", row % 40 / 2)))),
        ("c", integers((0..120).map(|row| row % 40))),
        ("y", integers(0..120)),
    ]);
    let by = |column: &str, group: Value| {
        let step = json!({"kind": "target", "columns": [column], "smoothing": 0, "prior": -1});
        with(supervised("continuous", json!([step])), json!({"folds": {"group": group}}))
    };
    assert_eq!(training(&fit(&by("c", json!(["g", "h"])), &rows)).concat(), [-1.0; 120]);
    // Rows that are equal in only one of them are spread over the folds.
    assert!(training(&fit(&by("g", json!(["g", "h"])), &rows)).concat().iter().all(|&mean| mean > 0.0));
    assert_eq!(training(&fit(&by("g", json!(["c"])), &rows)), training(&fit(&by("g", json!("c")), &rows)));
    assert_mentions(&fit_error(&by("c", json!([])), &rows), &["`folds.group` is empty"]);
    assert_mentions(&fit_error(&by("c", json!(["g", "k"])), &rows), &["column \"k\"", "no such column"]);
}

#[test]
fn equal_times_do_not_see_each_other_and_the_prior_is_of_earlier_rows() {
    let times = [
        integers([3, 1, 2, 2, 1]),
        integers([3, 1, 2, 2, 1].map(|time| (1 << 60) + time)),
        floats([0.5, -2.5, -0.0, 0.0, -2.5]),
        words("2026-01-02,2025-12-31T23:00,2026-01-01T09:00+09:00,2026-01-01 00:00Z,2025-12-31 23:00:00"),
    ];
    let spec = target("continuous", json!({"scheme": "expanding", "order": {"column": "t"}, "smoothing": 1}));
    let rows = |t| table([("c", words("p,p,p,q,q")), ("y", integers([99, 2, 8, 10, 4])), ("t", t)]);
    for t in times {
        assert_close(&training(&fit(&spec, &rows(t))).concat(), &[16.0 / 3.0, NAN, 2.5, 3.5, NAN], 1e-12);
    }
    assert_mentions(&fit_error(&spec, &rows(words("1,2,soon,4,5"))), &["column \"t\", row 3: \"soon\" is not a time"]);
    assert_mentions(&fit_error(&spec, &rows(words("1,2,3,,5"))), &["row 4", "missing"]);
    assert_mentions(&fit_error(&spec, &rows(words("1,2026-01-01,3,4,5"))), &["row 2", "mixes"]);
}

#[test]
fn auto_smoothing_has_the_least_leave_one_out_error_by_brute_force() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let effects: Vec<f64> = (0..25).map(|_| normal(rng) * seed as f64 / 6.0).collect();
        let c: Vec<usize> = (0..150).map(|_| (rng.f64().powi(2) * 25.0) as usize).collect();
        let y: Vec<f64> = c.iter().map(|&key| effects[key] + normal(rng)).collect();
        let mean = y.iter().sum::<f64>() / 150.0;
        let error = |m: f64| -> f64 {
            let others = |row: usize| {
                (0..150).filter(|&other| other != row && c[other] == c[row]).map(|other| y[other]).collect::<Vec<_>>()
            };
            (0..150)
                .map(|row| {
                    (y[row] - (others(row).iter().sum::<f64>() + m * mean) / (others(row).len() as f64 + m)).powi(2)
                })
                .sum()
        };
        let best = (-12..=28)
            .map(|k| 2f64.powf(f64::from(k) / 2.0))
            .map(|m| (m, error(m)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap()
            .0;
        let trained = fit(
            &target("continuous", json!({})),
            &table([("c", integers(c.iter().map(|&key| key as i64))), ("y", floats(y.clone()))]),
        );
        assert_close(&[learned(trained.plan(), 0)["m"].as_f64().unwrap()], &[best], 1e-12);
    }
}

#[test]
fn a_constant_target_gives_the_prior() {
    for smoothing in [json!("auto"), json!("scikit-learn"), json!(0)] {
        let trained = fit(
            &target("continuous", json!({"smoothing": smoothing})),
            &table([("c", integers((0..30).map(|row| row % 4))), ("y", floats([0.1; 30]))]),
        );
        assert_close(&training(&trained).concat(), &[0.1; 30], 1e-12);
        assert_close(&serve(trained.plan(), &table([("c", integers([1, 9]))])).concat(), &[0.1; 2], 1e-12);
    }
}

#[test]
fn later_steps_learn_from_the_out_of_fold_values() {
    let spec = supervised(
        "continuous",
        json!([{"kind": "target", "columns": ["c"], "smoothing": 1}, {"kind": "standard", "columns": ["c"]}]),
    );
    let features =
        training(&fit(&spec, &table([("c", integers((0..60).map(|row| row % 17))), ("y", integers(0..60))]))).concat();
    assert_close(
        &[features.iter().sum::<f64>() / 60.0, features.iter().map(|x| x * x).sum::<f64>() / 60.0],
        &[0.0, 1.0],
        1e-12,
    );
}

#[test]
fn a_later_step_reads_the_categories_that_an_encoding_replaced() {
    let rows = table([("c", words("a,a,b,b,a,a,b,b")), ("y", integers([0, 1, 2, 1, 0, 2, 1, 1]))]);
    let target = json!({"kind": "target", "columns": ["c"]});
    let frequency = json!({"kind": "frequency", "columns": ["c"], "suffix": "_share"});
    let scaled = json!({"kind": "standard", "columns": ["c"]});
    for kind in ["continuous", "multiclass"] {
        for steps in [json!([target, frequency]), json!([target, scaled, frequency])] {
            let trained = fit(&supervised(kind, steps), &rows);
            let shares = |rows: Vec<Vec<f64>>| rows.iter().map(|row| row[row.len() - 1]).collect::<Vec<_>>();
            assert_eq!(shares(training(&trained)), [0.5; 8]);
            assert_eq!(shares(serve(trained.plan(), &rows)), [0.5; 8]);
        }
    }
}

#[test]
fn an_encoding_becomes_a_category_only_through_bins() {
    let rows = table([("c", words("a,a,b,b,a,a,b,b")), ("y", integers([0, 1, 8, 9, 1, 0, 9, 8]))]);
    let target = json!({"kind": "target", "columns": ["c"], "suffix": "_te"});
    let scaled = json!({"kind": "standard", "columns": ["c_te"]});
    let bins = json!({"kind": "bins", "columns": ["c_te"], "count": 2, "strategy": "uniform"});
    let onehot = json!({"kind": "onehot", "columns": ["c_te"]});
    let cross = json!({"kind": "cross", "columns": ["c", "c_te"], "name": "both"});
    for steps in [json!([target, onehot]), json!([target, scaled, onehot]), json!([target, cross])] {
        assert_mentions(&fit_error(&supervised("continuous", steps), &rows), &["column \"c_te\"", "`bins`"]);
    }
    let trained = fit(&supervised("continuous", json!([target, bins, onehot])), &rows);
    assert_eq!(serve(trained.plan(), &rows.slice(1, 2)), [[1.0, 0.0], [0.0, 1.0]]);

    let in_place = json!([{"kind": "target", "columns": ["c"]}, with(bins, json!({"columns": ["c"]})), {"kind": "onehot", "columns": ["c"]}]);
    assert_eq!(names(fit(&supervised("continuous", in_place), &rows).plan()), ["c=0", "c=1"]);
}

#[test]
fn the_last_day_of_9999_is_a_time() {
    let step =
        json!({"kind": "target", "columns": ["c"], "scheme": "expanding", "order": {"column": "t"}, "smoothing": 0});
    let written = words("9999-12-31T23:59:59.999,2024-01-01,9999-12-31");
    let typed =
        arrow_cast::cast(&written, &arrow_schema::DataType::Timestamp(arrow_schema::TimeUnit::Microsecond, None));
    for times in [written, typed.unwrap()] {
        let rows = table([("c", words("p,p,p")), ("t", times), ("y", integers([100, 0, 2]))]);
        assert_close(&training(&fit(&supervised("continuous", json!([step])), &rows)).concat(), &[1.0, NAN, 0.0], 0.0);
    }
}
