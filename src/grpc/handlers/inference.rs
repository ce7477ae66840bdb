//! The Open Inference Protocol: other messages for the same transform, journal and statistics.

use std::collections::HashSet;

use fitstore_core::error::Reason;
use fitstore_core::frame::ValueType;
use fitstore_core::limits;
use fitstore_registry::serving::Served;
use tonic::{Request, Response};

use super::exchange::{Handlers, Reply, open, unary};
use super::tensors::{self, MATRIX, Tensors};
use crate::grpc::oip::grpc_inference_service_server::GrpcInferenceService;
use crate::grpc::oip::infer_parameter::ParameterChoice;
use crate::grpc::oip::model_metadata_response::TensorMetadata;
use crate::grpc::oip::{self, InferParameter};
use crate::service::{Probe, TransformOrder, Transforming, VersionSignature, Work, to};

#[tonic::async_trait]
impl GrpcInferenceService for Handlers {
    async fn server_live(&self, request: Request<oip::ServerLiveRequest>) -> Reply<oip::ServerLiveResponse> {
        let (admitted, _) = open::<to::CheckHealth, _>(request)?;
        Ok(Response::new(oip::ServerLiveResponse { live: admitted.health().passes(Probe::Liveness) }))
    }

    async fn server_ready(&self, request: Request<oip::ServerReadyRequest>) -> Reply<oip::ServerReadyResponse> {
        let (admitted, _) = open::<to::CheckHealth, _>(request)?;
        Ok(Response::new(oip::ServerReadyResponse { ready: admitted.health().passes(Probe::Readiness) }))
    }

    async fn model_ready(&self, request: Request<oip::ModelReadyRequest>) -> Reply<oip::ModelReadyResponse> {
        let (admitted, model) = open::<to::ProbeVersion, _>(request)?;
        let ready = admitted.is_ready(reference(&model.name, &model.version)).await?;
        Ok(Response::new(oip::ModelReadyResponse { ready }))
    }

    async fn server_metadata(
        &self,
        request: Request<oip::ServerMetadataRequest>,
    ) -> Reply<oip::ServerMetadataResponse> {
        open::<to::DescribeApi, _>(request)?;
        let name = env!("CARGO_PKG_NAME").to_owned();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Ok(Response::new(oip::ServerMetadataResponse { name, version, extensions: Vec::new() }))
    }

    async fn model_metadata(&self, request: Request<oip::ModelMetadataRequest>) -> Reply<oip::ModelMetadataResponse> {
        unary(request, |work: Work<to::GetSignature>, model| {
            work.signature(&reference(&model.name, &model.version)).map(|signature| metadata(&signature))
        })
        .await
    }

    async fn model_infer(&self, request: Request<oip::ModelInferRequest>) -> Reply<oip::ModelInferResponse> {
        let (admitted, request) = open::<to::TransformRows, _>(request)?;
        let weight = prost::Message::encoded_len(&request);
        let parameter = |name: &str| request.parameters.get(name).and_then(|it| it.parameter_choice.as_ref());
        let text = |name: &str| match parameter(name) {
            None => Ok(String::new()),
            Some(ParameterChoice::StringParam(text)) => Ok(text.clone()),
            Some(_) => Err(Reason::InvalidRequest.because(format_args!("the parameter `{name}` must be a string"))),
        };
        let flag = |name: &str| match parameter(name) {
            None => Ok(false),
            Some(&ParameterChoice::BoolParam(is_set)) => Ok(is_set),
            Some(_) => Err(Reason::InvalidRequest.because(format_args!("the parameter `{name}` must be a boolean"))),
        };
        let mut transforming = admitted.begin(TransformOrder {
            reference: reference(&request.model_name, &request.model_version),
            expected_digest: text("expected_digest")?,
            entity_column: text("entity_column")?,
            no_traffic: flag("no_traffic")?,
            request_id: request.id,
        })?;
        limits::COLUMNS.check(request.inputs.len())?;

        // What is asked for is checked first, since the journal holds only answered requests.
        let selection = if request.outputs.is_empty() {
            vec![None]
        } else {
            let names;
            (transforming, names) = transforming.feature_names().await?;
            tensors::select(&names, &request.outputs)?
        };
        let is_raw = !request.raw_input_contents.is_empty();
        let tensors = Tensors { inputs: request.inputs, raw: request.raw_input_contents, weight };
        let encode = move |transforming: &Transforming, served| Ok(respond(transforming, served, &selection, is_raw));
        Ok(Response::new(transforming.answer(tensors, encode).await?.1))
    }
}

fn metadata(VersionSignature { listing, inputs, features, .. }: &VersionSignature) -> oip::ModelMetadataResponse {
    let tensor =
        |name: &str, datatype: &str, shape| TensorMetadata { name: name.into(), datatype: datatype.into(), shape };
    // A column that is read in several ways is listed once, as text, which loses nothing.
    let texts: Vec<&String> =
        inputs.iter().filter(|(_, kind)| *kind != ValueType::Number).map(|(name, _)| name).collect();
    let mut listed = HashSet::new();
    let input = |(name, kind): &(String, ValueType)| match kind {
        _ if !listed.insert(name.clone()) => None,
        ValueType::Number if texts.contains(&name) => Some(tensor(name, "BYTES", vec![-1])),
        ValueType::Number => Some(tensor(name, "FP64", vec![-1])),
        _ => Some(tensor(name, "BYTES", vec![-1])),
    };
    let matrix = tensor(MATRIX, "FP64", vec![-1, features.count() as i64]);
    let singles = features.iter().filter(|name| *name != MATRIX).map(|name| tensor(name, "FP64", vec![-1]));
    oip::ModelMetadataResponse {
        name: listing.version.record.pipeline.clone(),
        versions: listing.pipeline.live().map(|version| version.record.number.to_string()).collect(),
        platform: env!("CARGO_PKG_NAME").to_owned(),
        inputs: inputs.iter().filter_map(input).collect(),
        outputs: [matrix].into_iter().chain(singles).collect(),
    }
}

fn respond(
    transforming: &Transforming,
    served: Served,
    selection: &[Option<usize>],
    is_raw: bool,
) -> oip::ModelInferResponse {
    let record = transforming.version();
    let parameter = |choice| InferParameter { parameter_choice: Some(choice) };
    let count = |what, column, rows| (format!("{what}:{column}"), parameter(ParameterChoice::Int64Param(rows as i64)));
    let unseen = served.misses.unseen.iter().map(|unseen| count("unseen", &unseen.column, unseen.rows));
    let respelled = served.misses.respelled.iter().map(|(column, rows)| count("respelled", column, *rows));
    let digest = ("digest".to_owned(), parameter(ParameterChoice::StringParam(record.digest.to_string())));
    let stale_by = ParameterChoice::Int64Param(served.stale_by.into());
    let stale_by = record.windows.as_ref().map(|_| ("stale_by".to_owned(), parameter(stale_by)));
    let mut response = oip::ModelInferResponse {
        model_name: record.pipeline.clone(),
        model_version: record.number.to_string(),
        id: transforming.request_id().to_owned(),
        parameters: unseen.chain(respelled).chain([digest]).chain(stale_by).collect(),
        ..Default::default()
    };
    for &feature in selection {
        let (mut tensor, values) = tensors::encode(&served.features, feature);
        if is_raw {
            response.raw_output_contents.push(bytes::Bytes::copy_from_slice(bytemuck::cast_slice(&values)));
        } else {
            tensor.contents = Some(oip::InferTensorContents { fp64_contents: values, ..Default::default() });
        }
        response.outputs.push(tensor);
    }
    response
}

fn reference(name: &str, version: &str) -> String {
    if version.is_empty() { name.to_owned() } else { format!("{name}@{version}") }
}
