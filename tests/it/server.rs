//! The server as a process: restarts, shutdown, cancellation and moving aliases under load.

use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fitstore::grpc::pb;
use prost::Message;
use serde_json::json;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tower::ServiceExt;

use crate::support::*;

#[tokio::test]
async fn after_kill_9_the_same_version_gives_the_same_bits_and_nothing_acknowledged_is_lost() {
    let sandbox = Sandbox::with_sample();
    let server = sandbox.serve("");
    sandbox.ok("fit churn train.csv --spec spec.toml --alias prod");
    sandbox.ok("observe churn@1 train.csv --split test");
    let before = transform(&server.client().await, request("churn@prod", customer())).await.unwrap();
    drop(server);

    let server = sandbox.serve("");
    let after = transform(&server.client().await, request("churn@prod", customer())).await.unwrap();
    assert_eq!(bits(&[after.features.unwrap().values]), bits(&[before.features.unwrap().values]));
    assert_eq!(
        sandbox.json(&format!("audit --request {}", before.receipt.unwrap().request_id))["digest"],
        after.receipt.unwrap().digest
    );
    assert_eq!(sandbox.json("drift churn@1 --split test")["rows"], 1000);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alias_moves_under_load_with_no_failed_or_mixed_reply() {
    let sandbox = Sandbox::with_churn();
    sandbox.refit_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    let done = Arc::new(AtomicBool::new(false));
    let expected = [values(&client, "churn@1", customer()).await, values(&client, "churn@2", customer()).await];
    let caller = |_| {
        let client = client.clone();
        let done = done.clone();
        let expected = expected.clone();
        tokio::spawn(async move {
            for _ in (0..100_000).take_while(|_| !done.load(Relaxed)) {
                let reply = transform(&client, request("churn@prod", customer())).await.unwrap();
                assert_eq!(reply.features.unwrap().values, expected[reply.receipt.unwrap().version as usize - 1]);
            }
        })
    };
    let callers: Vec<_> = (0..8).map(caller).collect();
    for version in [2, 1].repeat(15) {
        set_alias(&client, "churn", "prod", version).await.unwrap();
        assert_eq!(values(&client, "churn@prod", customer()).await, expected[version as usize - 1]);
    }
    done.store(true, Relaxed);
    for caller in callers {
        caller.await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn shutdown_finishes_calls_in_progress_and_saves_the_traffic() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    let (sender, receiver) = tokio::sync::mpsc::channel(1);
    let mut replies = client.transform().transform_stream(ReceiverStream::new(receiver)).await.unwrap().into_inner();
    server.terminate();
    eventually(|| server.log().contains("draining"));
    sender
        .send(pb::TransformStreamRequest { reference: "churn@1".into(), batch: Some(customer()), ..Default::default() })
        .await
        .unwrap();
    assert_eq!(replies.message().await.unwrap().unwrap().features.unwrap().rows, 1);
    drop(sender);
    assert!(replies.message().await.unwrap().is_none() && server.wait().success());
    assert_eq!(sandbox.json("drift churn@1 --split traffic --since 1h")["rows"], 1);
    assert_mentions(&sandbox.fails("drift churn@1 --split traffic --since 2999-01-01"), &["no traffic since"]);
}

#[test]
fn a_command_whose_server_goes_away_succeeds_or_says_why() {
    let sandbox = Sandbox::with_churn();
    let start = |line: &str| sandbox.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let check = |command: Child| {
        let output = command.wait_with_output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() || (output.status.code() == Some(1) && error.contains("error: ")),
            "{:?} {error}",
            output.status
        );
    };
    for round in 0..10 {
        let server = sandbox.serve("");
        let commands = ["list".to_owned(), format!("list --server {}", server.address)].map(|line| start(&line));
        std::thread::sleep(Duration::from_millis(2 * round));
        server.stop();
        commands.into_iter().for_each(check);
    }
    // The same races, lost every time: the server closes after so many of the command's bytes.
    for bytes in [0, 0, 0, 0, 0, 0, 24, 24, 100] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let command = start(&format!("list --server {}", listener.local_addr().unwrap()));
        let (mut stream, _) = listener.accept().unwrap();
        drop(listener);
        stream.read_exact(&mut vec![0; bytes]).unwrap();
        drop(stream);
        check(command);
    }
}

#[test]
fn a_closed_standard_output_ends_a_command_quietly() {
    let sandbox = Sandbox::with_churn();
    for line in ["list", "transform churn@1 train.csv"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        // A process that another test is starting may hold the pipe's other end for a moment.
        eventually(|| (&writer).write(b" ").is_err());
        let output = sandbox.command(line).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(141));
        assert!(!String::from_utf8_lossy(&output.stderr).contains("error"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_fit_or_observation_stores_nothing() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let fit = fit_request("half", &step(json!({"kind": "minmax", "columns": ["age"]})), customer());
    let observe = pb::ObserveRequest {
        reference: "churn@1".into(),
        split: "half".into(),
        batch: Some(customer()),
        ..Default::default()
    };
    let channel = server.channel().await;
    for (path, message) in
        [("FitService/Fit", fit.encode_to_vec()), ("StatisticsService/Observe", observe.encode_to_vec())]
            .into_iter()
            .cycle()
            .take(20)
    {
        let (request, sender) = raw_request(&format!("fitstore.v1.{path}"), [framed(0, &message)]);
        let call = tokio::spawn(channel.clone().oneshot(request));
        tokio::time::sleep(Duration::from_millis(20)).await;
        sender.send(Err(tonic::Status::cancelled("changed my mind"))).unwrap();
        drop(call.await);
    }
    // A deadline that passes while the rows are still coming is a cancellation too.
    let mut late = tonic::Request::new(tokio_stream::iter([observe]).chain(tokio_stream::pending()));
    late.set_timeout(Duration::from_millis(50));
    assert!(server.client().await.statistics().observe(late).await.is_err());
    server.stop();
    assert_eq!((sandbox.json_lines("list").len(), &sandbox.json("show churn@1")["splits"]), (1, &json!([])));
}

#[tokio::test]
async fn traffic_takes_no_room_for_what_callers_invent() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let numbers = ["age", "months", "spend"].map(|name| doubles(name, (0..20_000).map(f64::from)));
    let invented = ["plan", "city"].map(|name| strings(name, (0..20_000).map(|row| format!("made up {row}"))));
    values(&server.client().await, "churn@1", plain(numbers.into_iter().chain(invented))).await;
    server.stop();
    let drift = sandbox.json("drift churn@1 --split traffic");
    let city = drift["columns"].as_array().unwrap().iter().find(|column| column["column"] == "city").unwrap();
    assert_eq!((&drift["rows"], &city["unseen_rate"]), (&json!(20_000), &json!(1.0)));
    assert_eq!(std::fs::read_dir(sandbox.path(".fitstore/objects")).unwrap().count(), 0, "it fits in a small value");
}
