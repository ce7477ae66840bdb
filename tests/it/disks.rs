//! Power cuts, and disks that are full, frozen or read-only, on mounted images.

use std::time::Duration;

use fitstore::grpc::pb;

use crate::support::*;

/// An ext4 image, mounted until this is dropped.
struct Disk<'a>(&'a Sandbox, String);

impl<'a> Disk<'a> {
    /// Runs `make`, which must write `NAME.img`, and mounts that on `NAME`.
    fn mount(sandbox: &'a Sandbox, name: &str, make: &str) -> Self {
        shell(sandbox, &format!("{make}; mkdir -p {name}; mount -o loop,commit=600 {name}.img {name}"));
        Self(sandbox, name.to_owned())
    }

    fn new(sandbox: &'a Sandbox, name: &str) -> Self {
        Self::mount(
            sandbox,
            name,
            &format!(
                "truncate -s 48M {name}.img; mkfs.ext4 -q -m 0 -E lazy_itable_init=0,lazy_journal_init=0 {name}.img"
            ),
        )
    }

    /// Leaves not a block free.
    fn fill(&self) {
        let name = &self.1;
        let write = format!("dd if=/dev/zero bs=$size count=50000 conv=fsync >> {name}/filler 2> /dev/null");
        shell(self.0, &format!("for size in 1M 1k; do {write} || sync -f {name}; done"));
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        shell(self.0, &format!("umount -l {}", self.1));
    }
}

/// A copy of a mounted image has only what was synced, as a disk has after a power cut.
#[tokio::test]
#[ignore = "mounts a disk image"]
async fn with_root_a_power_cut_loses_nothing_acknowledged() {
    let sandbox = Sandbox::new();
    let mut acknowledged = Acknowledged::default();
    let _disk = Disk::new(&sandbox, "disk");
    let (_server, client) = start_with_a_fit(&sandbox, "disk/new/store").await;
    for round in 0..5 {
        acknowledged.work(&client, round, 15).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        // Records have until now; a version has no time at all.
        let last = fit_remotely(&client, unique_fit(1000 + round)).await.unwrap();
        acknowledged.versions.insert(last.version, last.digest);
        sandbox.write("disk/never-synced", "this must not survive, or the test proves nothing");
        let name = format!("cut{round}");
        let _cut = Disk::mount(&sandbox, &name, &format!("cp --sparse=always disk.img {name}.img"));
        assert!(std::fs::read(sandbox.path(&name).join("never-synced")).unwrap_or_default().is_empty());
        std::fs::remove_file(sandbox.path("disk/never-synced")).unwrap();
        let survivor = sandbox.serve(&format!("--store {name}/new/store"));
        acknowledged.assert_kept(&survivor.client().await).await;
    }
}

#[tokio::test]
#[ignore = "mounts a disk image"]
async fn with_root_a_full_disk_gives_clear_errors_and_recovers() {
    let sandbox = Sandbox::new();
    let mut acknowledged = Acknowledged::default();
    let disk = Disk::new(&sandbox, "disk");
    let (server, client) = start_with_a_fit(&sandbox, "disk/store").await;
    acknowledged.work(&client, 0, 5).await;
    let follower = follow(&sandbox, "disk/follower", &server.address, "");
    set_alias(&client, "p", "live", 1).await.unwrap();
    set_alias(&client, "p", "live", 2).await.unwrap();
    let mirrored = || sandbox.json("show p@live --store disk/follower")["version"].clone();
    eventually(|| sandbox.run("show p@live --store disk/follower").status.success() && mirrored() == 2);
    disk.fill();

    assert_mentions(fit_remotely(&client, unique_fit(100)).await.unwrap_err().message(), &["disk is full"]);
    sandbox.ok("alias rollback p live --store disk/store");
    eventually(|| mirrored() == 1);
    drop(follower);
    disk.fill();
    acknowledged.work(&client, 1, 100).await;
    let refused =
        transform(&client, pb::TransformRequest { request_id: "x".repeat(256), ..request("p@1", customer()) })
            .await
            .unwrap_err();
    assert_mentions(
        &format!("{} {}", kind_of(&refused), refused.message()),
        &["Unavailable IO", "audit record", "No space left"],
    );
    eventually(|| !sandbox.run("health --store disk/store").status.success());
    assert_mentions(&sandbox.fails("health --store disk/store"), &["audit record", "No space left"]);
    sandbox.ok("health --live --store disk/store");

    // An alias still moves after a crash, with no server and then with a new one.
    drop(server);
    for _ in 0..2 {
        disk.fill();
        sandbox.ok("alias set p live 2 --store disk/store");
        sandbox.ok("alias rollback p live --store disk/store");
    }
    sandbox.ok("backup copy --store disk/store");
    disk.fill();
    let server = sandbox.serve("--store disk/store");
    let client = server.client().await;
    sandbox.ok("alias set p live 2 --store disk/store");

    std::fs::remove_file(sandbox.path("disk/filler")).unwrap();
    shell(&sandbox, "sync -f disk");
    eventually(|| sandbox.run("health --store disk/store").status.success());
    let before = (acknowledged.versions.len(), acknowledged.requests.len());
    acknowledged.work(&client, 9000, 5).await;
    assert_eq!((acknowledged.versions.len(), acknowledged.requests.len()), (before.0 + 5, before.1 + 5));
    drop(server);
    let (_server, client) = start_with_a_fit(&sandbox, "disk/store").await;
    acknowledged.assert_kept(&client).await;
}

#[test]
#[ignore = "mounts a disk image"]
fn with_root_a_full_follower_frees_what_its_hub_has_and_a_deletion_that_cannot_be_finished_says_so() {
    let sandbox = Sandbox::with_churn();
    let disk = Disk::new(&sandbox, "disk");
    sandbox.ok("fit doomed train.csv --spec spec.toml --store disk/own");
    let hub = sandbox.serve("");
    let address = hub.address.clone();
    follow(&sandbox, "disk/f", &address, "").stop();
    hub.stop();
    sandbox.write(
        "many.csv",
        sandbox.read("train.csv") + &sandbox.read("train.csv").split_once('\n').unwrap().1.repeat(120),
    );
    sandbox.ok("transform churn@1 many.csv --entity customer -o out.csv --store disk/f");
    let follower = follow(&sandbox, "disk/f", &address, "--retain-size 1");
    sandbox.ok("transform churn@1 new.csv --store disk/f");
    disk.fill();
    assert_mentions(&sandbox.fails("delete doomed@1 --store disk/own"), &["is deleted, but", "fitstore repair"]);
    assert_mentions(&sandbox.exits(3, "check --store disk/own").0, &["still holds what a deleted version learned"]);
    disk.fill();

    let _hub = sandbox.serve(&format!("--listen {address}"));
    eventually(|| follower.log().contains("`--retain-size` removed"));
    shell(&sandbox, "rm disk/filler; sync -f disk");
    sandbox.ok("repair --store disk/own");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "mounts a disk image"]
async fn with_root_health_names_an_unwritable_journal_and_a_stalled_disk_until_they_pass() {
    let sandbox = Sandbox::new();
    let _disk = Disk::new(&sandbox, "disk");
    let (_server, client) = start_with_a_fit(&sandbox, "disk/store").await;
    transform(&client, request("p@1", customer())).await.unwrap();
    for (harm, relief, reason) in [
        ("chattr +i disk/store/journal/*", "chattr -i disk/store/journal/*", "audit record"),
        ("fsfreeze -f disk", "fsfreeze -u disk", "disk has stalled"),
    ] {
        shell(&sandbox, harm);
        let caller = client.clone();
        let call = tokio::spawn(async move { transform(&caller, request("p@1", customer())).await });
        let health = || String::from_utf8(sandbox.run("health --store disk/store").stderr).unwrap();
        // The disk must be thawed whatever is found.
        let has_said = (0..300).any(|_| (std::thread::sleep(Duration::from_millis(100)), health().contains(reason)).1);
        let is_live = sandbox.run("health --live --store disk/store").status.success();
        shell(&sandbox, relief);
        assert!(has_said && is_live, "{harm}");
        call.await.unwrap().ok();
        eventually(|| sandbox.run("health --store disk/store").status.success());
        transform(&client, request("p@1", customer())).await.unwrap();
    }
    sandbox.ok("check --store disk/store");
}

#[test]
#[ignore = "mounts a disk image"]
fn with_root_a_store_on_a_read_only_disk_can_be_read() {
    let sandbox = Sandbox::with_sample();
    let _disk = Disk::new(&sandbox, "disk");
    sandbox.ok("fit churn train.csv --spec spec.toml --alias prod --store disk/store");
    sandbox.ok("transform churn@1 new.csv --request-id r1 --store disk/store");
    let old = in_repository("tests/formats/1/store.tar.gz");
    shell(&sandbox, &format!("mkdir disk/old; tar -xzf {} -C disk/old; mount -o remount,ro disk", old.display()));
    for (store, copy) in [("disk/store", "copy"), ("disk/old/store", "old-copy")] {
        for command in ["list", "check", "audit --request r1", "export churn@1 -o churn.fit", &format!("backup {copy}")]
        {
            sandbox.ok(&format!("{command} --store {store}"));
        }
        assert_eq!(sandbox.ok(&format!("check --store {copy}")), sandbox.ok(&format!("check --store {store}")));
        assert_mentions(
            &sandbox.fails(&format!("transform churn@1 new.csv --store {store}")),
            &["Read-only file system"],
        );
    }
}
