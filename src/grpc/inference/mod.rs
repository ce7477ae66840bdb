//! The Open Inference Protocol: a second door onto the same transform, journal and statistics.

mod tensors;

use tonic::{Request, Response};

use super::api::{Api, Reply, caller, ticket};
use super::batches::to_batch;
use super::health::{Health, Probe};
use super::oip::grpc_inference_service_server::GrpcInferenceService;
use super::oip::infer_parameter::ParameterChoice;
use super::oip::model_metadata_response::TensorMetadata;
use super::oip::{self, InferParameter};
use super::serve::serve;
use super::threads::off_runtime;
use crate::error::Reason;
use crate::frame::ValueType;
use crate::limits;
use crate::registry::{Call, Reference, Served, Session};

/// The output that holds the whole matrix.
const MATRIX: &str = "features";

pub(super) struct Inference {
    pub api: Api,
    pub health: Health,
}

#[tonic::async_trait]
impl GrpcInferenceService for Inference {
    async fn server_live(&self, _: Request<oip::ServerLiveRequest>) -> Reply<oip::ServerLiveResponse> {
        Ok(Response::new(oip::ServerLiveResponse { live: self.health.passes(Probe::Liveness) }))
    }

    async fn server_ready(&self, _: Request<oip::ServerReadyRequest>) -> Reply<oip::ServerReadyResponse> {
        Ok(Response::new(oip::ServerReadyResponse { ready: self.health.passes(Probe::Readiness) }))
    }

    async fn model_ready(&self, request: Request<oip::ModelReadyRequest>) -> Reply<oip::ModelReadyResponse> {
        if !self.health.passes(Probe::Readiness) {
            return Ok(Response::new(oip::ModelReadyResponse { ready: false }));
        }
        let reference = reference(&request.get_ref().name, &request.get_ref().version);
        self.api
            .unary(move |registry, _| {
                let plan =
                    Reference::parse(&reference).and_then(|reference| registry.plan(&registry.resolve(reference)?));
                Ok(oip::ModelReadyResponse { ready: plan.is_ok() })
            })
            .await
    }

    async fn server_metadata(&self, _: Request<oip::ServerMetadataRequest>) -> Reply<oip::ServerMetadataResponse> {
        let name = env!("CARGO_PKG_NAME").to_owned();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Ok(Response::new(oip::ServerMetadataResponse { name, version, extensions: Vec::new() }))
    }

    async fn model_metadata(&self, request: Request<oip::ModelMetadataRequest>) -> Reply<oip::ModelMetadataResponse> {
        let reference = reference(&request.get_ref().name, &request.get_ref().version);
        self.api
            .unary(move |registry, _| {
                let version = registry.resolve(Reference::parse(&reference)?)?;
                let plan = registry.plan(&version)?;
                let name = version.record.pipeline.clone();
                let tensor = |name: &str, datatype: &str, shape| TensorMetadata {
                    name: name.into(),
                    datatype: datatype.into(),
                    shape,
                };
                // A column that is read both ways is listed once, as text, which loses nothing.
                let mut columns = plan.columns();
                let texts: Vec<String> = columns
                    .iter()
                    .filter(|(_, kind)| *kind != ValueType::Number)
                    .map(|(name, _)| name.clone())
                    .collect();
                columns.retain(|(name, kind)| *kind != ValueType::Number || !texts.contains(name));
                let inputs = columns.iter().map(|(name, kind)| {
                    tensor(name, if *kind == ValueType::Number { "FP64" } else { "BYTES" }, vec![-1])
                });
                let matrix = tensor(MATRIX, "FP64", vec![-1, plan.names().count() as i64]);
                let singles =
                    plan.names().iter().filter(|name| *name != MATRIX).map(|name| tensor(name, "FP64", vec![-1]));
                Ok(oip::ModelMetadataResponse {
                    versions: registry
                        .pipeline(&name)
                        .unwrap_or_default()
                        .live()
                        .map(|version| version.record.number.to_string())
                        .collect(),
                    name,
                    platform: env!("CARGO_PKG_NAME").to_owned(),
                    inputs: inputs.collect(),
                    outputs: [matrix].into_iter().chain(singles).collect(),
                })
            })
            .await
    }

    async fn model_infer(&self, request: Request<oip::ModelInferRequest>) -> Reply<oip::ModelInferResponse> {
        let caller = caller(&request);
        let ticket = ticket(&request);
        let weight = prost::Message::encoded_len(request.get_ref());
        let oip::ModelInferRequest { model_name, model_version, id, parameters, inputs, outputs, raw_input_contents } =
            request.into_inner();
        let text = |name: &str| match parameters.get(name).and_then(|parameter| parameter.parameter_choice.as_ref()) {
            None => Ok(String::new()),
            Some(ParameterChoice::StringParam(text)) => Ok(text.clone()),
            Some(_) => Err(Reason::InvalidRequest.because(format_args!("the parameter `{name}` must be a string"))),
        };
        let reference = reference(&model_name, &model_version);
        let expected_digest = text("expected_digest")?;
        let entity_column = text("entity_column")?;
        let mut session =
            self.api.registry.begin(Call { reference, request_id: id, expected_digest, entity_column, caller })?;
        limits::COLUMNS.check(inputs.len())?;

        // What is asked for is checked first, since the journal holds only answered requests.
        let selection;
        (session, selection) = match outputs.is_empty() {
            true => (session, vec![None]),
            false if session.is_ready() => tensors::select(session, outputs)?,
            false => off_runtime(|| tensors::select(session, outputs)).await?,
        };
        let is_raw = !raw_input_contents.is_empty();
        let decode = move || to_batch(tensors::decode(inputs, raw_input_contents)?);
        let encode = move |session: &Session, served: Served| Ok(respond(session, served, &selection, is_raw));
        Ok(Response::new(serve(session, ticket, weight, decode, encode).await?.1))
    }
}

fn respond(session: &Session, served: Served, selection: &[Option<usize>], is_raw: bool) -> oip::ModelInferResponse {
    let record = &session.version().record;
    let parameter = |choice| InferParameter { parameter_choice: Some(choice) };
    let unseen = served
        .unseen
        .iter()
        .map(|(column, rows)| (format!("unseen:{column}"), parameter(ParameterChoice::Int64Param(*rows as i64))));
    let digest = ("digest".to_owned(), parameter(ParameterChoice::StringParam(record.digest.to_string())));
    let mut response = oip::ModelInferResponse {
        model_name: record.pipeline.clone(),
        model_version: record.number.to_string(),
        id: session.request_id().to_owned(),
        parameters: unseen.chain([digest]).collect(),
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
