//! `FitService`.

use fitstore_core::artifact::Lineage;
use fitstore_core::error::{Reason, Result};
use fitstore_core::spec::{Blueprint, Spec};
use tonic::{Request, Streaming};

use super::exchange::{Handlers, Inbox, Replies, Reply, streaming, unary};
use super::fields::keeping;
use crate::grpc::batches::BatchForm;
use crate::grpc::json::read_spec;
use crate::grpc::pb::{self, fit_service_server::FitService};
use crate::service::{FitOrder, Work, to};

/// The values in one reply: 2 MiB, which passes the 4 MiB limit that clients have by default.
const REPLY_CELLS: usize = 1 << 18;

#[tonic::async_trait]
impl FitService for Handlers {
    type FitStream = Replies<pb::FitResponse>;

    async fn fit(&self, request: Request<Streaming<pb::FitRequest>>) -> Reply<Self::FitStream> {
        streaming(Inbox::of(request), |work: Work<to::FitPipeline>, mut inbox, replier| {
            let start = inbox.first()?;
            let blueprint = Blueprint::new(spec_of(start.spec, &start.spec_text)?)?;
            let lineage = Lineage {
                source: start.source,
                source_fingerprint: start.source_fingerprint,
                decimal_comma: start.decimal_comma,
                labels: start.labels,
                ..Lineage::default()
            };
            let order = FitOrder { pipeline: start.pipeline, lineage, keeping: keeping(start.draft) };
            let mut fitting = work.begin(blueprint, order)?;
            let mut form = None;
            for batch in inbox.batches(start.batch, |message| message.batch) {
                let batch = batch?;
                form.get_or_insert(batch.form());
                fitting.push(batch)?;
            }
            let kept = if start.return_features {
                let encode = |features| pb::Features::new(&features, form.unwrap_or(BatchForm::Plain));
                fitting.finish_with_features(REPLY_CELLS, encode, |messages| {
                    for features in messages {
                        replier.send(pb::FitResponse { features: Some(features?), ..Default::default() })?;
                    }
                    Ok(())
                })?
            } else {
                fitting.finish()?
            };
            replier.send(pb::FitResponse {
                features: None,
                version: Some(kept.description.into()),
                created: kept.is_new,
            })
        })
    }

    async fn check_spec(&self, request: Request<pb::CheckSpecRequest>) -> Reply<pb::CheckSpecResponse> {
        unary(request, |work: Work<to::CheckSpec>, request| {
            let blueprint = work.check_spec(spec_of(request.spec, &request.spec_text)?)?;
            let spec = blueprint.spec();
            Ok(pb::CheckSpecResponse { spec_json: spec.to_json().to_string(), target: spec.target().map(Into::into) })
        })
        .await
    }
}

fn spec_of(message: Option<pb::Spec>, text: &str) -> Result<Spec> {
    match message {
        Some(message) if text.is_empty() => read_spec(&message),
        None if !text.is_empty() => Spec::parse(text),
        _ => Err(Reason::InvalidRequest.because("a call's first message must have one of `spec` and `spec_text`")),
    }
}
