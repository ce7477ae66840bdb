//! What commands leave in a store, and how they share it.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

#[test]
fn a_deleted_version_is_in_no_file_of_a_hub_or_its_follower() {
    // The first fit is small enough to be in the catalog itself.
    for others in [1, 2000] {
        let sandbox = Sandbox::with_churn();
        let keys: String = (0..others).map(|key| format!("farm-{key}\n")).collect();
        sandbox.write("farms.csv", format!("farm\nJANE-DOE-FARM\n{keys}"));
        sandbox.write("test.csv", "farm\nJANE-DOE-FARM-TOO\n");
        sandbox.write("farms.json", step(json!({"kind": "frequency", "columns": ["farm"]})).to_string());
        let hub = sandbox.serve("");
        let _follower = follow(&sandbox, "f", &hub.address, "");
        sandbox.ok("fit farms farms.csv --spec farms.json");
        sandbox.ok("observe farms@1 test.csv --split test");
        sandbox.ok("transform farms@1 farms.csv");
        let holds = |store: &str| {
            let texts = files_in(&sandbox, store).into_iter().filter_map(|file| std::fs::read(file).ok());
            texts.into_iter().any(|bytes| memchr::memmem::find(&bytes, b"JANE-DOE-FARM").is_some())
        };
        eventually(|| holds("f"));
        assert!(holds(".fitstore"));
        sandbox.ok("delete farms@1 --force");
        assert!(!holds(".fitstore"));
        eventually(|| sandbox.json("show farms@1 --store f") == sandbox.json("show farms@1"));
        assert!(!holds("f"));
        sandbox.ok("check");
    }
}

#[tokio::test]
async fn a_command_that_waits_for_its_reader_does_not_keep_the_store_from_it() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    for _ in 0..300 {
        transform(&client, request("churn@1", customer())).await.unwrap();
    }
    server.stop();
    for (command, lines) in [("audit --json", 300), ("transform churn@1 train.csv --keep customer", 1001)] {
        let script =
            format!("{BINARY} {command} | {{ read -r first; {BINARY} list > /dev/null; echo $(($(wc -l) + 1)); }}");
        let output =
            sandbox.program("timeout").args(["60", "bash", "-eo", "pipefail", "-c", &script]).output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{lines}\n"));
    }
}

#[test]
fn an_interrupted_backup_leaves_nothing() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    std::fs::create_dir(sandbox.path("backups")).unwrap();
    let names =
        || Vec::from_iter(std::fs::read_dir(sandbox.path("backups")).unwrap().map(|it| it.unwrap().file_name()));
    // A server that is paused keeps each backup waiting until the signal.
    server.signal(Signal::STOP);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let mut backup = sandbox.command("backup backups/first").stderr(Stdio::null()).spawn().unwrap();
        eventually(|| names().iter().any(|name| sandbox.path("backups").join(name).join("store/ledger-b").exists()));
        kill_process(Pid::from_child(&backup), signal).unwrap();
        assert!(!backup.wait().unwrap().success());
        assert_eq!(names().len(), usize::from(signal == Signal::KILL));
    }
    server.signal(Signal::CONT);
    sandbox.ok("backup backups/second");
    assert_eq!(names(), ["second"], "the next backup removes what `kill -9` left");
}

#[test]
#[ignore = "acts as another user"]
fn with_root_another_users_store_and_a_write_protected_one_are_only_read() {
    const OWNER: u32 = 60001;
    let sandbox = Sandbox::with_sample();
    shell(&sandbox, &format!("cp {BINARY} fitstore; chown -R {OWNER} ."));
    let as_owner =
        |line: &str| sandbox.program("./fitstore").args(line.split(' ')).uid(OWNER).gid(OWNER).output().unwrap();
    assert!(as_owner("fit churn train.csv --spec spec.toml").status.success());
    assert!(as_owner("transform churn@1 new.csv").status.success());
    let reads = ["list", "check", "audit", "export churn@1 -o -"];

    for change in ["fit other train.csv --spec spec.toml", "transform churn@1 new.csv", "serve --no-tcp"] {
        assert_mentions(&sandbox.fails(change), &["belongs to the user with uid 60001"]);
    }
    reads.iter().chain(&["backup by-root"]).for_each(|line| assert!(sandbox.run(line).status.success(), "{line}"));
    shell(&sandbox, "test -z \"$(find .fitstore -user root)\"; chmod -R a-w .fitstore");

    reads.iter().chain(&["backup by-owner"]).for_each(|line| assert!(as_owner(line).status.success(), "{line}"));
    assert_mentions(&String::from_utf8(as_owner("alias set churn prod 1").stderr).unwrap(), &["Permission denied"]);
}
