//! Restores and copies of stores. A number names one fit for ever, and a hub gets back what its followers know.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::support::*;

/// Fits a version of `churn` that no other `smoothing` gives, and returns its number.
fn fit(sandbox: &Sandbox, smoothing: u32, options: &str) -> u64 {
    sandbox.write("next.toml", format!("{}smoothing = {smoothing}\n", sandbox.read("spec.toml")));
    sandbox.json(&format!("fit churn train.csv --spec next.toml {options}"))["version"].as_u64().unwrap()
}

fn serve_once(sandbox: &Sandbox, store: &str, id: &str) {
    sandbox.ok(&format!("transform churn@1 new.csv --store {store} --request-id {id}"));
}

fn once_each(ids: &[&str]) -> BTreeMap<String, usize> {
    ids.iter().map(|id| (id.to_string(), 1)).collect()
}

/// Whether `store` has the same versions and the same history of `prod` as `other`.
fn agrees(sandbox: &Sandbox, store: &str, other: &str) -> bool {
    let ask = |store: &str| {
        ["list churn", "alias history churn prod"]
            .map(|line| sandbox.run(&format!("{line} --json --store {store}")).stdout)
    };
    ask(store) == ask(other)
}

#[test]
fn a_restored_store_never_gives_out_a_number_that_its_original_or_an_earlier_restore_has() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("backup backup");
    shell(&sandbox, "cp -a .fitstore copied");
    let mut numbers = BTreeSet::from([fit(&sandbox, 2, ""), fit(&sandbox, 3, "")]);
    assert_eq!(numbers, [2, 3].into(), "a backup does not change its original");
    for (smoothing, source) in [(4, "backup"), (6, "backup"), (8, "copied")] {
        shell(&sandbox, &format!("rm -r .fitstore; cp -a {source} .fitstore"));
        let first = fit(&sandbox, smoothing, "");
        assert!(numbers.last() < Some(&first) && first < 1 << 53);
        assert_eq!(fit(&sandbox, smoothing + 1, ""), first + 1);
        numbers.extend([first, first + 1]);
        assert_eq!(sandbox.json("fit new train.csv --spec spec.toml")["version"], first);
        assert_mentions(&sandbox.fails("transform churn@2 new.csv"), &["no such version"]);
    }
    // A backup of a store that was itself restored, moments ago.
    sandbox.ok("backup second");
    for smoothing in [11, 12] {
        shell(&sandbox, "rm -r .fitstore; cp -a second .fitstore");
        assert!(numbers.insert(fit(&sandbox, smoothing, "")));
    }
    shell(&sandbox, "mv .fitstore moved");
    assert_eq!(fit(&sandbox, 10, "--store moved"), numbers.last().unwrap() + 1, "a store that is only renamed goes on");
}

#[test]
fn a_restored_hub_gets_back_versions_moves_deletions_records_and_traffic() {
    let sandbox = Sandbox::with_churn();
    fit(&sandbox, 2, "");
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    follow(&sandbox, "behind", &address, "").stop();
    let follower = follow(&sandbox, "f", &address, "");
    serve_once(&sandbox, "f", "before");
    eventually(|| audited(&sandbox, ".fitstore").len() == 1);
    sandbox.ok("backup copy");
    fit(&sandbox, 3, "--alias prod");
    fit(&sandbox, 4, "");
    for change in ["delete churn@2", "delete churn@4", "fit other train.csv --spec spec.toml"] {
        sandbox.ok(change);
    }
    serve_once(&sandbox, "f", "lost");
    eventually(|| sandbox.ok("list --store f") == sandbox.ok("list") && agrees(&sandbox, "f", ".fitstore"));
    follower.stop();
    hub.stop();

    // The operator promotes a new fit, and one follower mirrors it, before the other comes back.
    let _restored = sandbox.serve(&format!("--store copy --listen {address}"));
    let new = fit(&sandbox, 5, "--store copy --alias prod");
    let _behind = follow(&sandbox, "behind", &address, "");
    let follower = follow(&sandbox, "f", &address, "");
    eventually(|| agrees(&sandbox, "f", "copy") && agrees(&sandbox, "behind", "copy"));
    let targets: Vec<_> =
        sandbox.json_lines("alias history churn prod --store copy").iter().map(|it| it["version"].clone()).collect();
    assert_eq!(targets, [json!(1), json!(3), json!(new)]);
    for reference in ["churn@3", "other@1"] {
        let transform = format!("explain {reference} new.csv");
        assert_eq!(sandbox.ok(&format!("{transform} --store copy")), sandbox.ok(&transform));
    }
    for deleted in [2, 4] {
        assert_mentions(&sandbox.fails(&format!("transform churn@{deleted} new.csv --store copy")), &["was deleted"]);
    }

    sandbox.ok("alias rollback churn prod --store copy");
    eventually(|| sandbox.json("show churn@prod --store f")["version"] == 3);
    assert_mentions(&follower.metrics(), &["fitstore_follower_diverged 0.0"]);
    serve_once(&sandbox, "f", "after");
    follower.stop();
    assert_eq!(audited(&sandbox, "copy"), once_each(&["before", "lost", "after"]));
    assert_eq!(sandbox.json("drift churn@1 --split traffic --store copy")["rows"], 15);
    sandbox.ok("check --store copy");
}

#[test]
fn a_hub_takes_nothing_back_until_it_knows_that_it_was_restored() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    let follower = follow(&sandbox, "f", &address, "");
    hub.stop();
    let _empty = sandbox.serve(&format!("--store empty --listen {address}"));
    eventually(|| follower.log().contains("stopped mirroring"));
    assert_mentions(&follower.log(), &["the hub lacks churn@1", "repair --restored"]);
    assert_eq!(sandbox.ok("list --json --store empty"), "");

    sandbox.ok("repair --restored --store empty");
    eventually(|| {
        agrees(&sandbox, "empty", ".fitstore") && follower.metrics().contains("fitstore_follower_diverged 0.0")
    });
    assert!(fit(&sandbox, 2, "--store empty") > 1_000_000);
}

#[test]
fn a_restored_hub_takes_nothing_from_the_follower_of_an_unrelated_hub_or_of_a_copy() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("backup staging");
    sandbox.ok("backup restored");
    fit(&sandbox, 2, "--store staging --alias prod");
    sandbox.ok("fit other train.csv --spec spec.toml --store unrelated");
    let hub = sandbox.serve("--store restored");
    for source in ["staging", "unrelated"] {
        let store = format!("follower-of-{source}");
        follow(&sandbox, &store, &sandbox.serve(&format!("--store {source}")).address, "").stop();
        let follower = follow(&sandbox, &store, &hub.address, "");
        eventually(|| follower.log().contains("not a restore of the hub that this follower had"));
        assert_eq!(sandbox.ok("list --store restored"), sandbox.ok("list"));
    }
}

#[test]
fn a_hub_that_is_restored_twice_gets_back_what_both_lost() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("backup backup");
    let mut hub = sandbox.serve("");
    let address = hub.address.clone();
    let _follower = follow(&sandbox, "f", &address, "");
    for (smoothing, versions) in [(2, 2), (3, 3)] {
        fit(&sandbox, smoothing, "--alias prod");
        eventually(|| agrees(&sandbox, "f", ".fitstore"));
        hub.stop();
        shell(&sandbox, "rm -r .fitstore; cp -a backup .fitstore");
        hub = sandbox.serve(&format!("--listen {address}"));
        eventually(|| agrees(&sandbox, "f", ".fitstore"));
        assert_eq!(sandbox.json_lines("list churn").len(), versions);
    }
}

#[test]
fn a_move_that_is_handed_back_never_leaves_an_alias_on_a_deleted_version() {
    let sandbox = Sandbox::with_churn();
    fit(&sandbox, 2, "--alias prod");
    sandbox.ok("backup copy");
    sandbox.ok("alias rollback churn prod");
    follow(&sandbox, "f", &sandbox.serve("").address, "").stop();
    sandbox.ok("delete churn@1 --store copy");
    let hub = sandbox.serve("--store copy");
    let _follower = follow(&sandbox, "f", &hub.address, "");
    assert!(agrees(&sandbox, "f", "copy"));
    assert_eq!(sandbox.json("show churn@prod --store f")["version"], 2);
    eventually(|| hub.log().contains("churn@prod stays where it is"));
}

#[test]
fn records_that_a_restored_hub_lacks_and_its_follower_has_removed_are_a_named_hole() {
    let sandbox = Sandbox::with_churn();
    sandbox.ok("backup copy");
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    let follower = follow(&sandbox, "f", &address, "");
    ["a", "b"].iter().for_each(|id| serve_once(&sandbox, "f", id));
    follower.stop();
    let follower = follow(&sandbox, "f", &address, "--retain-for 1ms --force");
    eventually(|| follower.log().contains("removed records 1 to 2"));
    follower.stop();
    hub.stop();

    let restored = sandbox.serve("--store copy");
    let follower = follow(&sandbox, "f", &restored.address, "");
    serve_once(&sandbox, "f", "c");
    follower.stop();
    let hole = "the journal lacks records 1 to 2 of the follower";
    assert_mentions(&sandbox.exits(3, "check --store copy").0, &[hole, "1 journal record"]);
    assert_mentions(&sandbox.exits(3, "audit --store copy").1, &[hole]);
    sandbox.ok("repair --store copy");
    restored.stop();
    follow(&sandbox, "f", &sandbox.serve("--store copy").address, "").stop();
    assert_mentions(&sandbox.ok("check --store copy"), &[&format!("lost: {hole}"), "1 journal record"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn followers_from_copies_of_one_store_lose_no_record_and_count_none_twice() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    follow(&sandbox, "a", &hub.address, "").stop();
    serve_once(&sandbox, "a", "shared");
    shell(&sandbox, "cp -a a b");
    sandbox.ok("backup c --store a");
    let followers = ["a", "b", "c"].map(|store| follow(&sandbox, store, &hub.address, ""));
    let mut requests = once_each(&["shared"]);
    for _ in 0..10 {
        for follower in &followers {
            let client = follower.client().await;
            for _ in 0..10 {
                let receipt = transform(&client, request("churn@1", customer())).await.unwrap().receipt.unwrap();
                requests.insert(receipt.request_id, 1);
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(120)).await;
    }
    followers.into_iter().for_each(Served::stop);
    assert_eq!(audited(&sandbox, ".fitstore"), requests);
    assert_eq!(sandbox.json("drift churn@1 --split traffic")["rows"], 305);
    sandbox.ok("check");
}

#[test]
fn a_restored_follower_forwards_its_new_records() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let follower = follow(&sandbox, "f", &hub.address, "");
    sandbox.ok("backup copy --store f");
    ["a", "b", "c"].iter().for_each(|id| serve_once(&sandbox, "f", id));
    follower.stop();
    serve_once(&sandbox, "copy", "d");
    let restored = follow(&sandbox, "copy", &hub.address, "");
    serve_once(&sandbox, "copy", "e");
    restored.stop();
    assert_eq!(audited(&sandbox, ".fitstore"), once_each(&["a", "b", "c", "d", "e"]));
    assert_eq!(sandbox.json("drift churn@1 --split traffic")["rows"], 25);
    sandbox.ok("check --store copy");
}

#[test]
fn a_backup_goes_into_a_directory_that_is_there_such_as_a_mount_point() {
    let sandbox = Sandbox::with_churn();
    shell(&sandbox, "mkdir -p volume/lost+found");
    sandbox.ok("backup volume");
    shell(&sandbox, "test -d volume/lost+found; test -z \"$(find volume -name '.*')\"");
    assert_eq!(sandbox.ok("check --store volume"), sandbox.ok("check"));
    assert!(fit(&sandbox, 2, "--store volume") > 2);
}

#[test]
fn the_restore_procedure_works() {
    crate::docs::follow("docs/restore.md", &Sandbox::new());
}
