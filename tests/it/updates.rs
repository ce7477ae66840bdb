//! Versions with windows in real stores: updates, their shared parts, and their fleet.

use std::collections::BTreeMap;
use std::time::Duration;

use fitstore::grpc::{Client, pb};
use jiff::ToSpan;
use jiff::civil::date;
use tonic::Status;

use crate::support::*;

const SPEC: &str = r#"
time = { column = "time", every = "1d", label_delay = "1d" }
target = { column = "y", type = "binary" }
steps = [
    { kind = "aggregate", columns = ["k"], of = "amount", over = ["3d"] },
    { kind = "target", columns = ["k"], over = ["3d"], smoothing = 1 },
]
"#;
/// The fit holds the days before this one.
const FITTED: u32 = 10;

fn day(number: u32) -> String {
    (date(1990, 1, 1) + i64::from(number).days()).to_string()
}

/// The time, key, amount and label of `keys` rows on each of `days`. A day's last key is on no other day.
fn rows(days: impl Iterator<Item = u32>, keys: u32) -> Vec<[String; 4]> {
    let row = |number: u32, key: u32| {
        let name = if key + 1 == keys { format!("only-on-{number}!") } else { format!("k{key}") };
        [day(number), name, (number * 7 + key).to_string(), ((number + key) % 2).to_string()]
    };
    days.flat_map(|number| (0..keys).map(move |key| row(number, key))).collect()
}

fn csv(rows: &[[String; 4]]) -> String {
    rows.iter().fold("time,k,amount,y\n".to_owned(), |text, row| text + &row.join(",") + "\n")
}

/// With `p@1`, also called `p@prod`.
fn with_fit(keys: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spec.toml", SPEC);
    sandbox.write("train.csv", csv(&rows(0..FITTED, keys)));
    sandbox.ok("fit p train.csv --spec spec.toml --alias prod");
    sandbox
}

/// The job that adds the day `number`, and sends the one before again for its labels.
fn nightly(sandbox: &Sandbox, number: u32, keys: u32, options: &str) -> String {
    sandbox.write("night.csv", csv(&rows(number - 1..=number, keys)));
    sandbox.ok(&format!("update p@prod night.csv --alias prod {options}"))
}

async fn nightly_call(client: &Client, number: u32) -> Result<pb::Version, Status> {
    let rows = rows(number - 1..=number, 3);
    let column = |(place, name)| strings(name, rows.iter().map(|row: &[String; 4]| &row[place] as &String));
    let batch = Some(plain(["time", "k", "amount", "y"].into_iter().enumerate().map(column)));
    let request = pb::UpdateRequest { reference: "p@prod".into(), alias: "prod".into(), batch, ..Default::default() };
    let reply = client.fit().update(tokio_stream::iter([request])).await?.into_inner().message().await?;
    reply.and_then(|reply| reply.version).ok_or_else(|| Status::unavailable("no version"))
}

/// The features of the rows of the day `number`.
fn served(sandbox: &Sandbox, reference: &str, number: u32, options: &str) -> String {
    sandbox.write("new.csv", csv(&rows(number..=number, 3)));
    sandbox.ok(&format!("transform {reference} new.csv {options}"))
}

fn live(sandbox: &Sandbox, store: &str) -> BTreeMap<u64, String> {
    let versions = sandbox.json_lines(&format!("list p --store {store}")).into_iter();
    let live = versions.filter(|version| version["delete_time"].is_null());
    live.map(|version| (version["version"].as_u64().unwrap(), version["digest"].as_str().unwrap().to_owned())).collect()
}

fn is_in_a_file(sandbox: &Sandbox, store: &str, text: &str) -> bool {
    sandbox.program("grep").args(["-rqaF", text, store]).status().unwrap().success()
}

#[test]
fn the_command_updates_and_its_features_are_those_of_one_fit() {
    let sandbox = with_fit(3);
    sandbox.write("all.csv", csv(&rows(0..FITTED + 2, 3)));
    let until = format!("--until {}", day(FITTED));
    let fitted = sandbox.ok(&format!("fit q all.csv --spec spec.toml {until}"));
    assert_mentions(&fitted, &["rows until 1990-01-11 and labels until 1990-01-10", "Train on the rows from"]);
    sandbox.ok("fit whole all.csv --spec spec.toml -o whole.csv --keep time,k");

    assert_mentions(&nightly(&sandbox, FITTED, 3, ""), &["stored p@2", "an update of p@1", "rows until 1990-01-12"]);
    let server = sandbox.serve("--metrics 127.0.0.1:0");
    served(&sandbox, "p@prod", FITTED + 1, "");
    nightly(&sandbox, FITTED + 1, 3, "-o features.csv --keep time,k");
    let features = sandbox.read("features.csv");
    assert_eq!(features.lines().count(), 7);
    assert!(sandbox.read("whole.csv").ends_with(features.split_once('\n').unwrap().1));

    assert_mentions(&nightly(&sandbox, FITTED + 1, 3, ""), &["nothing changed: p@3"]);
    assert_mentions(&sandbox.ok("update p@2 night.csv --alias prod"), &["already stored as p@3"]);
    sandbox.ok("alias rollback p prod");
    assert_eq!(sandbox.json("update p@2 night.csv --alias prod")["aliases"][0], "prod");
    sandbox.write("late.csv", csv(&rows(FITTED - 1..=FITTED, 4)));
    assert_mentions(&sandbox.fails("update p@1 late.csv --alias prod"), &["points to version 3", "nothing was stored"]);
    assert_eq!(live(&sandbox, ".fitstore").len(), 3);
    assert_mentions(&sandbox.ok("list p"), &["updated from p@2"]);
    assert_mentions(&sandbox.ok("show p@3"), &["p@2, updated", "rows until 1990-01-13", "train on"]);
    assert_mentions(&sandbox.ok("diff p@2 p@3"), &["rows until 1990-01-12", "rows until 1990-01-13"]);
    assert_mentions(&sandbox.fails("resmooth p@3 --smoothing 2"), &["has windows"]);

    let digests = live(&sandbox, ".fitstore");
    served(&sandbox, "p@prod", FITTED + 4, &format!("--expect-digest {}", digests[&1]));
    sandbox.fails(&format!("transform p@prod new.csv --expect-digest {}", digests[&2]));
    assert_mentions(&sandbox.exits(0, "transform p@prod new.csv").1, &["stale by 2 periods"]);
    let family = r#"{pipeline="p",version="1"}"#;
    assert_mentions(&server.metrics(), &[&format!("stale_periods{family} 2"), &format!("rows_total{family} 9")]);
    sandbox.ok("observe p@2 train.csv --split test");
    sandbox.ok("delete p@1");
    assert_eq!(sandbox.json("drift p@3 --split traffic")["rows"], 9);
    assert_eq!(sandbox.json("drift p@3 --split test")["rows"], 30);
    sandbox.ok("report p@3 -o report.html");

    sandbox.write("bare.csv", format!("time,k,amount\n{},k0,1\n", day(FITTED + 2)));
    sandbox.fails("update p@3 bare.csv");
    assert_mentions(&sandbox.ok("update p@3 bare.csv --rows-only"), &["until 1990-01-14 and labels until 1990-01-12"]);
}

#[test]
fn any_update_can_be_deleted_or_exported_and_its_own_parts_go_with_it() {
    let sandbox = with_fit(3);
    sandbox.write("wrong.csv", csv(&rows(FITTED - 1..=FITTED, 3)).replace("only-on-10", "a-mistake"));
    sandbox.ok("update p@1 wrong.csv --alias prod");
    nightly(&sandbox, FITTED, 3, "");
    nightly(&sandbox, FITTED + 1, 3, "");
    let expected = served(&sandbox, "p@4", FITTED + 2, "");
    assert!(is_in_a_file(&sandbox, ".fitstore", "a-mistake"));
    for number in [2, 1, 3] {
        sandbox.ok(&format!("delete p@{number}"));
        assert!(!is_in_a_file(&sandbox, ".fitstore", "a-mistake"));
        assert_eq!(served(&sandbox, "p@4", FITTED + 2, ""), expected);
    }
    sandbox.ok("check");

    sandbox.ok("export p@4 -o p.fit");
    assert_eq!(sandbox.json("import p.fit --store other")["digest"], live(&sandbox, ".fitstore")[&4]);
    assert_eq!(served(&sandbox, "p@1", FITTED + 2, "--store other"), expected);
    sandbox.ok("alias set p prod 1 --store other");
    ["--store other", ""].iter().for_each(|store| drop(nightly(&sandbox, FITTED + 2, 3, store)));
    assert_eq!(live(&sandbox, "other")[&2], live(&sandbox, ".fitstore")[&5]);
    for line in ["alias remove p prod", "delete p@5", "delete p@4 --force"] {
        sandbox.ok(line);
    }
    assert!(!is_in_a_file(&sandbox, ".fitstore", "only-on-"));
}

#[test]
fn an_update_takes_disk_for_its_own_rows_and_a_damaged_part_is_mended() {
    let sandbox = with_fit(2000);
    let objects = |store: &str| files_in(&sandbox, format!("{store}/objects"));
    let bytes = |store| objects(store).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>();
    let whole = bytes(".fitstore");
    let shared = objects(".fitstore");
    let mut grown = Vec::new();
    for (number, keys) in [(FITTED, 200), (FITTED + 1, 2000)] {
        let before = bytes(".fitstore");
        sandbox.write("day.csv", csv(&rows(number..=number, keys)));
        sandbox.ok("update p@prod day.csv --rows-only --alias prod");
        grown.push(bytes(".fitstore") - before);
    }
    assert!(grown[0] * 5 < grown[1] && grown[1] * 5 < whole, "{grown:?} of {whole}");

    flip_a_bit(&shared[0], 2000);
    assert_mentions(&sandbox.exits(3, "check").0, &["cannot load p@1", "fails its checksum"]);
    assert_mentions(&sandbox.exits(0, "fit p train.csv --spec spec.toml").1, &["is now mended"]);
    let hub = sandbox.serve("");
    served(&sandbox, "p@1", FITTED, "");
    shared.iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_mentions(&sandbox.ok("repair"), &["from memory", "sound: 3 versions"]);

    follow(&sandbox, "follower", &hub.address, "").stop();
    assert_eq!(bytes("follower"), bytes(".fitstore"));
    objects("follower").iter().for_each(|file| flip_a_bit(file, 2000));
    let _follower = follow(&sandbox, "follower", &hub.address, "");
    eventually(|| sandbox.run("transform p@prod new.csv --store follower").status.success());
}

#[test]
fn a_restored_hub_gets_back_its_updates_and_their_traffic() {
    let sandbox = with_fit(3);
    sandbox.ok("backup backup");
    (FITTED..FITTED + 3).for_each(|number| drop(nightly(&sandbox, number, 3, "")));
    let hub = sandbox.serve("");
    let follower = follow(&sandbox, "follower", &hub.address, "");
    let expected = served(&sandbox, "p@prod", FITTED + 3, "--store follower");
    follower.stop();
    drop(hub);

    let restored = sandbox.serve("--store backup");
    let follower = follow(&sandbox, "follower", &restored.address, "");
    eventually(|| sandbox.json("show p@prod --store backup")["version"] == 4);
    follower.stop();
    assert_eq!(served(&sandbox, "p@prod", FITTED + 3, "--store backup"), expected);
    assert_eq!(sandbox.json("drift p@2 --split traffic --store backup")["rows"], 6);
    assert_mentions(&sandbox.ok("check --store backup"), &["sound: 4 versions"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_verified_500_updates_later() {
    let sandbox = with_fit(3);
    nightly(&sandbox, FITTED, 3, "");
    served(&sandbox, "p@prod", FITTED + 1, "--request-id early");
    let server = sandbox.serve("");
    let client = server.client().await;
    for number in FITTED + 1..FITTED + 501 {
        nightly_call(&client, number).await.unwrap();
    }
    assert!(!server.log().contains("ERROR"), "{}", server.log());
    server.stop();
    sandbox.ok("verify new.csv --request early");
    assert!(live(&sandbox, ".fitstore").into_keys().eq(1..=502), "`list` follows its pages");
}

#[test]
fn retention_removes_the_updates_that_no_alias_or_record_needs() {
    let sandbox = with_fit(3);
    (FITTED..FITTED + 6).for_each(|number| drop(nightly(&sandbox, number, 3, "")));
    sandbox.ok("alias set p pinned 3");
    sandbox.ok("alias set p prod 6");
    let numbers = |store| live(&sandbox, store).into_keys().collect::<Vec<_>>();
    let hub = sandbox.serve("--retain-for 3s --force");
    let _follower = follow(&sandbox, "follower", &hub.address, "");
    eventually(|| {
        served(&sandbox, "p@4", FITTED + 3, "");
        numbers("follower") == [1, 3, 4, 6, 7]
    });
    eventually(|| numbers("follower") == [1, 3, 6, 7]);
    assert_mentions(&hub.log(), &["of the updates of p"]);
    assert_eq!(sandbox.json("show p@2")["spec"], sandbox.json("show p@1")["spec"]);
    for store in [".fitstore", "follower"] {
        assert_mentions(&sandbox.ok(&format!("check --store {store}")), &["sound: 4 versions"]);
    }
}

async fn kill_9(rounds: u64) {
    let sandbox = with_fit(3);
    let mut rng = fastrand::Rng::with_seed(9);
    let mut acknowledged = BTreeMap::new();
    let mut requests = Vec::new();
    let mut next = FITTED;
    for _ in 0..rounds {
        let hub = sandbox.serve("");
        let follower = follow(&sandbox, "follower", &hub.address, "");
        let clients = [hub.client().await, follower.client().await];
        let row = plain([strings("time", [day(12_000)]), strings("k", ["k0"]), doubles("amount", [1.0])]);
        let updates = async {
            // An update that was stored and never acknowledged is simply sent again.
            while let Ok(version) = nightly_call(&clients[0], next).await {
                acknowledged.insert(version.version, version.digest);
                next += 1;
            }
        };
        let transforms = async {
            while let Ok(reply) = transform(&clients[1], request("p@prod", row.clone())).await {
                requests.push(reply.receipt.unwrap());
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let kill = async {
            let mut servers = [hub, follower];
            rng.shuffle(&mut servers);
            for server in servers {
                tokio::time::sleep(Duration::from_micros(rng.u64(..300_000))).await;
                drop(server);
            }
        };
        tokio::join!(updates, transforms, kill);
    }
    assert!(!acknowledged.is_empty() && !requests.is_empty());
    let [versions, mirrored] = [".fitstore", "follower"].map(|store| live(&sandbox, store));
    assert!(acknowledged.iter().all(|(number, digest)| versions.get(number) == Some(digest)), "an update was lost");
    assert_eq!(sandbox.json("show p@prod")["version"], versions.len(), "an update was stored without its move");
    let journalled = audited(&sandbox, "follower");
    for pb::Receipt { request_id, version, digest, .. } in &requests {
        assert!(journalled.contains_key(request_id) && mirrored.get(version) == Some(digest));
    }
    sandbox.ok("check");
    sandbox.ok("check --store follower");
    let hub = sandbox.serve("");
    let _follower = follow(&sandbox, "follower", &hub.address, "");
    eventually(|| live(&sandbox, "follower") == versions);
}

#[tokio::test]
async fn kill_9_during_updates_loses_nothing_acknowledged() {
    kill_9(8).await;
}

#[tokio::test]
#[ignore = "takes two minutes"]
async fn long_kill_9_during_updates_a_hundred_times() {
    kill_9(100).await;
}
