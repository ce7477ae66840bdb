//! Children made from recorded splits, through the command line and the store.

use fastrand::Rng;
use fitstore_core::digest::Digest;
use fitstore_core::monitor::Resmoothing;
use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::Plan;
use serde_json::{Value, json};

use crate::support::*;

fn worked_example(options: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let step = with(json!({"kind": "target", "columns": ["c"], "smoothing": 2}), options);
    sandbox.write("spec.json", supervised("continuous", json!([step])).to_string());
    sandbox.write("train.csv", "c,y\np,2\np,4\np,6\nq,12\n");
    sandbox.write("test.csv", "c,y\nq,14\nq,16\nq,18\nr,10\n");
    sandbox.write("blind.csv", "c\nq\nq\nq\nr\n");
    sandbox.write("ask.csv", "c\np\nq\nr\nz\n");
    sandbox.ok("fit m train.csv --spec spec.json");
    sandbox.ok("observe m@1 test.csv --split test");
    // Nothing below may need the rows.
    std::fs::remove_file(sandbox.path("train.csv")).unwrap();
    sandbox
}

/// The child that `arguments` make, and its encodings of p, q, r and z.
fn child(sandbox: &Sandbox, arguments: &str) -> (Value, Vec<f64>) {
    let child = sandbox.json(&format!("resmooth {arguments}"));
    let served = sandbox.ok(&format!("transform m@{} ask.csv", child["version"]));
    (child, served.lines().skip(1).map(|line| line.parse().unwrap()).collect())
}

#[test]
fn each_method_gives_the_worked_example() {
    let sandbox = worked_example(json!({}));
    let methods = [
        ("mix", [5.828571, 9.714286, 8.571429, 8.571429]),
        ("mean", [6.5, 10.833333, 10.25, 10.25]),
        ("pool", [6.5, 13.416667, 10.166667, 10.25]),
        ("shift", [12.1, 15.75, 12.5, 13.75]),
    ];
    // From a pooled child the result is the same, because a split that is named again counts once.
    for parent in [1, 4] {
        for (method, expected) in methods {
            let (made, encodings) = child(&sandbox, &format!("m@{parent} --with test --method {method}"));
            assert_close(&encodings, &expected, 1e-6);
            assert_eq!(
                (&made["parent"], &made["resmoothing"]["used_labels"]),
                (&json!(parent), &json!(method != "mix"))
            );
            assert_close(
                &[made["encodings"][0]["unseen_change"].as_f64().unwrap_or(0.0)],
                &[(expected[3] - if parent == 1 { 6.0 } else { 10.25 }).abs()],
                1e-6,
            );
        }
    }
    for shown in [
        "show m@5",
        "list m",
        "diff m@1 m@5",
        "explain m@5 ask.csv",
        "drift m@5 --split test",
        "transform m@5 ask.csv -o out.csv",
    ] {
        assert_mentions(&sandbox.ok(shown), &["used the labels of test"]);
    }
    assert!(!sandbox.ok("show m@2").contains("used the labels"));
}

#[test]
fn a_new_m_alone_needs_no_split_and_is_kept_by_later_children() {
    let sandbox = worked_example(json!({}));
    let (made, encodings) = child(&sandbox, "m@1 --smoothing 0");
    assert_eq!((encodings, &made["spec"]["steps"][0]["smoothing"]), (vec![4.0, 12.0, 6.0, 6.0], &json!(0.0)));
    assert_eq!(child(&sandbox, "m@2 --with test --method pool").1, [4.0, 15.0, 10.0, 10.25]);
    assert_mentions(&sandbox.fails("resmooth m@1"), &["nothing to re-smooth with"]);
    assert_mentions(&sandbox.fails("resmooth m@1 --smoothing lots"), &["\"lots\" is not a smoothing"]);
    assert_mentions(&sandbox.fails("resmooth m@1 --with tset"), &["no split \"tset\"", "\"test\""]);
}

#[test]
fn a_pinned_prior_stays_pinned() {
    let sandbox = worked_example(json!({"prior": 1}));
    for method in ["mix", "mean", "pool", "shift"] {
        assert_eq!(child(&sandbox, &format!("m@1 --with test --method {method}")).1[3], 1.0);
    }
}

#[test]
fn mix_needs_no_labels_and_can_use_traffic() {
    let sandbox = worked_example(json!({}));
    assert_eq!(sandbox.json("observe m@1 blind.csv --split blind")["labelled_rows"], 0);
    sandbox.ok("transform m@1 blind.csv");
    for split in ["blind", "traffic"] {
        assert_close(
            &child(&sandbox, &format!("m@1 --with {split}")).1,
            &[5.828571, 9.714286, 8.571429, 8.571429],
            1e-6,
        );
        assert_mentions(
            &sandbox.fails(&format!("resmooth m@1 --with {split} --method pool")),
            &["needs labels", split],
        );
    }
}

#[test]
fn the_same_rows_count_once_and_others_need_append_or_replace() {
    let sandbox = worked_example(json!({}));
    sandbox.write("same.csv", "Y;C\r\n14.0;q\r\n16;q\r\n18;q\r\n10;r\r\n");
    sandbox.write("more.csv", "c,y\ns,0\nr,20\n");
    let (before, pooled) = child(&sandbox, "m@1 --with test --method pool");
    for again in ["m@1 same.csv --split test", "m@2 same.csv --split test --append"] {
        assert_eq!(
            (&sandbox.json(&format!("observe {again}"))["changed"], &sandbox.json(&format!("observe {again}"))["rows"]),
            (&json!(false), &json!(4))
        );
    }
    assert_mentions(&sandbox.fails("observe m@1 more.csv --split test"), &["--append", "--replace"]);
    assert_eq!(sandbox.json("observe m@2 more.csv --split test --append")["rows"], 6);
    assert_close(&child(&sandbox, "m@1 --with test --method pool").1, &[6.48, 13.4, 12.6, 10.2], 1e-9);
    assert_eq!(sandbox.json("observe m@1 more.csv --split test --replace")["rows"], 2);
    // The first child kept its own copy.
    assert_eq!(sandbox.json("show m@2")["digest"], before["digest"]);
    assert_eq!(sandbox.ok("transform m@2 ask.csv").lines().nth(3).unwrap().parse(), Ok(pooled[2]));
    for reserved in ["train", "traffic"] {
        assert_mentions(&sandbox.fails(&format!("observe m@1 more.csv --split {reserved}")), &["records itself"]);
    }
}

fn labelled(rng: &mut Rng, rows: usize, keys: std::ops::Range<u8>, classes: u8) -> arrow_array::RecordBatch {
    let c: Vec<u8> = (0..rows).map(|_| rng.u8(keys.clone())).collect();
    let y = c.iter().map(|&key| i64::from((key / 10 + u8::from(rng.u8(..4) == 0)) % classes)).collect::<Vec<_>>();
    table([
        ("c", integers(c.into_iter().map(i64::from))),
        ("d", integers((0..rows as i64).map(|row| row % 3))),
        ("y", integers(y)),
    ])
}

fn resmoothed(plan: &Plan, split: &arrow_array::RecordBatch, method: Method) -> Plan {
    let how = Resmoothing { splits: vec![("test".into(), observe(plan, split))], method, ..Resmoothing::default() };
    Plan::new(plan.resmooth(Digest::of(b"parent"), how).unwrap()).unwrap()
}

#[test]
fn pool_matches_a_fresh_fit_on_both_files() {
    for (kind, classes, smoothing) in [
        ("binary", 2, json!(3)),
        ("multiclass", 3, json!(3)),
        ("continuous", 5, json!(0.5)),
        ("continuous", 5, json!("scikit-learn")),
    ] {
        let rng = &mut Rng::with_seed(3);
        let train = labelled(rng, 300, 0..40, classes);
        let test = labelled(rng, 9000, 20..60, classes);
        let ask = labelled(rng, 200, 0..70, classes);
        let columns = if classes == 3 { json!(["cd"]) } else { json!(["c", "cd"]) };
        let steps = json!([{"kind": "cross", "columns": ["c", "d"], "name": "cd"}, {"kind": "target", "columns": columns, "smoothing": smoothing}]);
        let spec = supervised(kind, steps);
        let pooled = resmoothed(fit(&spec, &train).plan(), &test, Method::Pool);
        assert_close(
            &serve(&pooled, &ask).concat(),
            &serve(fit(&spec, &concat(&[train, test])).plan(), &ask).concat(),
            1e-9,
        );
    }
}

#[test]
fn shifted_class_encodings_are_probabilities_and_other_steps_stay() {
    for (kind, classes) in [("binary", 2), ("multiclass", 3)] {
        let rng = &mut Rng::with_seed(4);
        let train = labelled(rng, 400, 0..30, classes);
        let ask = labelled(rng, 100, 0..50, classes);
        let all_ones = table([("c", integers((0..200).map(|row| row % 45))), ("y", integers([1; 200]))]);
        let parent = fit(
            &supervised(
                kind,
                json!([{"kind": "frequency", "columns": ["c"], "suffix": "_f"}, {"kind": "target", "columns": ["c"]}]),
            ),
            &train,
        );
        let before = serve(parent.plan(), &ask);
        let after = serve(&resmoothed(parent.plan(), &all_ones, Method::Shift), &ask);
        for (before, after) in before.iter().zip(&after) {
            assert!(before[0] == after[0] && after[1..].iter().all(|p| (0.0..=1.0).contains(p)));
            assert!(classes == 2 || (after[1..].iter().sum::<f64>() - 1.0).abs() < 1e-12);
        }
        assert!(after.iter().flat_map(|row| &row[1..]).any(|&p| p == 0.0 || p == 1.0), "some value needed clamping");
    }
}

#[test]
fn rows_observed_through_a_parent_and_its_pooled_child_count_once() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", supervised("continuous", json!([{"kind": "target", "columns": ["c"]}])).to_string());
    sandbox.write("train.csv", "c,y\np,1\np,2\nq,3\nq,4\np,5\nq,6\n");
    sandbox.write("a.csv", "c,y\nr,1\nt,2\n");
    sandbox.write("b.csv", "c,y\ns,1\nr,3\n");
    sandbox.ok("fit t train.csv --spec spec.json");
    sandbox.ok("observe t@1 a.csv --split a");
    sandbox.ok("resmooth t@1 --with a --method pool");
    sandbox.ok("observe t@1 b.csv --split b");
    sandbox.ok("observe t@2 b.csv --split b --append");
    assert_eq!(sandbox.json("drift t@1 --split b")["rows"], 2);
}

/// A fit of 10 rows whose label is 0, and splits of 100 ones and 20 twos.
fn three_months() -> Sandbox {
    let sandbox = Sandbox::new();
    let step = json!({"kind": "target", "columns": ["c"], "smoothing": 0});
    sandbox.write("spec.json", supervised("continuous", json!([step])).to_string());
    for (name, row, rows) in [("train", "p,0\n", 10), ("first", "p,1\n", 100), ("second", "p,2\n", 20)] {
        sandbox.write(&format!("{name}.csv"), format!("c,y\n{}", row.repeat(rows)));
    }
    sandbox.write("ask.csv", "c\np\n");
    sandbox.ok("fit m train.csv --spec spec.json");
    sandbox.ok("observe m@1 first.csv --split first");
    sandbox.ok("observe m@1 second.csv --split second");
    sandbox
}

/// Asserts the n and S of the child that `arguments` make, and gives it.
#[track_caller]
fn assert_sums(sandbox: &Sandbox, arguments: &str, sums: &str) -> Value {
    let child = sandbox.json(&format!("resmooth {arguments}"));
    let explained = sandbox.ok(&format!("explain m@{} ask.csv", child["version"]));
    assert!(sums.split(' ').all(|sum| explained.contains(&format!("{sum} "))), "{explained}");
    child
}

#[test]
fn a_child_keeps_its_parents_splits_and_each_counts_once() {
    let sandbox = three_months();
    assert_sums(&sandbox, "m@1 --with first --method pool", "n=110 S=100");
    let both = assert_sums(&sandbox, "m@2 --with second --method pool", "n=130 S=140");
    assert_eq!(both["resmoothing"]["splits"], json!(["first", "second"]));
    assert_sums(&sandbox, "m@3 --with first --with second --with first --method pool", "n=130 S=140");
    assert_sums(&sandbox, "m@3 --smoothing 5", "n=130 S=140");
    assert_sums(&sandbox, "m@2 --with second --method pool --from-training", "n=30 S=40");
    assert_sums(&sandbox, "m@3 --from-training", "n=10 S=0");
    assert_mentions(&sandbox.fails("resmooth m@1 --from-training"), &["nothing to re-smooth with"]);

    // The copy stays as it was until the split is named again, and travels with the child.
    sandbox.ok("observe m@1 train.csv --split first --append");
    assert_sums(&sandbox, "m@2 --with second --method pool", "n=130 S=140");
    assert_sums(&sandbox, "m@3 --with first --method pool", "n=140 S=140");
    sandbox.ok("export m@3 -o child.fit");
    sandbox.ok("import child.fit --store elsewhere");
    sandbox.ok("resmooth m@1 --smoothing 1 --store elsewhere");
    assert_mentions(&sandbox.ok("explain m@2 ask.csv --store elsewhere"), &["n=130 "]);
}

#[test]
fn a_kept_split_keeps_its_own_method() {
    let sandbox = three_months();
    assert_sums(&sandbox, "m@1 --with first --method pool", "n=110 S=100");
    sandbox.ok("transform m@2 ask.csv");
    let mixed = assert_sums(&sandbox, "m@2 --with traffic", "n=110 S=100");
    assert_eq!(mixed["resmoothing"]["labels_used"], json!(["first"]));
    assert_mentions(
        &sandbox.ok("show m@3"),
        &["by pool with first, by mix with traffic", "the labels of first, which"],
    );
    assert_sums(&sandbox, "m@3 --with second --method pool", "n=130 S=140");
    assert_sums(&sandbox, "m@2 --with second --method mean", "n=110 S=100 prior=1.07692");
    // Labels that the parent left alone are not taken up.
    let blind = assert_sums(&sandbox, "m@1 --with first", "n=10 S=0")["version"].clone();
    assert_sums(&sandbox, &format!("m@{blind} --with second --method pool"), "n=30 S=40");
}

#[test]
fn a_childs_traffic_adds_to_that_of_its_parent() {
    let sandbox = worked_example(json!({}));
    sandbox.write("half.csv", "c\nq\n");
    sandbox.write("rest.csv", "c\nq\nq\nr\n");
    sandbox.ok("transform m@1 half.csv");
    sandbox.ok("resmooth m@1 --with traffic");
    sandbox.ok("transform m@2 rest.csv");
    assert_close(&child(&sandbox, "m@2 --with traffic").1, &[5.828571, 9.714286, 8.571429, 8.571429], 1e-6);
}

#[test]
fn the_command_observes_weights_and_serves_without_them() {
    let sandbox = three_months();
    let mut spec = supervised("continuous", json!([{"kind": "target", "columns": ["c"], "smoothing": 0}]));
    spec["target"]["weight"] = json!("w");
    sandbox.write("spec.json", spec.to_string());
    sandbox.write("weighted.csv", "c,y,w\np,1,0.5\np,3,2\n");
    sandbox.ok("fit m weighted.csv --spec spec.json");
    sandbox.ok("observe m@2 weighted.csv --split again");
    assert_sums(&sandbox, "m@2 --with again --method pool", "n=5 S=13");
    assert_mentions(&sandbox.fails("observe m@2 first.csv --split first"), &["Labels need their weights"]);
}
