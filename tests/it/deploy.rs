//! Runs the commands in `deploy/`, with their paths in a sandbox and free ports.

use crate::support::*;

/// The arguments of each `fitstore` command in a file that start with `first`.
fn commands(file: &str, first: &str) -> Vec<String> {
    let text = std::fs::read_to_string(in_repository("deploy").join(file)).unwrap();
    let arguments = |line: &str| match line.split_once("ExecStart=/usr/local/bin/fitstore ") {
        Some((_, arguments)) => Some(arguments.to_owned()),
        None => Some(
            serde_json::from_str::<Vec<String>>(&line[line.find('[')?..])
                .ok()?
                .join(" ")
                .trim_start_matches("fitstore ")
                .to_owned(),
        ),
    };
    let found: Vec<String> = text.lines().filter_map(arguments).filter(|command| command.starts_with(first)).collect();
    assert!(!found.is_empty(), "{file} has no `{first}`");
    found
}

fn provisioned() -> Sandbox {
    let sandbox = Sandbox::with_sample();
    for role in ["admin", "follow", "serve"] {
        sandbox.write(&format!("run/secrets/{role}"), format!("a-token-for-the-role-{role}"));
    }
    write_certificates(&sandbox, "run/tls");
    for (ours, theirs) in [("ca.pem", "ca.crt"), ("server.pem", "tls.crt"), ("server.key", "tls.key")] {
        std::fs::rename(sandbox.path("run/tls").join(ours), sandbox.path("run/tls").join(theirs)).unwrap();
    }
    sandbox
}

fn start(sandbox: &Sandbox, command: &str, store: &str, hub: &str) -> Served {
    let local = |argument: &str| match argument.split_once('=') {
        // Its host stays, since a server is stricter beyond loopback.
        Some(("--listen", address)) => format!("--listen={}:0", address.rsplit_once(':').unwrap().0),
        Some(("--metrics", _)) => "--metrics=127.0.0.1:0".to_owned(),
        Some(("--follow", _)) => format!("--follow={hub}"),
        _ => argument.replace("=/", "=./"),
    };
    let mut command = sandbox.command(&command.split(' ').map(local).collect::<Vec<_>>().join(" "));
    command.env("FITSTORE_STORE", store);
    Served::start(command)
}

/// Fits on the hub, serves from the follower, and finds the request in the hub's audit.
fn assert_fleet_works(sandbox: &Sandbox, hub: &str, follower: &str, to_hub: &str, to_follower: &str) -> String {
    let hub = start(sandbox, hub, "hub", "");
    let admin = format!("--server {} --token-file run/secrets/admin {to_hub}", hub.address);
    sandbox.ok(&format!("fit churn train.csv --spec spec.toml --alias prod {admin}"));
    let follower = start(sandbox, follower, "follower", &hub.address);
    for probe in ["Dockerfile", "kubernetes/hub.yaml", "kubernetes/sidecar.yaml"]
        .into_iter()
        .flat_map(|file| commands(file, "health"))
    {
        ["hub", "follower"].iter().for_each(|store| drop(sandbox.ok(&format!("{probe} --store {store}"))));
    }
    sandbox.ok(&format!("transform churn@prod new.csv --request-id r --server {} {to_follower}", follower.address));
    sandbox.fails(&format!("show churn@9 --server {} {to_follower}", follower.address));
    eventually(|| sandbox.run(&format!("audit --request r {admin}")).status.success());
    let metrics = [&hub, &follower]
        .into_iter()
        .filter(|server| server.log().contains("metrics on"))
        .map(Served::metrics)
        .collect();
    follower.stop();
    metrics
}

#[test]
fn the_compose_fleet_works() {
    let [hub, follower] = &commands("compose.yaml", "serve --")[..] else { panic!() };
    assert_fleet_works(&provisioned(), hub, follower, "", "--token-file run/secrets/serve");
}

#[test]
fn the_kubernetes_fleet_works_and_has_every_metric_that_the_alerts_use() {
    let hub = commands("kubernetes/hub.yaml", "serve").remove(0);
    let sidecar = commands("kubernetes/sidecar.yaml", "serve").remove(0);
    let metrics = assert_fleet_works(&provisioned(), &hub, &sidecar, "--tls-ca run/tls/ca.crt", "");
    let alerts = std::fs::read_to_string(in_repository("deploy/alerts.yaml")).unwrap();
    let used: Vec<&str> = alerts
        .split(|letter: char| !letter.is_ascii_lowercase() && letter != '_')
        .filter(|word| word.starts_with("fitstore_"))
        .collect();
    assert!(used.len() > 5);
    assert_mentions(&metrics, &used);

    // The rule tests prove nothing about `FitstoreSlow` unless their buckets are the server's.
    let rule_tests = std::fs::read_to_string(in_repository("deploy/alerts.test.yaml")).unwrap();
    let edges: Vec<&str> = rule_tests.split("le=\"").skip(1).map(|rest| rest.split_once('"').unwrap().0).collect();
    assert!(edges.contains(&"0.01"));
    edges.iter().for_each(|edge| assert_mentions(&metrics, &[&format!("le=\"{edge}\"")]));
}

/// Makes five backups with `back_up`, which is given a new name each time, and `prune`s after each.
fn assert_backups_work(sandbox: &Sandbox, directory: &str, back_up: impl Fn(&str) -> String, prune: &str) {
    std::fs::create_dir_all(sandbox.path(directory)).unwrap();
    let names = ["e", "a", "d", "b", "c"];
    for name in names {
        sandbox.ok(&back_up(name).replace(" /", " ./").replace("=/", "=./"));
        assert!(
            sandbox.program("sh").args(["-c", prune]).current_dir(sandbox.path(directory)).status().unwrap().success()
        );
    }
    assert_eq!(std::fs::read_dir(sandbox.path(directory)).unwrap().count(), 3);
    for name in &names[2..] {
        sandbox.ok(&format!("show churn@prod --store {directory}/{name}"));
    }
}

#[test]
fn the_kubernetes_job_backs_up_the_hub_and_keeps_the_newest_copies() {
    let sandbox = provisioned();
    let hub = start(&sandbox, &commands("kubernetes/hub.yaml", "serve")[0], "hub", "");
    sandbox.ok("fit churn train.csv --spec spec.toml --alias prod --store hub");
    let command = commands("kubernetes/backup.yaml", "backup").remove(0).replace("fitstore-hub:50051", &hub.address);
    let prune = commands("kubernetes/backup.yaml", "sh -c ").remove(0);
    assert_backups_work(&sandbox, "backups", |name| command.replace("$(POD_NAME)", name), &prune["sh -c ".len()..]);
}

#[test]
fn the_timers_unit_backs_up_the_servers_store_and_keeps_the_newest_copies() {
    let sandbox = provisioned();
    let server = start(&sandbox, &commands("fitstore.service", "serve")[0], "unused", "");
    sandbox.ok(&format!("fit churn train.csv --spec spec.toml --alias prod --server {}", server.address));
    let command = commands("fitstore-backup.service", "backup").remove(0);
    let unit = std::fs::read_to_string(in_repository("deploy/fitstore-backup.service")).unwrap();
    let prune =
        unit.lines().find_map(|line| line.strip_prefix("ExecStartPost=/bin/sh -c ")).unwrap().trim_matches('\'');
    assert_backups_work(&sandbox, "var/lib/fitstore-backups", |name| command.replace("${INVOCATION_ID}", name), prune);
}

#[test]
fn the_images_and_the_units_commands_serve() {
    for file in ["Dockerfile", "fitstore.service"] {
        let sandbox = provisioned();
        let server = start(&sandbox, &commands(file, "serve")[0], "store", "");
        sandbox.ok(&format!("fit churn train.csv --spec spec.toml --server {}", server.address));
        server.stop();
    }
}
