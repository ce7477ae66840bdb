//! The command line, with and without a server.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;

/// Removes what differs from run to run: times, and how the caller connected.
fn timeless(text: &str) -> String {
    text.split_whitespace()
        .filter(|word| !word.ends_with('Z') && !word.contains("uid=") && !word.starts_with("tcp:"))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_command_does_the_same_alone_through_the_socket_and_over_tcp() {
    let commands = [
        "fit churn train.csv --spec spec.toml --alias prod -o - --keep churned,customer",
        "transform churn@prod new.csv --request-id r1 --entity customer --keep customer",
        "observe churn@1 train.csv --split test",
        "resmooth churn@1 --with test --method shift",
        "alias set churn prod 2",
        "alias rollback churn prod",
        "alias history churn prod",
        "list",
        "list churn",
        "show churn@2",
        "diff churn@1 churn@2",
        "drift churn@1 --split traffic",
        "audit --request r1",
        "explain churn@1 new.csv --row 4",
        "verify new.csv --request r1",
        "delete churn@2",
        "transform churn@1 spec.toml",
    ];
    let transcript = |sandbox: &Sandbox, options: &str| {
        let run = |command: &str| {
            let output = sandbox.run(&format!("{command} {options}"));
            assert_eq!(output.status.success(), !command.ends_with("spec.toml"), "{command}: {output:?}");
            timeless(&String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
        };
        commands.map(run)
    };
    let alone = Sandbox::with_sample();
    let beside = Sandbox::with_sample();
    let remote = Sandbox::with_sample();
    let _holder = beside.serve("--no-tcp");
    let server = remote.serve("--store elsewhere");
    let expected = transcript(&alone, "");
    for found in [transcript(&beside, ""), transcript(&remote, &format!("--server {}", server.address))] {
        found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    }
    assert!(!remote.path(".fitstore").exists());
}

#[test]
fn a_store_whose_path_is_too_long_for_a_socket_still_works() {
    let sandbox = Sandbox::with_sample();
    let store = format!("--store {}/store", "deep".repeat(40));
    let server = sandbox.serve(&store);
    assert_eq!(sandbox.json(&format!("fit churn train.csv --spec spec.toml {store}"))["version"], 1);
    assert_eq!(sandbox.ok(&format!("health {store}")), "serving\n");
    assert_mentions(&sandbox.fails(&format!("serve {store}")), &["already holds"]);
    server.stop();
    assert_mentions(&sandbox.fails(&format!("health {store}")), &["no server answers"]);
}

#[test]
fn commands_on_one_store_take_turns_even_in_a_pipe() {
    let sandbox = Sandbox::with_sample();
    let start = |name| {
        sandbox.command(&format!("fit p{name} train.csv --spec spec.toml")).stdout(Stdio::null()).spawn().unwrap()
    };
    for mut child in (0..6).map(start).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(sandbox.json_lines("list").len(), 6);

    sandbox.write("again.json", step(json!({"kind": "minmax", "columns": ["city"]})).to_string());
    let mut first =
        sandbox.command("transform p0@1 train.csv").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let second = sandbox.command("fit again - --spec again.json").stdin(first.stdout.take().unwrap()).output().unwrap();
    assert!(first.wait().unwrap().success());
    assert_mentions(&String::from_utf8(second.stdout).unwrap(), &["1 feature from 1000 rows"]);
}

#[test]
fn a_failed_fit_stores_nothing_and_leaves_the_output_as_it_was() {
    let sandbox = Sandbox::with_sample();
    let good = sandbox.read("train.csv");
    let rows = good.split_once('\n').unwrap().1.repeat(200);
    sandbox.write("bad-value.csv", format!("{good}{rows}c9,old,1,1,plus,Oslo,0\n"));
    sandbox.write("bad-row.csv", format!("{good}{rows}c9,1\n"));
    sandbox.write("out.csv", "precious");
    for server in [None, Some(sandbox.serve("--store served"))] {
        let store = if server.is_some() { "--store served" } else { "" };
        let fit = |file| sandbox.fails(&format!("fit churn {file} --spec spec.toml -o out.csv {store}"));
        assert_mentions(
            &fit("bad-value.csv"),
            &["step 1 (impute), column \"age\", row 201001: \"old\" is not a number"],
        );
        assert_mentions(&fit("bad-row.csv"), &["row 201001: the header has 7 fields, and this row has 2"]);
        assert_mentions(&fit("train.csv --keep age"), &["\"age\"", "both kept and a feature"]);
        server.into_iter().for_each(Served::stop);
        assert_eq!(
            (sandbox.ok(&format!("list --json {store}")).as_str(), sandbox.read("out.csv").as_str()),
            ("", "precious")
        );
    }
    assert!(
        !std::fs::read_dir(sandbox.path("")).unwrap().any(|entry| entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with(".fitstore-"))
    );
    assert_mentions(&sandbox.fails("fit churn train.csv --spec spec.toml -o ./train.csv"), &["names the input file"]);
}

#[test]
fn transform_says_when_its_file_is_the_one_trained_on() {
    let sandbox = Sandbox::with_churn();
    std::fs::rename(sandbox.path("train.csv"), sandbox.path("moved.csv")).unwrap();
    assert_mentions(&sandbox.exits(0, "transform churn@1 moved.csv").1, &["was trained on", "fit -o"]);
    assert!(!sandbox.exits(0, "transform churn@1 new.csv").1.contains("trained on"));
}

#[test]
fn repeating_a_fit_gives_the_same_training_features() {
    let sandbox = Sandbox::with_sample();
    let fit = || sandbox.ok("fit churn train.csv --spec spec.toml -o -");
    assert_eq!(fit(), fit());
    assert_ne!(fit(), sandbox.ok("transform churn@1 train.csv"));
}

#[test]
fn a_wrong_store_is_an_error_and_other_files_are_never_touched() {
    let sandbox = Sandbox::with_sample();
    assert_mentions(&sandbox.fails("list --store typo"), &["there is no store at typo"]);
    assert!(!sandbox.path("typo").exists());
    sandbox.write("work/scratch/notes.txt", "mine");
    assert_mentions(&sandbox.fails("fit churn train.csv --spec spec.toml --store work"), &["holds other files"]);
    assert_eq!(sandbox.read("work/scratch/notes.txt"), "mine");
}

#[test]
fn the_environment_names_the_store_or_server_and_a_flag_outranks_it() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--store empty");
    let listed =
        |name: &str, value: &str, line: &str| sandbox.command(line).env(name, value).output().unwrap().stdout.len();
    assert_eq!(listed("FITSTORE_STORE", "empty", "list --json"), 0);
    assert_eq!(listed("FITSTORE_SERVER", &server.address, "list --json"), 0);
    assert!(listed("FITSTORE_SERVER", &server.address, "list --json --store .fitstore") > 0);
}

#[test]
fn drift_sets_the_exit_status() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("moved.csv", sandbox.read("train.csv").replace(",basic,", ",free,"));
    sandbox.ok("observe churn@1 moved.csv --split moved");
    assert_mentions(&sandbox.exits(3, "drift churn@1 --split moved --fail-over 0.25").1, &["over 0.25 for \"plan\""]);
    sandbox.ok("drift churn@1 --split train --fail-over 0");
    assert_eq!(sandbox.json("drift churn@1 --split moved")["columns"][0]["column"], "plan");
    assert_mentions(&sandbox.fails("drift churn@1 --split traffic"), &["has had no traffic"]);
}

#[test]
fn a_lone_point_is_never_taken_as_decimal_after_training_on_decimal_commas() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", step(json!({"kind": "passthrough", "columns": ["price"]})).to_string());
    sandbox.write("train.csv", "price\tid\n1.350,5\ta\n12,25\tb\n");
    sandbox.write("new.csv", "price\tid\n1.200\tc\n");
    let _server = sandbox.serve("--no-tcp --store served");
    for store in ["--store alone", "--store served"] {
        sandbox.ok(&format!("fit p train.csv --spec spec.json {store}"));
        for command in ["transform p@1 new.csv", "explain p@1 new.csv", "observe p@1 new.csv --split test"] {
            assert_mentions(
                &sandbox.fails(&format!("{command} {store}")),
                &["\"1.200\" is ambiguous", "--decimal comma"],
            );
        }
        let features = sandbox.ok(&format!("transform p@1 new.csv --decimal comma --request-id r {store}"));
        assert_eq!(features, "price\n1200.0\n");
        assert_mentions(&sandbox.fails(&format!("verify new.csv --request r {store}")), &["is ambiguous"]);
    }
}

#[test]
fn an_error_is_also_written_as_json_for_a_program_that_asks() {
    let sandbox = Sandbox::with_churn();
    sandbox.write("error.json", "");
    sandbox.ok("--error-file error.json show churn@1");
    assert_eq!(sandbox.read("error.json"), "");

    sandbox.write("bad.csv", "age,months,spend,plan,city\nold,1,2,plus,Oslo\n");
    let said = sandbox.fails("--error-file error.json transform churn@1 bad.csv");
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("error.json")).unwrap();
    assert_mentions(&said, &[report["message"].as_str().unwrap()]);
    assert_eq!([&report["reason"], &report["place"]["column"], &report["place"]["row"]], ["INVALID_VALUE", "age", "1"]);
    assert_eq!(report["code"], tonic::Code::InvalidArgument as i32);
}
