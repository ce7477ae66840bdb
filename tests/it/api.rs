//! The gRPC calls, against a real server.

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use fitstore::grpc::{Client, decode_arrow, pb};
use prost::Message;
use serde_json::json;
use tonic_types::StatusExt;

use crate::support::*;

async fn start() -> (Sandbox, Served, Client) {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    (sandbox, server, client)
}

fn matrix(features: pb::Features) -> Vec<f64> {
    if features.arrow_ipc.is_empty() {
        return features.values;
    }
    let batch = decode_arrow(features.arrow_ipc).unwrap();
    let columns: Vec<_> = batch
        .columns()
        .iter()
        .map(|cells| fitstore_core::frame::read_numbers(cells, &Default::default()).unwrap())
        .collect();
    (0..batch.num_rows()).flat_map(|row| columns.iter().map(move |column| column[row])).collect()
}

#[tokio::test]
async fn plain_and_arrow_batches_get_the_commands_bits_and_a_receipt() {
    let (sandbox, _server, client) = start().await;
    sandbox.write("two.csv", "age,months,spend,plan,city\n,3,29.5,plus,Tartu\n0,0,1,,Oslo\n");
    let expected: Vec<f64> =
        sandbox.ok("transform churn@1 two.csv").split(['\n', ',']).filter_map(|cell| cell.parse().ok()).collect();
    let columns = plain([
        pb::Column { missing_rows: vec![0], ..doubles("age", [77.0, 0.0]) },
        pb::Column { name: "months".into(), integers: vec![3, 0], ..Default::default() },
        strings("spend", ["29.5", "1"]),
        pb::Column { missing_rows: vec![1], ..strings("plan", ["plus", "basic"]) },
        strings("city", ["Tartu", "Oslo"]),
        pb::Column { name: "ignored".into(), missing_rows: vec![0, 1], ..Default::default() },
    ]);
    for batch in [columns, pb::Batch::arrow(&read(&sandbox.path("two.csv"))).unwrap()] {
        let is_plain = batch.arrow_ipc.is_empty();
        let reply = transform(&client, request("churn@prod", batch)).await.unwrap();
        let receipt = reply.receipt.unwrap();
        let features = reply.features.unwrap();
        assert_eq!((features.rows, features.names.len(), features.arrow_ipc.is_empty()), (2, 7, is_plain));
        assert_eq!(matrix(features), expected);
        assert_eq!(
            reply.unseen.iter().map(|unseen| (unseen.column.as_str(), unseen.rows)).collect::<Vec<_>>(),
            [("plan", 1), ("city", 1)]
        );
        let record = sandbox.json(&format!("audit --request {}", receipt.request_id));
        assert_eq!((&record["version"], &record["digest"]), (&json!(receipt.version), &json!(receipt.digest)));
    }
}

/// The three messages that are coded by hand, against the same bytes read by reflection.
#[test]
fn hand_written_messages_agree_with_their_definitions() {
    let pool = prost_reflect::DescriptorPool::decode(fitstore::grpc::DESCRIPTORS).unwrap();
    fn check<M: Message + Default + PartialEq + std::fmt::Debug>(
        pool: &prost_reflect::DescriptorPool,
        name: &str,
        message: M,
        json: serde_json::Value,
    ) {
        let descriptor = pool.get_message_by_name(name).unwrap();
        assert_eq!(descriptor.fields().len(), json.as_object().unwrap().len(), "every field of {name} is covered");
        let theirs = prost_reflect::DynamicMessage::deserialize(descriptor, json).unwrap().encode_to_vec();
        assert_eq!((message.encode_to_vec(), message.encoded_len()), (theirs.clone(), theirs.len()));
        for cut in 0..theirs.len() {
            assert_eq!(M::decode(bytes::Buf::chain(&theirs[..cut], &theirs[cut..])).unwrap(), message);
        }
    }
    let long = "é".repeat(100);
    let column = pb::Column {
        integers: vec![-1, 300],
        booleans: vec![true],
        missing_rows: vec![0],
        strings: ["", &long].into_iter().collect(),
        ..doubles("a", [0.5, 2.0])
    };
    let fields = json!({"name": "a", "doubles": [0.5, 2], "integers": [-1, 300], "strings": ["", long], "booleans": [true], "missing_rows": [0]});
    check(&pool, "fitstore.v1.Column", column.clone(), fields.clone());
    check(
        &pool,
        "fitstore.v1.Batch",
        pb::Batch { columns: vec![column], arrow_ipc: "abc".into() },
        json!({"columns": [fields], "arrow_ipc": "YWJj"}),
    );
    let features = pb::Features { names: vec!["a".into()], rows: 2, values: vec![1.0, 2.0], arrow_ipc: "abc".into() };
    check(
        &pool,
        "fitstore.v1.Features",
        features,
        json!({"names": ["a"], "rows": 2, "values": [1, 2], "arrow_ipc": "YWJj"}),
    );
}

#[tokio::test]
async fn errors_have_a_canonical_code_a_stable_reason_and_a_place() {
    let (_sandbox, _server, client) = start().await;
    let with_age =
        |age: pb::Column| request("churn@1", plain([age].into_iter().chain(customer().columns.into_iter().skip(1))));
    let cases = [
        (request("churn", customer()), "NotFound NO_DEFAULT_ALIAS"),
        (request("churn@9", customer()), "NotFound NOT_FOUND"),
        (request("churn@1", plain([])), "InvalidArgument INVALID_REQUEST"),
        (
            request("churn@1", pb::Batch { arrow_ipc: "not arrow".into(), ..Default::default() }),
            "InvalidArgument INVALID_DATA",
        ),
        (
            pb::TransformRequest { expected_digest: "b3:00000000".into(), ..request("churn@1", customer()) },
            "FailedPrecondition DIGEST_MISMATCH",
        ),
        (
            pb::TransformRequest { entity_column: "nobody".into(), ..request("churn@1", customer()) },
            "InvalidArgument COLUMN_MISMATCH",
        ),
        (with_age(doubles("aeg", [1.0])), "InvalidArgument COLUMN_MISMATCH"),
        (with_age(doubles("age", [1.0, 2.0])), "InvalidArgument INVALID_REQUEST"),
        (with_age(pb::Column { missing_rows: vec![1], ..doubles("age", [1.0]) }), "InvalidArgument INVALID_REQUEST"),
        (with_age(pb::Column { integers: vec![1], ..doubles("age", [1.0]) }), "InvalidArgument INVALID_REQUEST"),
    ];
    for (request, kind) in cases {
        assert_eq!(kind_of(&transform(&client, request).await.unwrap_err()), kind);
    }
    let info =
        transform(&client, with_age(strings("age", ["old"]))).await.unwrap_err().get_details_error_info().unwrap();
    assert_eq!(json!(info.metadata), json!({"step": "1", "column": "age", "row": "1", "value": "old"}));
    assert!(all_records(&client, Default::default()).await.is_empty());
}

#[tokio::test]
async fn a_streamed_fit_gives_the_commands_digest_and_training_features() {
    let (sandbox, _server, client) = start().await;
    let rows = read(&sandbox.path("train.csv"));
    let first = pb::FitRequest {
        pipeline: "streamed".into(),
        spec_text: sandbox.read("spec.toml"),
        return_features: true,
        ..Default::default()
    };
    let batches = (0..1000).step_by(250).map(|first| pb::FitRequest {
        batch: Some(pb::Batch::arrow(&rows.slice(first, 250)).unwrap()),
        ..Default::default()
    });
    let mut replies = fit_replies(&client, [first].into_iter().chain(batches).collect()).await.unwrap();
    assert_eq!(replies.pop().unwrap().version.unwrap().digest, sandbox.json("show churn@1")["digest"]);
    let expected: Vec<f64> = sandbox
        .ok("fit churn train.csv --spec spec.toml -o -")
        .split(['\n', ','])
        .filter_map(|cell| cell.parse().ok())
        .collect();
    assert_eq!(replies.into_iter().flat_map(|reply| matrix(reply.features.unwrap())).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_draft_serves_by_digest_and_is_unlisted_until_published() {
    let (sandbox, _server, client) = start().await;
    let draft = pb::FitRequest {
        draft: true,
        ..fit_request("trial", &step(json!({"kind": "minmax", "columns": ["a"]})), plain([doubles("a", [0.0, 8.0])]))
    };
    let draft = fit_remotely(&client, draft).await.unwrap();
    let reference = format!("trial@{}", draft.digest);
    assert_eq!((draft.version, values(&client, &reference, plain([doubles("a", [2.0])])).await), (0, vec![0.25]));
    assert_eq!(sandbox.json_lines("list").len(), 1);
    assert_mentions(&sandbox.fails(&format!("alias set trial prod {}", draft.digest)), &["is a draft"]);

    for is_new in [true, false] {
        let published = client
            .registry()
            .publish_draft(pb::PublishDraftRequest { reference: reference.clone() })
            .await
            .unwrap()
            .into_inner();
        assert_eq!(
            (published.created, published.version.map(|version| (version.version, version.digest))),
            (is_new, Some((1, draft.digest.clone())))
        );
    }
}

#[tokio::test]
async fn messages_far_over_four_mebibytes_work_both_ways() {
    let (_sandbox, _server, client) = start().await;
    let many = || plain([doubles("a", (0..600_000).map(f64::from))]);
    fit_remotely(&client, fit_request("long", &step(json!({"kind": "passthrough", "columns": ["a"]})), many()))
        .await
        .unwrap();
    assert_eq!(values(&client, "long@1", many()).await[599_999], 599_999.0);

    let keys = |rows: u32| plain([doubles("c", (0..rows).map(|row| f64::from(row % 100)))]);
    fit_remotely(&client, fit_request("wide", &step(json!({"kind": "onehot", "columns": ["c"]})), keys(100)))
        .await
        .unwrap();
    assert_eq!(values(&client, "wide@1", keys(6000)).await.iter().sum::<f64>(), 6000.0);
    let refused = transform(&client, request("wide@1", keys(90_000))).await.unwrap_err();
    assert_mentions(
        &format!("{} {}", kind_of(&refused), refused.message()),
        &["ResourceExhausted LIMIT_EXCEEDED", "64 MiB", "90000 rows of 100 features"],
    );
}

#[tokio::test]
async fn compressed_arrow_works_unless_it_would_outgrow_a_message() {
    let (_sandbox, _server, client) = start().await;
    let spec = step(json!({"kind": "passthrough", "columns": ["a"]}));
    for (compression, rows, works) in [
        (CompressionType::LZ4_FRAME, 1000, true),
        (CompressionType::ZSTD, 1000, true),
        (CompressionType::ZSTD, 9 << 20, false),
    ] {
        let zeros = table([("a", floats(vec![0.0; rows]))]);
        let options = IpcWriteOptions::default().try_with_compression(Some(compression)).unwrap();
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), zeros.schema_ref(), options).unwrap();
        writer.write(&zeros).unwrap();
        let batch = pb::Batch { arrow_ipc: writer.into_inner().unwrap().into(), ..Default::default() };
        let result = fit_remotely(&client, fit_request("zeros", &spec, batch))
            .await
            .map(|version| version.rows)
            .map_err(|status| kind_of(&status));
        assert_eq!(result, if works { Ok(1000) } else { Err("ResourceExhausted LIMIT_EXCEEDED".to_owned()) });
    }
}

/// Each of these is a few megabytes that stand for a terabyte of text.
#[tokio::test]
async fn shared_text_is_never_unpacked_without_bound() {
    let (_sandbox, _server, client) = start().await;
    let long = texts(["1".repeat(1 << 20)]);
    let everywhere = arrow_array::Int8Array::from(vec![0; 1 << 20]);
    let viewed = arrow_cast::cast(&long, &arrow_schema::DataType::Utf8View).unwrap();
    let runs = arrow_array::RunArray::try_new(&arrow_array::Int32Array::from(vec![1 << 20]), &long).unwrap();
    let columns: [(arrow_array::ArrayRef, &str); 3] = [
        (arrow_select::take::take(&viewed, &everywhere, None).unwrap(), "unpacked"),
        (std::sync::Arc::new(arrow_array::DictionaryArray::new(everywhere, long)), "row 1"),
        (std::sync::Arc::new(runs), "row 1"),
    ];
    for (cells, cause) in columns {
        let batch = pb::Batch::arrow(&table([("a", cells)])).unwrap();
        for kind in ["minmax", "onehot"] {
            let refused =
                fit_remotely(&client, fit_request("p", &step(json!({"kind": kind, "columns": ["a"]})), batch.clone()))
                    .await;
            assert_mentions(refused.unwrap_err().message(), &[cause]);
        }
    }
}

#[test]
fn string_views_are_read_among_columns_of_any_type() {
    use arrow_schema::DataType::{Decimal128, List, Null, Utf8View};
    let long = texts(["a text that is too long to lie in its view", "b"]);
    let list = List(arrow_schema::Field::new("item", Utf8View, true).into());
    let cast = |cells: &dyn arrow_array::Array, kind| arrow_cast::cast(cells, &kind).unwrap();
    let viewed = cast(&long, Utf8View);
    let keyed = std::sync::Arc::new(arrow_array::DictionaryArray::new(
        arrow_array::Int8Array::from(vec![1, 0]),
        viewed.clone(),
    ));
    let columns = [
        cast(&integers([-1, -2]), Decimal128(9, 2)),
        arrow_array::new_null_array(&Null, 2),
        cast(&viewed, list),
        keyed,
        long.clone(),
        viewed.clone(),
    ];
    let rows = table(columns.into_iter().enumerate().map(|(at, cells)| (at.to_string(), cells)));
    assert_eq!(pb::Batch::arrow(&rows).unwrap().into_rows().unwrap(), rows);
}

#[tokio::test]
async fn a_stream_keeps_its_version_while_the_alias_moves() {
    let (sandbox, _server, client) = start().await;
    sandbox.refit_churn();
    let (sender, receiver) = tokio::sync::mpsc::channel(1);
    let mut replies = client
        .transform()
        .transform_stream(tokio_stream::wrappers::ReceiverStream::new(receiver))
        .await
        .unwrap()
        .into_inner();
    for version in [2, 1, 2] {
        sender
            .send(pb::TransformStreamRequest {
                reference: "churn@prod".into(),
                batch: Some(customer()),
                ..Default::default()
            })
            .await
            .unwrap();
        assert_eq!(replies.message().await.unwrap().unwrap().receipt.unwrap().version, 1);
        set_alias(&client, "churn", "prod", version).await.unwrap();
        assert_eq!(
            transform(&client, request("churn@prod", customer())).await.unwrap().receipt.unwrap().version,
            version
        );
    }
}
