//! Each limit, just under and just over. Those on folds, classes and a category's length are
//! with their features' tests.

use std::io::Read;

use fitstore::grpc::{Client, pb};
use fitstore_core::frame::Dictionary;
use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};
use prost::Message;
use serde_json::json;
use tokio_stream::StreamExt;
use tonic::codec::Codec;
use tower::ServiceExt;

use crate::support::*;

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, tonic::Status>, reason: &str, limit: &str) {
    let status = result.unwrap_err();
    assert_eq!(kind_of(&status), format!("ResourceExhausted {reason}"), "{status}");
    assert_mentions(status.message(), &[limit]);
}

/// A request of exactly `bytes`, most of them in a column that no step reads.
fn padded(bytes: usize) -> pb::TransformRequest {
    let with = |padding: usize| {
        request("churn@1", plain(customer().columns.into_iter().chain([strings("padding", ["x".repeat(padding)])])))
    };
    let overhead = with(bytes).encoded_len() - bytes;
    with(bytes - overhead)
}

#[tokio::test]
async fn a_message_a_request_id_and_the_columns_of_a_batch() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    let mut unlimited = client.transform().max_encoding_message_size(usize::MAX);
    assert_eq!(padded(64 << 20).encoded_len(), 64 << 20);
    unlimited.transform(padded(64 << 20)).await.unwrap();
    assert_refused(unlimited.transform(padded((64 << 20) + 1)).await, "LIMIT_EXCEEDED", "67108864");

    let with_id = |length| pb::TransformRequest { request_id: "x".repeat(length), ..request("churn@1", customer()) };
    transform(&client, with_id(256)).await.unwrap();
    assert_refused(transform(&client, with_id(257)).await, "LIMIT_EXCEEDED", "256");

    let wide = |count| {
        request(
            "churn@1",
            plain(customer().columns.into_iter().chain((0..).map(|at| doubles(&format!("x{at}"), [0.0]))).take(count)),
        )
    };
    transform(&client, wide(20_000)).await.unwrap();
    assert_refused(transform(&client, wide(20_001)).await, "LIMIT_EXCEEDED", "20000 columns");

    let noted = |bytes| pb::FitRequest {
        source: "x".repeat(bytes),
        ..fit_request("p", &step(json!({"kind": "minmax", "columns": ["age"]})), customer())
    };
    fit_remotely(&client, noted(16 << 10)).await.unwrap();
    assert_refused(fit_remotely(&client, noted((16 << 10) + 1)).await, "LIMIT_EXCEEDED", "16384");
}

#[test]
fn the_features_bins_and_depth_of_a_spec() {
    let rows = table([("a", integers(0..20_000)), ("b", integers(0..20_000))]);
    let hot = json!({"kind": "onehot", "columns": ["a"], "max_categories": 20_000});
    assert_eq!(fit(&json!({"steps": [hot]}), &rows).plan().names().count(), 20_000);
    assert_mentions(
        &fit_error(&json!({"steps": [hot, {"kind": "minmax", "columns": ["b"]}]}), &rows),
        &["limit of 20000 columns"],
    );

    let bins = |count| step(json!({"kind": "bins", "columns": ["a"], "count": count}));
    assert_eq!(training(&fit(&bins(10_000), &rows))[19_999], [9999.0]);
    assert_mentions(&fit_error(&bins(10_001), &rows), &["limit of 10000 bins"]);

    let deep = |steps| json!({"steps": vec![json!({"kind": "passthrough", "columns": ["a"]}); steps]});
    assert_eq!(serve(fit(&deep(100), &rows).plan(), &rows.slice(7, 1)), [[7.0]]);
    assert_mentions(&fit_error(&deep(101), &rows), &["step 101", "limit of 100"]);
}

#[test]
#[ignore = "takes a minute and 2 GB"]
fn long_twenty_million_categories() {
    let mut dictionary = Dictionary::default();
    assert!((0..20_000_000).all(|key| dictionary.intern(itoa::Buffer::new().format(key)).is_ok()));
    assert_mentions(&dictionary.intern("one more").unwrap_err().to_string(), &["limit of 20000000 categories"]);
}

#[tokio::test]
async fn connections_beyond_the_limit_are_told_so_and_the_owner_still_gets_in() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-connections 2");
    let call = async |client: &Client| transform(client, request("churn@1", customer())).await;
    // A watch is never idle, so neither connection gives way.
    let watch = async || server.client().await.fleet().watch(pb::WatchRequest::default()).await.unwrap();
    let first = watch().await;
    let _second = watch().await;
    assert_refused(call(&server.client().await).await, "OVERLOADED", "2 connections");
    sandbox.ok("list");
    sandbox.ok(&format!("health --server {}", server.address));
    drop(first);
    soon(async || call(&server.client().await).await).await;
}

#[tokio::test]
async fn calls_and_fits_beyond_the_limit_are_refused_until_one_ends() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-calls 2 --max-fits 1");
    let client = server.client().await;
    let fit = || fit_request("p", &step(json!({"kind": "minmax", "columns": ["age"]})), customer());
    // It keeps sending, since an idle fit would give way.
    let (sending, stopped) = tokio::sync::oneshot::channel::<()>();
    let batches = std::iter::repeat(pb::FitRequest { batch: Some(customer()), ..Default::default() });
    let busy = tokio_stream::iter([fit()].into_iter().chain(batches)).throttle(std::time::Duration::from_millis(20));
    let _fitting = client.fit().fit(futures_util::StreamExt::take_until(busy, stopped)).await.unwrap();
    assert_refused(fit_remotely(&client, fit()).await, "OVERLOADED", "1 fits");
    transform(&client, request("churn@1", customer())).await.unwrap();

    let watching = client.fleet().watch(pb::WatchRequest::default()).await.unwrap();
    assert_refused(transform(&client, request("churn@1", customer())).await, "OVERLOADED", "2 calls");
    client.health().check(tonic_health::pb::HealthCheckRequest::default()).await.unwrap();
    drop(sending);
    drop(watching);
    soon(async || fit_remotely(&client, fit()).await).await;
}

#[tokio::test]
async fn bytes_in_flight_count_requests_and_replies() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-in-flight 100000");
    let client = server.client().await;
    // The reply to one row is allowed about 3,000 bytes.
    for _ in 0..3 {
        soon(async || transform(&client, padded(96_000)).await).await;
    }
    assert_refused(transform(&client, padded(99_000)).await, "OVERLOADED", "100000 bytes");
    assert_refused(transform(&client, padded(100_001)).await, "OVERLOADED", "100000 bytes");
    assert_eq!(all_records(&client, Default::default()).await.len(), 3);
}

fn compress(coding: &str, message: &impl Message) -> Vec<u8> {
    let plain = message.encode_to_vec();
    let mut compressed = Vec::new();
    match coding {
        "deflate" => ZlibEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut compressed).unwrap(),
        _ => GzEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut compressed).unwrap(),
    };
    framed(1, &compressed)
}

/// The features in each reply to a stream of `bytes`, which are sent in pieces of `piece`.
async fn send_coded(server: &Served, coding: &str, bytes: &[u8], piece: usize) -> Result<Vec<Vec<f64>>, tonic::Status> {
    let (mut request, _) =
        raw_request("fitstore.v1.TransformService/TransformStream", bytes.chunks(piece).map(Vec::from));
    request.headers_mut().insert("grpc-encoding", coding.parse().unwrap());
    let response = server.channel().await.oneshot(request).await.unwrap();
    tonic::Status::from_header_map(response.headers()).map_or(Ok(()), Err)?;
    let decoder = tonic_prost::ProstCodec::<(), pb::TransformStreamResponse>::default().decoder();
    let replies = tonic::Streaming::new_response(decoder, response.into_body(), http::StatusCode::OK, None, None);
    replies.map(|reply| Ok(reply?.features.unwrap().values)).collect().await
}

#[tokio::test]
async fn compressed_requests_are_served_and_counted_at_their_full_size() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let expected = values(&server.client().await, "churn@1", customer()).await;
    let streamed = |request: pb::TransformRequest| pb::TransformStreamRequest {
        reference: request.reference,
        batch: request.batch,
        ..Default::default()
    };
    let small = streamed(request("churn@1", customer()));
    for (coding, piece) in [("gzip", 3), ("gzip", 1 << 20), ("deflate", 100)] {
        let mixed = [compress(coding, &small), framed(0, &small.encode_to_vec()), compress(coding, &small)].concat();
        assert_eq!(send_coded(&server, coding, &mixed, piece).await.unwrap(), vec![expected.clone(); 3]);
    }
    let whole = compress("gzip", &small);
    assert!(send_coded(&server, "gzip", &whole[..whole.len() - 1], 100).await.is_err());
    let garbled = send_coded(&server, "gzip", &framed(1, b"this is not gzip at all"), 100).await;
    assert_eq!(kind_of(&garbled.unwrap_err()), "InvalidArgument INVALID_REQUEST");
    let unknown = send_coded(&server, "snappy", &whole, 100).await.unwrap_err();
    assert_eq!(unknown.metadata().get("grpc-accept-encoding").unwrap(), "identity,gzip,deflate");

    let send = async |server: &Served, bytes| {
        send_coded(server, "gzip", &compress("gzip", &streamed(padded(bytes))), 1 << 20).await
    };
    send(&server, 64 << 20).await.unwrap();
    assert_refused(send(&server, (64 << 20) + 1).await, "LIMIT_EXCEEDED", "67108864");
    server.stop();
    let server = sandbox.serve("--max-in-flight 100000");
    send(&server, 90_000).await.unwrap();
    assert_refused(send(&server, 100_001).await, "OVERLOADED", "100000 bytes");
}

#[tokio::test]
async fn an_idle_stream_holds_no_bytes() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("--max-in-flight 100000");
    let client = server.client().await;
    let pb::TransformRequest { reference, batch, .. } = padded(90_000);
    let first = tokio_stream::once(pb::TransformStreamRequest { reference, batch, ..Default::default() });
    let requests = first.chain(tokio_stream::pending());
    let mut replies = client.transform().transform_stream(requests).await.unwrap().into_inner();
    replies.message().await.unwrap().unwrap();
    soon(async || transform(&client, padded(90_000)).await).await;
    let ending = tokio::time::timeout(std::time::Duration::from_millis(100), replies.message()).await;
    assert!(ending.is_err(), "the stream had to give way");
}

#[test]
fn the_cache_drops_versions_without_an_alias_and_loads_them_again() {
    let sandbox = Sandbox::with_churn();
    (1..5).for_each(|m| drop(sandbox.ok(&format!("resmooth churn@1 --smoothing {m}"))));
    let served = || [2, 3, 4, 5, 2].map(|version| sandbox.ok(&format!("transform churn@{version} new.csv")));
    let expected = served();
    for (budget, loaded) in [("1MiB", 5), ("1", 2)] {
        let server = sandbox.serve(&format!("--max-cache {budget} --metrics 127.0.0.1:0"));
        assert_eq!(served(), expected);
        assert_mentions(&server.metrics(), &[&format!("fitstore_in_use{{resource=\"loaded_versions\"}} {loaded}.0")]);
    }
}
