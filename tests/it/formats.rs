//! What each format's release stored must open, whole, for ever. The scripts in `tests/formats` made these.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

fn unpacked(format: &std::path::Path) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["rows.csv", "features.csv", "churn.fit", "store.tar.gz"] {
        std::fs::copy(format.join(name), sandbox.path(name)).unwrap();
    }
    assert!(sandbox.program("tar").args(["-xzf", "store.tar.gz"]).status().unwrap().success());
    std::fs::rename(sandbox.path("store"), sandbox.path(".fitstore")).unwrap();
    sandbox
}

#[test]
fn every_stored_format_opens_whole_and_gives_the_same_bits() {
    let formats: Vec<_> = std::fs::read_dir(in_repository("tests/formats"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(!formats.is_empty());
    for format in formats {
        let sandbox = unpacked(&format);
        assert_eq!(sandbox.ok("check"), "sound: 2 versions and 1 journal record\n");
        sandbox.ok("verify rows.csv --request r1");
        sandbox.ok("verify rows.csv --request r1 --entity c1000");
        assert_eq!(
            ["test", "traffic"].map(|split| sandbox.json(&format!("drift churn@2 --split {split}"))["rows"].clone()),
            [60, 60]
        );
        let skill = &sandbox.json("drift churn@1 --split test")["encodings"][0];
        assert!(skill["training_r2"].is_f64() && skill["r2"].is_f64(), "{skill}");
        assert_eq!(sandbox.json_lines("alias history churn prod").len(), 2);
        assert_eq!(sandbox.json("show churn@1")["labels"], json!({"team": "growth"}));
        assert_eq!(sandbox.json("show churn@3")["spec"]["steps"][9]["smoothing"], "scikit-learn");
        assert_eq!(sandbox.json("resmooth churn@2 --with test --method pool")["version"], 4);

        assert_eq!(sandbox.json("import churn.fit --store new")["digest"], sandbox.json("show churn@prod")["digest"]);
        for source in ["churn@prod", "churn@1 --store new"] {
            assert_eq!(sandbox.ok(&format!("transform {source} rows.csv")), sandbox.read("features.csv"));
        }
    }
}

#[test]
fn a_newer_store_or_journal_is_refused_by_name() {
    let sandbox = unpacked(&in_repository("tests/formats/1"));
    let log = std::fs::read_dir(sandbox.path(".fitstore/journal")).unwrap().next().unwrap().unwrap().path();
    let mut frame = std::fs::read(&log).unwrap();
    let checksum = twox_hash::XxHash3_64::oneshot_with_seed(99, &frame[16..]).to_le_bytes();
    frame[3] = 99;
    frame[8..16].copy_from_slice(&checksum);
    std::fs::write(log, frame).unwrap();
    assert_mentions(&sandbox.fails("audit"), &["the journal has format 99", "Upgrade"]);
    sandbox.write(".fitstore/fitstore-format", "99\n");
    assert_mentions(&sandbox.fails("list"), &["the store has format 99", "Upgrade"]);
}

/// A sandbox with the stores `hub` and `follower` of format 1, and all that their release said of them.
fn fleet_of_format_1() -> Sandbox {
    let sandbox = Sandbox::new();
    shell(&sandbox, &format!("cp {}/* .; tar -xzf stores.tar.gz", in_repository("tests/formats/1/fleet").display()));
    sandbox
}

/// Asserts that `now` says all that the file `then` does. A later release may say more.
#[track_caller]
fn assert_says(sandbox: &Sandbox, now: Vec<Value>, then: &str) {
    fn within(then: &Value, now: &Value) -> bool {
        match (then, now) {
            (Value::Object(then), _) => then.iter().all(|(key, value)| within(value, &now[key])),
            (Value::Array(then), Value::Array(now)) => {
                then.len() == now.len() && then.iter().zip(now).all(|(a, b)| within(a, b))
            }
            _ => then == now,
        }
    }
    let then: Value = sandbox.read(then).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let now = Value::from(now);
    assert!(within(&then, &now), "{then}\n{now}");
}

#[track_caller]
fn assert_hub_is_whole(sandbox: &Sandbox) {
    assert_eq!(sandbox.ok("check --store hub"), "sound: 4 versions and 5 journal records\n");
    assert_says(sandbox, sandbox.json_lines("audit --store hub"), "hub-audit.jsonl");
}

#[test]
fn a_fleet_of_format_1_opens_whole_with_the_same_digests_and_bits() {
    let sandbox = fleet_of_format_1();
    assert_hub_is_whole(&sandbox);
    assert_says(&sandbox, sandbox.json_lines("audit --store follower"), "follower-audit.jsonl");
    assert_says(&sandbox, sandbox.json_lines("drift plan@1 --split traffic --store hub"), "traffic.json");
    for request in ["on-hub", "first", "second --entity c1000", "second-tenure"] {
        sandbox.ok(&format!("verify rows.csv --request {request} --store hub"));
    }
    for (reference, imported) in [("plan@1", "a"), ("plan@2", "b"), ("tenure@1", "c"), ("tenure@2", "d")] {
        assert_says(
            &sandbox,
            sandbox.json_lines(&format!("show {reference} --store hub")),
            &format!("{reference}.json"),
        );
        let drift = sandbox.json_lines(&format!("drift {reference} --split test --store hub"));
        assert_says(&sandbox, drift, &format!("{reference}-drift.json"));
        let version = sandbox.json(&format!("import {reference}.fit --store {imported}"));
        let by_digest = format!("{}@{}", version["pipeline"].as_str().unwrap(), version["digest"].as_str().unwrap());
        for store in ["hub", "follower", imported] {
            let features = sandbox.ok(&format!("transform {by_digest} rows.csv --store {store}"));
            assert_eq!(features, sandbox.read(&format!("{reference}.csv")));
        }
    }
    assert_eq!(sandbox.json("resmooth tenure@2 --smoothing 4 --store hub")["version"], 4);
}

#[test]
fn an_upgraded_follower_forwards_exactly_what_its_hub_lacks() {
    let sandbox = fleet_of_format_1();
    let hub = sandbox.serve("--store hub");
    for _ in 0..2 {
        follow(&sandbox, "follower", &hub.address, "").stop();
    }
    let requests = ["on-hub", "first", "first-tenure", "second", "second-tenure", "unsent"];
    assert_eq!(audited(&sandbox, "hub"), BTreeMap::from(requests.map(|id| (id.to_owned(), 1))));
    assert_eq!(sandbox.json("drift tenure@1 --split traffic --store hub")["rows"], 40);
    assert_says(&sandbox, sandbox.json_lines("drift plan@1 --split traffic --store hub"), "traffic.json");
    sandbox.ok("check --store hub");
}

#[test]
fn records_of_format_1_that_a_follower_has_removed_are_a_hole_only_if_its_hub_lacks_them() {
    let sandbox = fleet_of_format_1();
    let hub = sandbox.serve("--store hub");
    follow(&sandbox, "follower", &hub.address, "").stop();
    let follower = follow(&sandbox, "follower", &hub.address, "--retain-size 1");
    eventually(|| follower.log().contains("removed records 1 to 5"));
    follower.stop();
    sandbox.ok("check --store hub");

    shell(&sandbox, "mkdir restored; tar -xzf stores.tar.gz -C restored");
    follow(&sandbox, "follower", &sandbox.serve("--store restored/hub").address, "").stop();
    assert_mentions(&sandbox.exits(3, "check --store restored/hub").0, &["lacks record 5 of the follower"]);
}

#[test]
fn a_store_is_upgraded_or_untouched_wherever_kill_9_falls() {
    let sandbox = fleet_of_format_1();
    shell(&sandbox, "cp -a hub released");
    let start = Instant::now();
    sandbox.ok("list --store hub");
    let whole = start.elapsed();
    let mut rng = fastrand::Rng::with_seed(12);
    for _ in 0..30 {
        shell(&sandbox, "rm -r hub; cp -a released hub");
        let mut upgrade = sandbox.command("list --store hub").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::mul_f64(whole, rng.f64()));
        upgrade.kill().unwrap();
        upgrade.wait().unwrap();
        if sandbox.read("hub/fitstore-format") == "1\n" {
            shell(&sandbox, "for part in catalog journal objects; do diff -r released/$part hub/$part; done");
        }
        assert_hub_is_whole(&sandbox);
    }
}

#[test]
fn damage_in_a_store_of_format_1_is_named_and_frees_no_number() {
    let sandbox = fleet_of_format_1();
    flip_a_bit(&only_file(&sandbox, "hub/journal"), 50);
    shell(&sandbox, "cp -a hub emptied; : > emptied/catalog/db; cp -a hub rolled-back");
    assert_mentions(&sandbox.exits(3, "check --store hub").0, &["lacks record 1", "4 journal records"]);
    assert_mentions(&sandbox.fails("list --store emptied"), &["catalog/db is empty or missing", "restore a backup"]);

    let db = std::fs::read(sandbox.path("rolled-back/catalog/db")).unwrap();
    let second = memchr::memmem::find(&db, b"version/tenure/00000000000000000002").unwrap();
    flip_a_bit(&sandbox.path("rolled-back/catalog/db"), second);
    assert_mentions(&sandbox.exits(3, "check --store rolled-back").0, &["the catalog lacks tenure@2"]);
    assert!(sandbox.json("resmooth tenure@1 --smoothing 4 --store rolled-back")["version"].as_u64() > Some(3));
}
