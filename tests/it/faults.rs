//! Crashes, and damage to a version or the journal.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

async fn kill_9(rounds: u64) {
    let sandbox = Sandbox::new();
    let mut acknowledged = Acknowledged::default();
    let mut rng = fastrand::Rng::with_seed(9);
    for round in 0..rounds {
        let (server, client) = start_with_a_fit(&sandbox, "store").await;
        let kill = async {
            tokio::time::sleep(Duration::from_micros(rng.u64(..150_000))).await;
            drop(server);
        };
        tokio::join!(acknowledged.work(&client, round, 10_000), kill);
    }
    println!(
        "{} versions, {} moves and {} requests",
        acknowledged.versions.len(),
        acknowledged.moves.len(),
        acknowledged.requests.len()
    );
    assert!(!acknowledged.versions.is_empty() && !acknowledged.moves.is_empty() && !acknowledged.requests.is_empty());
    let (_server, client) = start_with_a_fit(&sandbox, "store").await;
    acknowledged.assert_kept(&client).await;
}

#[tokio::test]
async fn kill_9_loses_nothing_acknowledged() {
    kill_9(12).await;
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn long_kill_9_two_hundred_times() {
    kill_9(200).await;
}

#[test]
fn a_damaged_version_is_refused_by_name_while_the_others_serve() {
    // In the first a fit has a file of its own, and in the second its record does.
    for (column, label) in [("customer", 1), ("plan", 5000)] {
        let sandbox = Sandbox::with_churn();
        sandbox.write("other.json", step(json!({"kind": "frequency", "columns": [column]})).to_string());
        sandbox.ok(&format!("fit churn train.csv --spec other.json --alias next --label note={}", "x".repeat(label)));
        assert_eq!(sandbox.ok("check"), "sound: 2 versions and 0 journal records\n");
        flip_a_bit(&only_file(&sandbox, ".fitstore/objects"), 2000);

        let _server = sandbox.serve("");
        for reference in ["churn@2", "churn@next", "churn@latest"] {
            assert_mentions(
                &sandbox.fails(&format!("transform {reference} new.csv")),
                &["cannot load churn@2", "fails its checksum"],
            );
        }
        sandbox.ok("transform churn@prod new.csv");
        assert_mentions(&sandbox.exits(3, "check").0, &["damaged: cannot load churn@2", "sound: 1 version"]);
        assert_eq!(sandbox.json("resmooth churn@1 --smoothing 1")["version"], 3);
        assert_mentions(&sandbox.fails("alias set churn next 1"), &["cannot load churn@2", "--force"]);
        sandbox.ok("alias set churn next 1 --force");
    }
}

#[test]
fn a_damaged_version_or_split_is_mended_from_the_bytes_at_hand() {
    for (column, label) in [("customer", 1), ("plan", 5000)] {
        let sandbox = Sandbox::with_sample();
        sandbox.write("other.json", step(json!({"kind": "frequency", "columns": [column]})).to_string());
        let fit = format!("fit churn train.csv --spec other.json --alias prod --label note={}", "x".repeat(label));
        sandbox.ok(&fit);
        sandbox.ok("export churn@1 -o churn.fit");
        for mend in [&fit, "import churn.fit"] {
            flip_a_bit(&only_file(&sandbox, ".fitstore/objects"), 2000);
            assert_mentions(&sandbox.exits(3, "repair").0, &["cannot load churn@1", "importing"]);
            assert_mentions(&sandbox.exits(0, mend).1, &["churn@1 was damaged, and is now mended"]);
            assert_eq!(sandbox.ok("check"), "sound: 1 version and 0 journal records\n");
        }
        if column == "customer" {
            let server = sandbox.serve("");
            let fit_file = only_file(&sandbox, ".fitstore/objects");
            std::fs::remove_file(&fit_file).unwrap();
            assert_mentions(&sandbox.ok("repair"), &["stored churn@1 again, from memory"]);
            server.stop();

            sandbox.write("more.csv", sandbox.read("train.csv").replace("\nc0", "\nd0"));
            sandbox.ok("observe churn@1 more.csv --split test");
            flip_a_bit(files_in(&sandbox, ".fitstore/objects").iter().find(|file| **file != fit_file).unwrap(), 2000);
            assert_mentions(&sandbox.fails("drift churn@1 --split test"), &["fails its checksum"]);
            sandbox.ok("observe churn@1 more.csv --split test");
            assert_eq!(sandbox.json("drift churn@1 --split test")["rows"], 1000);
        }
    }
}

#[test]
fn a_damaged_version_stops_neither_a_backup_nor_a_follower() {
    for (column, label) in [("customer", 1), ("plan", 5000)] {
        let sandbox = Sandbox::with_churn();
        sandbox.write("other.json", step(json!({"kind": "frequency", "columns": [column]})).to_string());
        sandbox.ok(&format!("fit churn train.csv --spec other.json --label note={}", "x".repeat(label)));
        let follow = |hub: &Served, store| follow(&sandbox, store, &hub.address, "");
        follow(&sandbox.serve(""), "old").stop();
        let object = only_file(&sandbox, ".fitstore/objects");
        flip_a_bit(&object, 2000);

        assert_mentions(&sandbox.exits(3, "backup copy").1, &["damaged: ", "/churn/"]);
        assert_mentions(&sandbox.exits(3, "check --store copy").0, &["cannot load churn@2", "sound: 1 version"]);
        assert!(sandbox.json("resmooth churn@1 --smoothing 1 --store copy")["version"].as_u64() > Some(2));

        let hub = sandbox.serve("");
        let followers = [follow(&hub, "old"), follow(&hub, "new")];
        sandbox.ok("alias set churn later 1");
        eventually(|| {
            ["old", "new"]
                .iter()
                .all(|store| sandbox.run(&format!("show churn@later --store {store}")).status.success())
        });
        assert_mentions(&sandbox.fails("transform churn@latest new.csv --store new"), &["cannot load churn@2"]);
        drop((hub, followers));

        flip_a_bit(&object, 2000);
        let _healed = follow(&sandbox.serve(""), "new");
        sandbox.ok("transform churn@2 train.csv --store new");
    }
}

#[test]
fn check_tells_a_torn_journal_write_from_damage() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("transform churn@1 new.csv --request-id first");
    let log = only_file(&sandbox, ".fitstore/journal");
    let whole = std::fs::read(&log).unwrap();
    std::fs::write(&log, [&whole[..], &whole[..40]].concat()).unwrap();
    sandbox.ok("transform churn@1 new.csv --request-id second");
    assert_mentions(&sandbox.ok("check"), &["2 journal records", "1 torn write"]);
    flip_a_bit(&log, 50);
    assert_mentions(&sandbox.exits(3, "check").0, &["lacks record 1,", "1 journal record"]);
}

#[test]
fn audit_verify_and_delete_name_damage_in_the_journal() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("transform churn@1 new.csv --request-id first");
    flip_a_bit(&only_file(&sandbox, ".fitstore/journal"), 50);
    sandbox.ok("alias remove churn prod");
    assert_mentions(&sandbox.exits(1, "delete churn@1").1, &["may have answered", "lacks record 1,", "--force"]);
    assert_mentions(&sandbox.exits(1, "verify new.csv --request first").1, &["may be lost", "lacks record 1,"]);
    sandbox.ok("transform churn@1 new.csv --request-id second");
    sandbox.ok("verify new.csv --request second");
    assert_mentions(&sandbox.exits(3, "verify train.csv --request second").0, &["MISMATCH", "may be lost"]);
    for (search, is_found) in [("--request first", false), ("--request second", true), ("--pipeline churn", true)] {
        let (records, notes) = sandbox.exits(3, &format!("audit {search}"));
        assert_eq!(records.contains("second"), is_found);
        assert_mentions(&notes, &["may be lost", "lacks record 1,"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_under_load_is_a_whole_store() {
    let sandbox = Sandbox::new();
    let mut before = Acknowledged::default();
    let (server, client) = start_with_a_fit(&sandbox, "store").await;
    before.work(&client, 0, 10).await;
    let load = tokio::spawn(async move { Acknowledged::default().work(&client, 1, 60).await });
    sandbox.ok(&format!("backup copy --server {}", server.address));
    load.await.unwrap();
    assert_mentions(&sandbox.fails("backup copy --store store"), &["not empty"]);
    assert!(sandbox.json("drift p@1 --split traffic --store copy")["rows"].as_u64().unwrap() >= 10);
    let copy = sandbox.serve("--store copy");
    before.assert_kept(&copy.client().await).await;
}
