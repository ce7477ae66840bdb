//! Fleets whose processes are of different releases.

use std::collections::BTreeMap;

use fitstore_core::digest::Digest;
use fitstore_registry::store::{Directory, Edit, Lock, Store};
use serde_json::{Value, json};

use crate::support::*;

/// Follows the changelog: the followers one at a time, and the hub last.
#[test]
#[ignore = "builds the released commit"]
fn with_release_a_fleet_is_upgraded_one_process_at_a_time() {
    let sandbox = Sandbox::with_sample();
    let built =
        std::process::Command::new(in_repository("tests/formats/build-release.sh")).arg("21716f0").output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let released = String::from_utf8(built.stdout).unwrap();
    let old = |line: &str| {
        let mut command = sandbox.program(released.trim());
        command.args(line.split(' '));
        command
    };
    let hub = Served::start(old("serve"));
    let address = hub.address.clone();
    sandbox.write("other.toml", sandbox.read("spec.toml") + "smoothing = 100\n");
    for spec in ["spec.toml", "other.toml"] {
        assert!(old(&format!("fit churn train.csv --spec {spec} --alias prod")).output().unwrap().status.success());
    }
    let features = [1, 2].map(|number| sandbox.ok(&format!("explain churn@{number} new.csv")));

    // At each stage an alias moves, and each follower must take the move and answer a request.
    let mut requests = BTreeMap::new();
    let mut stage = |name: &str, number: usize| {
        sandbox.ok(&format!("alias set churn prod {number}"));
        for store in ["a", "b"] {
            eventually(|| sandbox.ok(&format!("explain churn@prod new.csv --store {store}")) == features[number - 1]);
            sandbox.ok(&format!("transform churn@prod new.csv --store {store} --request-id {name}-{store}"));
            requests.insert(format!("{name}-{store}"), 1);
        }
    };
    let [old_a, old_b] =
        ["a", "b"].map(|store| Served::start(old(&format!("serve --store {store} --follow {address}"))));
    stage("before", 1);
    old_a.stop();
    let a = follow(&sandbox, "a", &address, "");
    stage("one", 2);
    // Killed, so that its store does not know all that the hub has.
    drop(old_b);
    let b = follow(&sandbox, "b", &address, "");
    stage("both", 1);
    hub.stop();
    let _hub = sandbox.serve(&format!("--listen {address}"));
    stage("after", 2);

    let new = sandbox.json("resmooth churn@1 --smoothing 3");
    assert_eq!(new["version"], 3);
    eventually(|| sandbox.run("explain churn@3 new.csv --store a").status.success());
    [a, b].into_iter().for_each(Served::stop);
    assert_eq!(audited(&sandbox, ".fitstore"), requests);
    requests.keys().for_each(|request| drop(sandbox.ok(&format!("verify new.csv --request {request}"))));
    sandbox.ok("check");
}

/// Adds `churn@2` as a later release might write it, with a kind of step that this one lacks, and makes it `prod`.
fn add_a_version_of_a_later_release(sandbox: &Sandbox) {
    let mut lock = None;
    eventually(|| (lock = Lock::try_take(&Directory::new(sandbox.path(".fitstore"))).unwrap(), lock.is_some()).1);
    let store = Store::open(lock.unwrap()).unwrap();
    let catalog = &store.catalog;
    let mut fit = catalog.get(&format!("fit/churn/{:020}", 1)).unwrap().unwrap();
    let places: Vec<usize> = memchr::memmem::find_iter(&fit, "standard").collect();
    places.into_iter().for_each(|at| fit[at..at + 8].copy_from_slice(b"teleport"));
    let mut record: Value = catalog.read_json(&format!("version/churn/{:020}", 1)).unwrap().unwrap();
    record["number"] = json!(2);
    record["digest"] = json!(Digest::of(&fit));
    let mut change: Value = catalog.read_json(&format!("alias/churn/prod/{:020}", 0)).unwrap().unwrap();
    change["version"] = json!(2);
    catalog
        .commit(&[
            Edit::Put(format!("fit/churn/{:020}", 2), &fit),
            Edit::Put(format!("version/churn/{:020}", 2), record.to_string().as_bytes()),
            Edit::Put(format!("alias/churn/prod/{:020}", 1), change.to_string().as_bytes()),
        ])
        .unwrap();
}

#[test]
fn a_follower_refuses_by_name_a_version_that_it_cannot_load_and_goes_on() {
    let sandbox = Sandbox::with_churn();
    add_a_version_of_a_later_release(&sandbox);
    let hub = sandbox.serve("");
    let follower = follow(&sandbox, "f", &hub.address, "");
    for reference in ["churn@2", "churn@prod", "churn@latest"] {
        let refusal = sandbox.fails(&format!("transform {reference} new.csv --store f"));
        assert_mentions(&refusal, &["cannot load churn@2", "teleport", "Upgrade"]);
    }
    assert_mentions(&follower.log(), &["cannot load churn@2", "the others go on"]);
    sandbox.ok("alias rollback churn prod --force");
    sandbox.refit_churn();
    eventually(|| sandbox.run("transform churn@3 new.csv --store f").status.success());
    sandbox.ok("transform churn@prod new.csv --store f");
}
