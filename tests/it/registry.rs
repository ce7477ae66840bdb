//! Versions, references, aliases and deletion.

use serde_json::{Value, json};

use crate::support::*;

fn version_of(sandbox: &Sandbox, reference: &str) -> Value {
    sandbox.json(&format!("show {reference}"))["version"].clone()
}

#[test]
fn the_same_fit_is_one_version_with_one_digest_in_every_store() {
    let sandbox = Sandbox::with_churn();
    let elsewhere = Sandbox::with_sample();
    let again = sandbox.json("fit churn train.csv --spec spec.toml --label run=2");
    assert_eq!(
        (&again["version"], &again["parent"], &again["rows"], &again["labels"]),
        (&json!(1), &Value::Null, &json!(1000), &json!({}))
    );
    assert_eq!(elsewhere.json("fit renamed train.csv --spec spec.toml")["digest"], again["digest"]);
    sandbox.refit_churn();
    assert_ne!(sandbox.json("show churn@2")["digest"], again["digest"]);
}

#[test]
fn every_kind_of_reference_resolves_and_a_fit_moves_no_alias() {
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    let digest = sandbox.json("show churn@1")["digest"].as_str().unwrap().to_owned();
    for (selector, number) in [("2", 2), ("latest", 2), ("prod", 1), (&digest[..], 1), (&digest[..11], 1)] {
        assert_eq!(version_of(&sandbox, &format!("churn@{selector}")), number);
    }
    assert_mentions(&sandbox.fails("show churn"), &["its versions are 1, 2", "fitstore alias set churn default 2"]);
    sandbox.ok("alias set churn default prod");
    assert_eq!(version_of(&sandbox, "churn"), 1);

    let bad = [
        ("chrun@1", "the store has \"churn\""),
        ("churn@3", "versions are 1, 2"),
        ("churn@b3:12", "at least 8"),
        ("a/b@1", "not a valid pipeline name"),
    ];
    for (reference, cause) in bad {
        assert_mentions(&sandbox.fails(&format!("show {reference}")), &[cause]);
    }
    for alias in ["latest", "7"] {
        assert_mentions(&sandbox.fails(&format!("alias set churn {alias} 1")), &["cannot be an alias"]);
    }
}

#[test]
fn rollback_goes_back_move_by_move_and_history_says_what_was_meant_when() {
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    sandbox.ok("resmooth churn@1 --smoothing 1");
    for command in
        ["set churn prod 2", "set churn prod 2", "set churn prod 3", "rollback churn prod", "rollback churn prod"]
    {
        sandbox.ok(&format!("alias {command}"));
    }
    assert_mentions(&sandbox.fails("alias rollback churn prod"), &["no earlier version"]);
    let history = sandbox.json_lines("alias history churn prod");
    let moves: Vec<String> =
        history.iter().map(|entry| format!("{} {}", entry["action"].as_str().unwrap(), entry["version"])).collect();
    assert_eq!(moves, ["set 1", "set 2", "set 3", "rollback 2", "rollback 1"]);
    for entry in &history {
        assert_eq!(&sandbox.json(&format!("alias history churn prod --at {}", entry["time"].as_str().unwrap())), entry);
    }
    assert_mentions(&sandbox.fails("alias history churn prod --at 2020-01-01"), &["meant nothing"]);
}

#[test]
fn an_alias_needs_force_to_change_the_features() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("fewer.toml", sandbox.read("spec.toml").replace("[\"plan\"]", "[\"plan\"]\nmax_categories = 2"));
    let (stdout, stderr) = sandbox.exits(1, "fit churn train.csv --spec fewer.toml --alias prod");
    assert_mentions(&(stdout + &stderr), &["stored churn@2", "added \"plan=(other)\"", "--force"]);
    assert_eq!(version_of(&sandbox, "churn@prod"), 1);
    assert_mentions(
        &sandbox.ok("diff churn@1 churn@2"),
        &["removed \"plan=plus\", \"plan=premium\"", "steps.3.max_categories"],
    );
    sandbox.ok("alias set churn prod 2 --force");
    assert_eq!(version_of(&sandbox, "churn@prod"), 2);
}

#[test]
fn delete_protects_aliases_children_and_the_audit_trail() {
    let sandbox = Sandbox::with_churn();
    let before = sandbox.json("show churn@1");
    assert_mentions(&sandbox.fails("delete churn@1 --force"), &["\"prod\" points to"]);
    sandbox.ok("alias remove churn prod");
    sandbox.ok("resmooth churn@1 --smoothing 1");
    assert_mentions(&sandbox.fails("delete churn@1"), &["parent of version 2", "--force"]);
    sandbox.ok("delete churn@2");
    sandbox.ok("transform churn@1 new.csv --request-id r");
    assert_mentions(&sandbox.fails("delete churn@1"), &["in the journal", "--force"]);
    sandbox.ok("delete churn@1 --force");

    let tombstone = sandbox.json("show churn@1");
    for kept in ["digest", "spec", "source", "create_time"] {
        assert_eq!(tombstone[kept], before[kept]);
    }
    assert_eq!(sandbox.json("audit --request r")["digest"], before["digest"]);
    for refused in [
        "transform churn@1 new.csv",
        "verify new.csv --request r",
        "alias rollback churn prod",
        "explain churn@1 new.csv",
    ] {
        assert_mentions(&sandbox.fails(refused), &["churn@1 was deleted"]);
    }
    assert_eq!(std::fs::read_dir(sandbox.path(".fitstore/objects")).unwrap().count(), 0);
    assert_eq!(sandbox.json("fit churn train.csv --spec spec.toml")["version"], 3);
}

#[test]
fn an_export_imports_under_the_next_number_with_its_digest_verified() {
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    sandbox.ok("export churn@2 -o two.fit");
    let imported = sandbox.json("import two.fit --store other");
    assert_eq!((&imported["version"], &imported["digest"]), (&json!(1), &sandbox.json("show churn@2")["digest"]));
    assert_eq!(sandbox.ok("transform churn@1 new.csv --store other"), sandbox.ok("transform churn@2 new.csv"));

    let bytes = std::fs::read(sandbox.path("two.fit")).unwrap();
    for (at, cause) in
        [(0, "not a fitstore export"), (13, "Upgrade fitstore"), (40, "checksum"), (bytes.len() - 9, "have the digest")]
    {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        sandbox.write("damaged.fit", damaged);
        assert_mentions(&sandbox.fails("import damaged.fit --store other"), &[cause]);
    }
}

/// sled never syncs the side files that it puts large values in, so it must never need one.
#[test]
fn large_values_stay_out_of_sled() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", (0..3000).fold("c\n".to_owned(), |text, row| text + &format!("key-{row}\n")));
    sandbox.write("spec.json", step(json!({"kind": "frequency", "columns": ["c"]})).to_string());
    for (pipeline, size) in (0..24).zip([3500, 9000].into_iter().cycle()) {
        sandbox.ok(&format!("fit p{pipeline} rows.csv --spec spec.json --label note={}", "x".repeat(size)));
    }
    assert_eq!(std::fs::read_dir(sandbox.path(".fitstore/catalog/blobs")).map_or(0, Iterator::count), 0);
    assert_eq!(sandbox.json("show p23@1")["labels"]["note"].as_str().unwrap().len(), 9000);
}

#[test]
fn rolling_back_to_a_deleted_version_says_what_to_do() {
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    sandbox.ok("alias set churn prod 2");
    sandbox.ok("delete churn@1");
    assert_mentions(&sandbox.fails("alias rollback churn prod"), &["churn@1 was deleted", "fitstore alias set"]);
}

#[test]
fn an_alias_does_not_move_to_features_that_mean_something_else_unless_forced() {
    let sandbox = Sandbox::new();
    for kind in ["ordinal", "frequency"] {
        sandbox.write(&format!("{kind}.json"), step(serde_json::json!({"kind": kind, "columns": ["c"]})).to_string());
    }
    for (name, rows) in [("first", "b\nc"), ("more", "c\nb\nd"), ("earlier", "a\nb\nc")] {
        sandbox.write(&format!("{name}.csv"), format!("c\n{rows}\n"));
    }
    sandbox.ok("fit m first.csv --spec ordinal.json --alias prod");
    sandbox.ok("fit m more.csv --spec ordinal.json --alias prod");
    let change = "the code 0 was \"b\" and is now \"a\"";
    assert_mentions(&sandbox.fails("fit m earlier.csv --spec ordinal.json --alias prod"), &[change, "--force"]);
    assert_mentions(&sandbox.ok("diff m@2 m@3"), &[change]);
    sandbox.ok("fit m more.csv --spec frequency.json");
    assert_mentions(&sandbox.fails("alias set m prod 4"), &["`ordinal` is now the output of `frequency`"]);
    assert_eq!(sandbox.json("show m@prod")["version"], 2);
    sandbox.ok("alias set m prod 3 --force");
    assert_mentions(&sandbox.fails("alias rollback m prod"), &["--force"]);
    assert_eq!(sandbox.json("alias rollback m prod --force")["version"], 2);
}
