//! Peers that are idle, silent or too many cannot hold a server or a follower.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use fitstore::grpc::{Client, pb};
use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};
use tonic_health::pb::HealthCheckRequest;
use tower::ServiceExt;

use crate::support::*;

/// An HTTP/2 client's preface and empty settings.
const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

async fn ask(client: &Client) -> Result<pb::TransformResponse, Status> {
    transform(client, request("churn@1", customer())).await
}

/// A shell commonly allows 1,024 open files, or 256, which is too few for the tests that run at once.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < 4096) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(4096), ..limit }).unwrap();
    }
}

fn small_fit(pipeline: &str) -> pb::FitRequest {
    fit_request(pipeline, &step(json!({"kind": "minmax", "columns": ["age"]})), customer())
}

/// A stream that has had one answer, and the way to send it more.
async fn open_stream(
    client: &Client,
) -> (mpsc::Sender<pb::TransformStreamRequest>, Streaming<pb::TransformStreamResponse>) {
    let (sender, requests) = mpsc::channel(1);
    sender.send(pb::TransformStreamRequest { reference: "churn@1".into(), ..Default::default() }).await.unwrap();
    let mut replies = client.transform().transform_stream(ReceiverStream::new(requests)).await.unwrap().into_inner();
    replies.message().await.unwrap().unwrap();
    (sender, replies)
}

#[track_caller]
fn assert_gave_way<T: std::fmt::Debug>(ended: Result<T, Status>, option: &str) {
    let status = ended.unwrap_err();
    assert_eq!(kind_of(&status), "ResourceExhausted OVERLOADED");
    assert_mentions(status.message(), &[option, "idle the longest"]);
}

#[tokio::test]
async fn silent_connections_keep_nobody_out() {
    allow_many_connections();
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-connections 100 --metrics 127.0.0.1:0");
    let earlier = server.client().await;
    let (sender, mut replies) = open_stream(&earlier).await;
    let mut silent = Vec::new();
    // Those that have greeted the server are never timed out, so they must be made to give way.
    for greeting in [GREETING, GREETING, b"PRI", b""].into_iter().cycle().take(440) {
        silent.push(TcpStream::connect(&server.address).unwrap());
        silent.last().unwrap().write_all(greeting).unwrap();
    }
    silent.extend((0..50).map(|_| TcpStream::connect(server.metrics_address()).unwrap()));

    ask(&server.client().await).await.unwrap();
    sandbox.ok("list");
    assert_mentions(&server.metrics(), &["fitstore_ready 1"]);
    sender.send(pb::TransformStreamRequest { batch: Some(customer()), ..Default::default() }).await.unwrap();
    assert!(replies.message().await.unwrap().is_some(), "a peer that has made no call displaces none that has");
}

#[tokio::test]
async fn the_longest_idle_connection_gives_way_and_its_client_comes_back() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-connections 2");
    let first = server.client().await;
    let (_first_sender, mut first_replies) = open_stream(&first).await;
    let (second_sender, mut second_replies) = open_stream(&server.client().await).await;
    let third = server.client().await;
    soon(async || ask(&third).await).await;
    assert_gave_way(first_replies.message().await, "--max-connections");
    second_sender.send(Default::default()).await.unwrap();
    second_replies.message().await.unwrap().unwrap();
    soon(async || ask(&first).await).await;
}

#[tokio::test]
async fn the_longest_idle_stream_gives_way_and_a_followers_watch_does_not() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    let mut watch = client.fleet().watch(pb::WatchRequest::default()).await.unwrap().into_inner();
    let mut streams = Vec::new();
    for _ in 1..480 {
        streams.push(open_stream(&client).await);
    }
    soon(async || ask(&client).await).await;
    assert_gave_way(streams[0].1.message().await, "--max-calls");
    for (sender, replies) in &mut streams[1..] {
        sender.send(Default::default()).await.unwrap();
        replies.message().await.unwrap().unwrap();
    }
    drop(streams);
    server.terminate();
    while watch.message().await.unwrap().is_some() {}
}

#[tokio::test]
async fn the_longest_idle_fit_gives_way_and_stores_nothing() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-fits 8");
    let client = server.client().await;
    let mut fits = Vec::new();
    for number in 0..8 {
        let (sender, requests) = mpsc::channel(1);
        sender.send(small_fit(&format!("idle{number}"))).await.unwrap();
        fits.push((sender, client.fit().fit(ReceiverStream::new(requests)).await.unwrap().into_inner()));
    }
    soon(async || fit_remotely(&client, small_fit("new")).await).await;

    let mut stored = vec!["churn".to_owned(), "new".to_owned()];
    for (sender, mut replies) in fits {
        drop(sender);
        match replies.message().await {
            Ok(reply) => stored.push(reply.unwrap().version.unwrap().pipeline),
            ended => assert_gave_way(ended, "--max-fits"),
        }
    }
    assert_eq!(stored.len(), 2 + 7);
    assert_eq!(sandbox.json_lines("list").len(), stored.len());
}

#[tokio::test]
async fn a_message_that_never_comes_gives_up_its_bytes() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-in-flight 100000 --metrics 127.0.0.1:0");
    let channel = server.channel().await;
    let prefix = [&[0][..], &100_000u32.to_be_bytes()].concat();
    let (request, _sender) = raw_request("fitstore.v1.TransformService/Transform", [prefix]);
    let promised = tokio::spawn(channel.oneshot(request));
    while !server.metrics().contains("resource=\"bytes\"} 100000") {
        sleep(Duration::from_millis(20)).await;
    }
    let client = server.client().await;
    soon(async || ask(&client).await).await;
    let status = Status::from_header_map(promised.await.unwrap().unwrap().headers()).unwrap();
    assert_gave_way(Err::<(), _>(status), "--max-in-flight");
}

#[tokio::test]
async fn a_caller_that_stops_reading_gives_way() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-calls 1");
    let endpoint = tonic::transport::Endpoint::from_shared(format!("http://{}", server.address)).unwrap();
    let narrow = endpoint.initial_stream_window_size(16).connect().await.unwrap();
    let mut stub = pb::transform_service_client::TransformServiceClient::new(narrow);
    let message =
        pb::TransformStreamRequest { reference: "churn@1".into(), batch: Some(customer()), ..Default::default() };
    let requests = tokio_stream::iter(vec![message; 5000]).chain(tokio_stream::pending());
    let mut unread = stub.transform_stream(requests).await.unwrap().into_inner();
    let client = server.client().await;
    soon(async || ask(&client).await).await;
    // Its status cannot be sent, so the stream is reset.
    sleep(Duration::from_secs(2)).await;
    let mut replies = 0;
    while let Ok(reply) = unread.message().await {
        assert!(reply.is_some());
        replies += 1;
    }
    assert!(replies < 5000);
    stub.transform(request("churn@1", customer())).await.unwrap();
}

#[tokio::test]
async fn watches_of_health_take_no_room_from_calls_or_from_checks() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-calls 1 --max-connections 1");
    let client = server.client().await;
    let mut watches = Vec::new();
    for _ in 0..300 {
        watches.push(client.health().watch(HealthCheckRequest::default()).await.unwrap().into_inner());
    }
    ask(&server.client().await).await.unwrap();
    client.health().check(HealthCheckRequest::default()).await.unwrap();
    let first: Vec<_> = watches.remove(0).collect().await;
    assert_gave_way(first.last().unwrap().clone(), "health checks");
}

#[tokio::test]
async fn the_owners_socket_keeps_room_when_tcp_is_busy() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-calls 2 --max-fits 1");
    let client = server.client().await;
    let (sender, requests) = mpsc::channel(1);
    sender.send(small_fit("busy")).await.unwrap();
    let mut fitting = client.fit().fit(ReceiverStream::new(requests)).await.unwrap().into_inner();
    let _watch = client.fleet().watch(pb::WatchRequest::default()).await.unwrap();
    assert_eq!(kind_of(&ask(&client).await.unwrap_err()), "ResourceExhausted OVERLOADED");

    let owner = Client::connect_unix(&sandbox.path(".fitstore/run/server.sock")).await.unwrap();
    fit_remotely(&owner, small_fit("owners")).await.unwrap();
    soon(async || set_alias(&owner, "owners", "prod", 1).await).await;
    drop(sender);
    fitting.message().await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_time_out_while_the_server_is_paused_do_not_end_the_others() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    ask(&client).await.unwrap();
    for hasty in [25, 300] {
        server.signal(Signal::STOP);
        let patient = tokio::spawn({
            let client = client.clone();
            async move { ask(&client).await }
        });
        join_all((0..hasty).map(|_| timeout(Duration::from_millis(150), ask(&client)))).await;
        sleep(Duration::from_millis(150)).await;
        server.signal(Signal::CONT);
        patient.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_deadline_that_passes_in_the_server_is_named() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let (request, _sender) = raw_request("fitstore.v1.TransformService/Transform", []);
    // tonic's client would apply the header itself, before the server could.
    let stream = tokio::net::TcpStream::connect(&server.address).await.unwrap();
    let executor = hyper_util::rt::TokioExecutor::new();
    let handshake = hyper::client::conn::http2::handshake(executor, hyper_util::rt::TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let (mut head, body) = request.into_parts();
    head.uri = format!("http://{}{}", server.address, head.uri).parse().unwrap();
    head.headers.insert("grpc-timeout", "20m".parse().unwrap());
    let reply = sender.send_request(http::Request::from_parts(head, body)).await.unwrap();
    assert_eq!(Status::from_header_map(reply.headers()).unwrap().code(), Code::DeadlineExceeded);
}

#[tokio::test]
async fn a_low_limit_on_open_files_is_raised_or_the_connections_fit_it() {
    allow_many_connections();
    for (limit, can_be_raised) in [("-Sn", true), ("-n", false)] {
        let sandbox = Sandbox::with_churn();
        let mut command = sandbox.program("bash");
        command.args(["-c", &format!("ulimit {limit} 256 && exec \"$0\" serve"), BINARY]);
        let server = Served::start(command);
        let mut clients = Vec::new();
        for _ in 0..260 {
            clients.push(server.client().await);
            match ask(clients.last().unwrap()).await {
                Err(refusal) if !can_be_raised => assert_mentions(refusal.message(), &["limit of 96 connections"]),
                answer => drop(answer.unwrap()),
            }
        }
        sandbox.refit_churn();
        let log = server.log();
        assert_eq!(log.contains("256 open files leaves room for 96 connections"), !can_be_raised, "{log}");
        assert!(!log.contains("cannot accept"), "{log}");
    }
}

/// These take 10, 25 and 30 seconds, and so share one test's thread.
#[tokio::test(flavor = "multi_thread")]
async fn a_silent_handshake_a_silent_path_and_an_idle_fits_memory_are_given_up() {
    tokio::join!(a_handshake_is_given_up(), a_follower_leaves_a_silent_path(), an_idle_fit_gives_up_its_memory());
}

async fn a_handshake_is_given_up() {
    let sandbox = Sandbox::with_churn();
    write_certificates(&sandbox, "tls");
    let plain = sandbox.serve("");
    let secured = sandbox.serve("--store other --server-cert tls/server.pem --server-key tls/server.key");
    let quiet = plain.client().await;
    let (sender, mut replies) = open_stream(&quiet).await;
    let closes = async |address: &str, said: &[u8]| {
        let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
        stream.write_all(said).await.unwrap();
        timeout(Duration::from_secs(60), stream.read_to_end(&mut Vec::new())).await.expect("it was kept open").ok();
    };
    tokio::join!(closes(&plain.address, b""), closes(&plain.address, &GREETING[..9]), closes(&secured.address, b""));
    sender.send(Default::default()).await.unwrap();
    assert!(replies.message().await.unwrap().is_some(), "an idle stream stays while there is room");
}

async fn a_follower_leaves_a_silent_path() {
    let sandbox = Sandbox::with_churn();
    let hub = sandbox.serve("");
    let (address, era) = relay(hub.address.clone());
    let follower = sandbox.serve(&format!("--store follower --follow {address}"));
    era.fetch_add(1, SeqCst);
    sandbox.refit_churn();
    let client = follower.client().await;
    soon(async || transform(&client, request("churn@2", customer())).await).await;
}

async fn an_idle_fit_gives_up_its_memory() {
    let sandbox = Sandbox::new();
    let (server, registry) = sandbox.bind_in_process().await;
    let address = server.address().unwrap().to_string();
    tokio::spawn(server.run(std::future::pending()));
    let client = Client::connect(&address, &Default::default()).await.unwrap();
    let requests = tokio_stream::once(small_fit("idle")).chain(tokio_stream::pending());
    let mut idle = client.fit().fit(requests).await.unwrap().into_inner();
    let pool = registry.pool().clone();
    eventually(|| pool.used() > 0);
    let whole = std::thread::spawn(move || pool.job(Default::default()).need(pool.size()).map(drop));
    assert_gave_way(timeout(Duration::from_secs(120), idle.message()).await.unwrap(), "--memory");
    whole.join().unwrap().unwrap();
}

/// Relays connections to `target`. Raising the number silences those that are open, without closing them.
fn relay(target: String) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let era = Arc::new(AtomicUsize::new(0));
    let shared = era.clone();
    let copy = move |mut from: TcpStream, mut to: TcpStream| {
        let era = shared.clone();
        let born = era.load(SeqCst);
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = from.read(&mut bytes) {
                if era.load(SeqCst) == born && to.write_all(&bytes[..count]).is_err() {
                    break;
                }
            }
        });
    };
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(&target) else { return };
            copy(near.try_clone().unwrap(), far.try_clone().unwrap());
            copy(far, near);
        }
    });
    (address, era)
}
