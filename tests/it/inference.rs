//! The Open Inference Protocol.

use bytes::Bytes;
use fitstore::grpc::oip::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use fitstore::grpc::oip::{self, InferTensorContents};

use crate::support::*;

fn tensor(name: &str, datatype: &str, shape: &[i64]) -> InferInputTensor {
    InferInputTensor { name: name.into(), datatype: datatype.into(), shape: shape.to_vec(), ..Default::default() }
}

/// The row of `customer()`, as raw tensors.
fn raw() -> oip::ModelInferRequest {
    let text = |text: &str| Bytes::from([&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat());
    let (inputs, raw_input_contents) = [
        (tensor("age", "UINT8", &[1]), Bytes::from(vec![41])),
        (tensor("months", "INT64", &[1, 1]), Bytes::copy_from_slice(&3i64.to_le_bytes())),
        (tensor("spend", "FP32", &[1]), Bytes::copy_from_slice(&29.5f32.to_le_bytes())),
        (tensor("plan", "BYTES", &[1]), text("plus")),
        (tensor("city", "BYTES", &[1, 1]), text("Oslo")),
    ]
    .into_iter()
    .unzip();
    oip::ModelInferRequest {
        model_name: "churn".into(),
        model_version: "prod".into(),
        id: "r".into(),
        inputs,
        raw_input_contents,
        ..Default::default()
    }
}

#[tokio::test]
async fn it_answers_in_the_form_asked_with_the_same_bits_journal_and_statistics() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let client = server.client().await;
    let expected = values(&client, "churn@1", customer()).await;

    let reply = client.inference().model_infer(raw()).await.unwrap().into_inner();
    assert_eq!((reply.model_version.as_str(), reply.id.as_str(), &reply.outputs[0].shape[..]), ("1", "r", &[1, 7][..]));
    assert_eq!(reply.raw_output_contents, [bytemuck::cast_slice::<_, u8>(&expected)]);

    let numbers = |name, value| InferInputTensor {
        contents: Some(InferTensorContents { fp64_contents: vec![value], ..Default::default() }),
        ..tensor(name, "FP64", &[1])
    };
    let text = |name, value: &'static str| InferInputTensor {
        contents: Some(InferTensorContents { bytes_contents: vec![value.into()], ..Default::default() }),
        ..tensor(name, "BYTES", &[1])
    };
    let request = oip::ModelInferRequest {
        inputs: vec![
            numbers("age", 41.0),
            numbers("months", 3.0),
            numbers("spend", 29.5),
            text("plan", "plus"),
            text("city", "Oslo"),
        ],
        outputs: vec![InferRequestedOutputTensor { name: "city".into(), ..Default::default() }],
        raw_input_contents: Vec::new(),
        ..raw()
    };
    let reply = client.inference().model_infer(request).await.unwrap().into_inner();
    assert_eq!(reply.outputs[0].contents.as_ref().unwrap().fp64_contents, expected[6..]);
    assert_eq!(sandbox.json_lines("audit --request r").len(), 2);
    assert_eq!(sandbox.json("drift churn@1 --split traffic")["rows"], 3);
}

#[tokio::test]
async fn text_and_times_come_as_bytes() {
    let sandbox = Sandbox::new();
    let steps = serde_json::json!([
        {"kind": "expr", "name": "letters", "sql": "length(title)"},
        {"kind": "expr", "name": "days", "sql": "date_diff('day', signed, seen)"},
    ]);
    sandbox.write("spec.json", serde_json::json!({"steps": steps}).to_string());
    sandbox.write("train.csv", "title,signed,seen\nclerk,2026-01-01,2026-01-02\n");
    sandbox.ok("fit churn train.csv --spec spec.json --alias prod");
    let server = sandbox.serve("");
    let client = server.client().await;

    let metadata = oip::ModelMetadataRequest { name: "churn".into(), version: "prod".into() };
    let metadata = client.inference().model_metadata(metadata).await.unwrap().into_inner();
    assert_eq!(metadata.inputs.iter().map(|input| input.datatype.as_str()).collect::<Vec<_>>(), ["BYTES"; 3]);
    let text = |(name, value): (&str, &'static str)| InferInputTensor {
        contents: Some(InferTensorContents { bytes_contents: vec![value.into()], ..Default::default() }),
        ..tensor(name, "BYTES", &[1])
    };
    let inputs = [("title", "café"), ("signed", "2026-02-01"), ("seen", "2026-03-01T10:00:00Z")].map(text).into();
    let request = oip::ModelInferRequest { inputs, raw_input_contents: Vec::new(), ..raw() };
    let reply = client.inference().model_infer(request).await.unwrap().into_inner();
    assert_eq!(reply.outputs[0].contents.as_ref().unwrap().fp64_contents, [4.0, 28.0]);
}

#[tokio::test]
async fn raw_tensors_may_have_empty_contents_as_those_of_mlserver_do() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let mut inference = server.client().await.inference();
    let mut request = raw();
    request.inputs.iter_mut().for_each(|input| input.contents = Some(InferTensorContents::default()));
    let reply = inference.model_infer(request.clone()).await.unwrap().into_inner();
    assert_eq!(reply, inference.model_infer(raw()).await.unwrap().into_inner());

    request.inputs[0].contents = Some(InferTensorContents { uint_contents: vec![7], ..Default::default() });
    assert_mentions(inference.model_infer(request).await.unwrap_err().message(), &["`contents`"]);
}

#[tokio::test]
async fn it_describes_a_version_and_refuses_malformed_tensors() {
    let sandbox = Sandbox::with_churn();
    let server = sandbox.serve("");
    let mut inference = server.client().await.inference();
    let model = inference
        .model_metadata(oip::ModelMetadataRequest { name: "churn".into(), version: "1".into() })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        model.inputs.iter().map(|input| &input.datatype).collect::<Vec<_>>(),
        ["FP64", "FP64", "FP64", "BYTES", "BYTES"]
    );
    assert_eq!((model.outputs[0].name.as_str(), &model.outputs[0].shape[..]), ("features", &[-1, 7][..]));
    for (version, ready) in [("prod", true), ("", false)] {
        assert_eq!(
            inference
                .model_ready(oip::ModelReadyRequest { name: "churn".into(), version: version.into() })
                .await
                .unwrap()
                .get_ref()
                .ready,
            ready
        );
    }

    type Fault = fn(&mut oip::ModelInferRequest);
    let faults: [(Fault, &str); 6] = [
        (|request| request.inputs[0].shape = vec![1, 2], "shape must be [1] or [1, 1]"),
        (|request| request.inputs[0].datatype = "FP64".into(), "not a whole number of FP64"),
        (|request| request.inputs[0].datatype = "COMPLEX".into(), "not a datatype"),
        (|request| request.raw_input_contents[3].truncate(6), "cut short"),
        (|request| drop(request.raw_input_contents.pop()), "one entry for each input"),
        (
            |request| request.outputs.push(InferRequestedOutputTensor { name: "nope".into(), ..Default::default() }),
            "\"nope\" is not an output",
        ),
    ];
    for (fault, cause) in faults {
        let mut request = raw();
        fault(&mut request);
        assert_mentions(inference.model_infer(request).await.unwrap_err().message(), &[cause]);
    }
    assert_eq!(sandbox.ok("audit"), "");
}
