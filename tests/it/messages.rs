//! What a command says of ordinary mistakes.

use serde_json::json;

use crate::support::*;

#[test]
fn a_mistake_in_a_json_spec_is_a_json_error() {
    let sandbox = Sandbox::with_sample();
    let cases = [
        ("// ages\n{\"steps\": []}", "line 1 column 1"),
        ("\"steps\": []}", "line 1 column 8"),
        ("{\"steps\": [],}", "trailing comma"),
        ("{\"steps\": [{\"columns\": [\"age\"], \"columns\": [\"spend\"]}]}", "\"columns\" is given twice"),
    ];
    for (text, cause) in cases {
        sandbox.write("spec.JSON", text);
        assert_mentions(&sandbox.fails("fit p train.csv --spec spec.JSON"), &["not valid JSON", cause]);
    }
}

#[test]
fn a_spec_error_quotes_the_users_own_text() {
    let sandbox = Sandbox::with_sample();
    let cases = [
        (json!({"kind": "impute", "strategy": "battlefield"}), "`battlefield`"),
        (json!({"kind": "standard", "scale": "field"}), "\"field\""),
        (json!({"kind": "frequency", "fields": 1}), "unknown option `fields`, there are no options"),
    ];
    for (options, quoted) in cases {
        sandbox.write("spec.json", step(with(options, json!({"columns": ["age"]}))).to_string());
        assert_mentions(&sandbox.fails("fit p train.csv --spec spec.json"), &[quoted]);
    }
}

#[test]
fn an_observed_label_that_training_lacked_lists_the_training_classes() {
    let cases = [
        (json!({"type": "binary", "positive": ">50K"}), ["<=50K", ">50K"]),
        (json!({"type": "binary"}), ["0", "1"]),
        (json!({"type": "multiclass"}), ["<=50K", ">50K"]),
    ];
    for (target, [low, high]) in cases {
        let sandbox = Sandbox::new();
        let steps = json!([{"kind": "target", "columns": ["k"], "scheme": "plain"}]);
        sandbox.write("spec.json", json!({"target": with(target, json!({"column": "y"})), "steps": steps}).to_string());
        sandbox.write("train.csv", format!("k,y\na,{low}\nb,{high}\n"));
        sandbox.write("test.csv", "k,y\na,<=50K.\nb,>50K.\n");
        sandbox.ok("fit p train.csv --spec spec.json");
        let error = sandbox.fails("observe p@1 test.csv --split test");
        assert_mentions(
            &error,
            &[&format!("row 1: \"<=50K.\" is not one of the training classes, {low:?}, {high:?}.")],
        );
        assert!(!error.contains("multiclass") && !error.contains("positive"), "{error}");
    }
}

#[test]
fn labels_that_a_repeated_fit_cannot_keep_are_named() {
    let sandbox = Sandbox::with_sample();
    for command in ["fit p train.csv --spec spec.toml", "resmooth p@1 --smoothing 3"] {
        let notes = |labels: &str| sandbox.exits(0, &format!("{command} {labels}")).1;
        assert_eq!(notes("--label run=1 --label by=ana"), "");
        assert_eq!(notes("--label run=1"), "");
        assert_mentions(&notes("--label run=2 --label by=ana --label new=x"), &["not kept: \"new=x\", \"run=2\"\n"]);
    }
}

#[test]
fn a_hub_on_a_unix_socket_is_refused() {
    let error = Sandbox::new().fails("serve --no-tcp --until-stdin-closes --follow unix:hub.sock");
    assert_mentions(&error, &["is not a TCP address", "HOST:PORT"]);
}

#[test]
fn a_label_that_spells_missing_is_named_as_that() {
    let sandbox = Sandbox::new();
    let steps = json!([{"kind": "target", "columns": ["k"]}]);
    let time = json!({"column": "time", "label_delay": "0d"});
    let spec = json!({"target": {"column": "y", "type": "binary"}, "time": time, "steps": steps});
    sandbox.write("spec.json", spec.to_string());
    sandbox.write("train.csv", "time,k,y\n2026-03-01,a,0\n2026-03-02,a,1\n");
    sandbox.write("later.csv", "time,k,y\n2026-03-03,a,NA\n");
    sandbox.ok("fit p train.csv --spec spec.json");
    for command in ["fit p later.csv --spec spec.json", "update p@1 later.csv"] {
        assert_mentions(&sandbox.fails(command), &["\"NA\" is not a label", "`missing`"]);
    }
}

#[test]
fn a_short_retention_must_be_forced() {
    let sandbox = Sandbox::with_churn();
    assert_mentions(
        &sandbox.fails("serve --retain-for 18m --no-tcp --until-stdin-closes"),
        &["18m", "`mo`", "--force"],
    );
    for age in ["7y", "18mo", "1d", "18m --force"] {
        sandbox.serve(&format!("--retain-for {age}")).stop();
    }
}
