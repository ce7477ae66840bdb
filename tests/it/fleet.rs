//! A hub and its followers, as real processes.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fitstore::grpc::{Client, pb};
use serde_json::json;

use crate::support::*;

/// Serves `churn@prod` once, and gives the receipt.
async fn ask(client: &Client) -> pb::Receipt {
    transform(client, pb::TransformRequest { entity_column: "customer".into(), ..request("churn@prod", customer()) })
        .await
        .unwrap()
        .receipt
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn followers_mirror_outlast_their_hub_and_get_every_request_to_it_exactly_once() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    let mut followers =
        ["a", "b", "c"].map(|store| follow(&sandbox, store, &address, "")).into_iter().collect::<Vec<_>>();
    let mut requests = BTreeMap::new();
    let mut ask_all = async |followers: &[Served], version: u64| {
        for follower in followers {
            let client = follower.client().await;
            for _ in 0..20 {
                let receipt = ask(&client).await;
                assert_eq!(receipt.version, version);
                requests.insert(receipt.request_id, 1);
            }
        }
    };
    ask_all(&followers, 1).await;

    sandbox.refit_churn();
    sandbox.ok("alias set churn prod 2");
    let promoted = Instant::now();
    for follower in &followers {
        let client = follower.client().await;
        let signature = || pb::GetSignatureRequest { reference: "churn@prod".into() };
        while client.transform().get_signature(signature()).await.unwrap().get_ref().version != 2 {
            assert!(promoted.elapsed() < Duration::from_secs(60));
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    println!("the promotion reached all three in {:?}", promoted.elapsed());
    assert_eq!(
        sandbox.json_lines("alias history churn prod --store b"),
        sandbox.json_lines("alias history churn prod")
    );
    ask_all(&followers, 2).await;

    // With the hub dead, one follower is killed too, and starts again from its own store.
    drop(hub);
    ask_all(&followers, 2).await;
    drop(followers.remove(0));
    followers.push(follow(&sandbox, "a", &address, ""));
    ask_all(&followers, 2).await;
    for pause in [100, 450, 700] {
        let _killed_as_records_arrive = sandbox.serve(&format!("--listen {address}"));
        ask_all(&followers, 2).await;
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    let _hub = sandbox.serve(&format!("--listen {address}"));
    sandbox.ok("alias rollback churn prod");
    eventually(|| {
        ["a", "b", "c"].iter().all(|store| sandbox.json(&format!("show churn@prod --store {store}"))["version"] == 1)
    });
    ask_all(&followers, 1).await;
    followers.into_iter().for_each(Served::stop);

    assert_eq!(audited(&sandbox, ".fitstore"), requests);
    assert_eq!(sandbox.json_lines("audit --entity c1").len(), requests.len());
    assert_eq!(sandbox.json("drift churn@1 --split traffic")["rows"].as_u64().map(|rows| rows >= 100), Some(true));
}

#[test]
fn traffic_from_every_follower_counts_once_and_the_hub_verifies_their_requests() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    sandbox.ok("transform churn@1 new.csv");
    for store in ["a", "b", "a"] {
        let follower = follow(&sandbox, store, &hub.address, "");
        sandbox.ok(&format!("transform churn@prod new.csv --store {store} --request-id from-{store}"));
        follower.stop();
    }
    follow(&sandbox, "a", &hub.address, "").stop();
    assert_eq!(sandbox.json("drift churn@1 --split traffic")["rows"], 20);
    assert_eq!((audited(&sandbox, ".fitstore")["from-a"], audited(&sandbox, ".fitstore")["from-b"]), (2, 1));
    sandbox.ok("verify new.csv --request from-b");
}

#[test]
fn a_follower_is_read_only_and_mirrors_only_the_pipelines_named() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("fit other train.csv --spec spec.toml");
    sandbox.refit_churn();
    sandbox.write("token", "a-token-that-may-follow");
    let hub = sandbox.serve("--follow-tokens token");
    let follower = follow(&sandbox, "f", &hub.address, "--pipelines churn --token-file token");
    assert_eq!(
        sandbox.json("list --store f"),
        json!({"name": "churn", "versions": 2, "latest": 2, "aliases": {"prod": 1}})
    );
    sandbox.ok("delete churn@2");
    eventually(|| sandbox.json("show churn@2 --store f") == sandbox.json("show churn@2"));

    let changes = [
        "fit churn train.csv --spec spec.toml",
        "alias set churn new 1",
        "observe churn@1 new.csv --split s",
        "resmooth churn@1 --smoothing 1",
        "delete churn@1",
    ];
    let assert_read_only = || {
        changes
            .iter()
            .for_each(|change| assert_mentions(&sandbox.fails(&format!("{change} --store f")), &["read-only"]))
    };
    assert_read_only();
    follower.stop();
    assert_read_only();
    hub.stop();
    assert_mentions(&sandbox.fails("serve --no-tcp --follow 127.0.0.1:1"), &["versions of its own"]);
}

#[test]
fn a_new_follower_is_not_ready_until_it_has_reached_its_hub() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    hub.stop();
    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let mut follower = sandbox
        .command(&format!("serve --no-tcp --store f --follow {address} --until-stdin-closes"))
        .stdin(Stdio::piped())
        .stderr(log)
        .spawn()
        .unwrap();
    eventually(|| sandbox.read("log").contains("cannot mirror the hub"));
    sandbox.fails("health --store f");
    let _hub = sandbox.serve(&format!("--listen {address}"));
    eventually(|| sandbox.run("health --store f").status.success());
    sandbox.ok("transform churn@prod new.csv --store f");
    assert!(follower.wait().unwrap().success());
}

#[test]
fn another_digest_under_a_known_number_stops_the_mirroring_and_says_so() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let follower = follow(&sandbox, "f", &hub.address, "");
    let address = hub.address.clone();
    let expected = sandbox.ok("transform churn@prod new.csv --store f");
    hub.stop();
    sandbox.write("other.toml", sandbox.read("spec.toml") + "smoothing = 100\n");
    sandbox.ok("fit churn train.csv --spec other.toml --store impostor --alias prod");
    let _impostor = sandbox.serve(&format!("--store impostor --listen {address}"));
    eventually(|| follower.log().contains("stopped mirroring"));
    assert_mentions(&follower.log(), &["the hub's churn@1 has the digest"]);
    assert_mentions(&follower.metrics(), &["fitstore_follower_diverged 1.0", "fitstore_follower_lag_seconds"]);
    assert_eq!(sandbox.ok("transform churn@prod new.csv --store f"), expected);
}

#[test]
fn retention_and_shutdown_never_drop_what_the_hub_lacks() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    let follower = follow(&sandbox, "f", &hub.address, "--retain-for 1ms --force --retain-size 1 --drain 300ms");
    hub.stop();
    sandbox.ok("transform churn@prod new.csv --store f --request-id kept");
    eventually(|| files_in(&sandbox, "f/journal").iter().any(|file| file.extension().unwrap() == "index"));
    follower.terminate();
    eventually(|| follower.log().contains("does not have all of this follower's records"));
    assert_eq!(follower.wait().code(), Some(1));
    let _hub = sandbox.serve(&format!("--listen {address}"));
    follow(&sandbox, "f", &address, "").stop();
    assert_eq!(audited(&sandbox, ".fitstore"), BTreeMap::from([("kept".to_owned(), 1)]));
}

#[test]
fn a_follower_is_not_ready_while_its_hub_lacks_a_pipeline_that_it_names() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let _follower = follow(&sandbox, "f", &hub.address, "--pipelines churn,chrun");
    assert_mentions(&sandbox.fails("health --store f"), &["no pipeline \"chrun\"", "--pipelines"]);
    sandbox.ok("health --live --store f");
    sandbox.ok("fit chrun train.csv --spec spec.toml");
    eventually(|| sandbox.run("health --store f").status.success());
}

#[test]
fn a_hub_expects_a_follower_across_restarts_until_it_stops_cleanly() {
    let sandbox = Sandbox::with_churn();
    let is_expected = |hub: &Served| hub.metrics().contains("fitstore_follower_silence_seconds{follower=");
    let hub = sandbox.serve("--metrics 127.0.0.1:0");
    let follower = follow(&sandbox, "f", &hub.address, "");
    eventually(|| is_expected(&hub));
    drop(follower);
    hub.stop();
    let hub = sandbox.serve("--metrics 127.0.0.1:0");
    assert!(is_expected(&hub));
    follow(&sandbox, "f", &hub.address, "").stop();
    assert!(!is_expected(&hub));
}

/// Fits a pipeline whose fit, traffic windows and tombstone each need a file of their own.
fn fit_bulky(sandbox: &Sandbox, name: &str) {
    let keys: String = (0..3000).map(|key| format!("{key}\n")).collect();
    let missing: Vec<String> = (0..500).map(|number| format!("unknown {number}")).collect();
    sandbox.write("keys.csv", format!("key\n{keys}"));
    sandbox.write(
        "bulky.json",
        json!({"missing": missing, "steps": [{"kind": "frequency", "columns": ["key"]}]}).to_string(),
    );
    sandbox.ok(&format!("fit {name} keys.csv --spec bulky.json"));
}

fn lose_objects(sandbox: &Sandbox, store: &str) {
    let objects: Vec<_> = std::fs::read_dir(sandbox.path(store).join("objects")).unwrap().collect();
    assert!(!objects.is_empty());
    objects.into_iter().for_each(|object| std::fs::remove_file(object.unwrap().path()).unwrap());
}

#[test]
fn damage_on_the_hub_holds_up_nothing_else() {
    let sandbox = Sandbox::with_churn();
    ["aliased", "buried"].iter().for_each(|name| fit_bulky(&sandbox, name));
    sandbox.ok("alias set aliased prod 1");
    sandbox.ok("delete buried@1");
    follow(&sandbox, "old", &sandbox.serve("").address, "").stop();
    lose_objects(&sandbox, ".fitstore");

    let hub = sandbox.serve("");
    let followers = ["old", "new"].map(|store| follow(&sandbox, store, &hub.address, ""));
    sandbox.ok("transform aliased@prod keys.csv --store old");
    assert_mentions(&sandbox.fails("transform aliased@prod keys.csv --store new"), &["cannot load aliased@1"]);
    ["old", "new"].iter().for_each(|store| drop(sandbox.ok(&format!("transform churn@prod new.csv --store {store}"))));
    followers.into_iter().for_each(Served::stop);
    assert_eq!(sandbox.json("drift churn@1 --split traffic")["rows"], 10);
}

#[test]
fn a_follower_replaces_its_damaged_fit_and_traffic() {
    let sandbox = Sandbox::new();
    fit_bulky(&sandbox, "p");
    sandbox.ok("alias set p prod 1");
    let hub = sandbox.serve("");
    follow(&sandbox, "f", &hub.address, "").stop();
    let expected = sandbox.ok("transform p@prod keys.csv --store f");
    lose_objects(&sandbox, "f");
    let follower = follow(&sandbox, "f", &hub.address, "");
    assert_eq!(sandbox.ok("transform p@prod keys.csv --store f"), expected);
    follower.stop();
    assert_eq!(sandbox.json("drift p@1 --split traffic")["rows"], 3000);
}

#[test]
fn records_that_retention_removed_are_not_sent_again() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("--retain-for 1ms --force");
    let follower = follow(&sandbox, "f", &hub.address, "");
    sandbox.ok("transform churn@1 new.csv --store f --request-id old");
    follower.stop();
    eventually(|| audited(&sandbox, ".fitstore").is_empty());
    hub.stop();
    let hub = sandbox.serve("");
    let follower = follow(&sandbox, "f", &hub.address, "");
    sandbox.ok("transform churn@1 new.csv --store f --request-id new");
    follower.stop();
    assert_eq!(audited(&sandbox, ".fitstore"), BTreeMap::from([("new".to_owned(), 1)]));
}

#[test]
fn a_follower_cannot_leave_out_a_pipeline_that_it_has() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    follow(&sandbox, "f", &hub.address, "").stop();
    let narrowed = format!("serve --no-tcp --store f --follow {} --pipelines other", hub.address);
    assert_mentions(&sandbox.fails(&narrowed), &["has mirrored \"churn\"", "--pipelines"]);
}
