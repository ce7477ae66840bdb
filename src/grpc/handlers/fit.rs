//! `FitService`.

use fitstore_core::artifact::Lineage;
use fitstore_core::error::{Reason, Result};
use fitstore_core::spec::{Blueprint, Spec};
use fitstore_core::stats::Cutoff;
use fitstore_core::update::UpdateRules;
use tonic::{Request, Streaming};

use super::exchange::{Handlers, Inbox, Replies, Reply, streaming, unary};
use super::fields::{given, keeping};
use crate::grpc::batches::BatchForm;
use crate::grpc::convert::from_timestamp;
use crate::grpc::json::read_spec;
use crate::grpc::pb::{self, fit_service_server::FitService};
use crate::service::{FitOrder, UpdateOrder, Work, to};

/// The values in one reply: 2 MiB, which passes the 4 MiB limit that clients have by default.
const REPLY_CELLS: usize = 1 << 18;

#[tonic::async_trait]
impl FitService for Handlers {
    type FitStream = Replies<pb::FitResponse>;
    type UpdateStream = Replies<pb::UpdateResponse>;

    async fn fit(&self, request: Request<Streaming<pb::FitRequest>>) -> Reply<Self::FitStream> {
        streaming(Inbox::of(request), |work: Work<to::FitPipeline>, mut inbox, replier| {
            let start = inbox.first()?;
            let cutoff = Cutoff::at(start.until.map(from_timestamp).transpose()?);
            let blueprint = Blueprint::new(spec_of(start.spec, &start.spec_text)?)?.cut_off(cutoff)?;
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

    async fn update(&self, request: Request<Streaming<pb::UpdateRequest>>) -> Reply<Self::UpdateStream> {
        streaming(Inbox::of(request), |work: Work<to::UpdateVersion>, mut inbox, replier| {
            let start = inbox.first()?;
            let mut updating = work.begin(UpdateOrder {
                reference: start.reference,
                rules: UpdateRules {
                    from: start.since.map(from_timestamp).transpose()?,
                    cutoff: Cutoff::at(start.until.map(from_timestamp).transpose()?),
                    rows_only: start.rows_only,
                    force: start.force,
                },
                alias: given(start.alias),
                with_features: start.return_features,
                lineage: Lineage { source: start.source, labels: start.labels, ..Lineage::default() },
            })?;
            let mut form = None;
            for batch in inbox.batches(start.batch, |message| message.batch) {
                let batch = batch?;
                form.get_or_insert(batch.form());
                updating.push(batch)?;
            }
            let kept = updating.finish(REPLY_CELLS, |features| {
                let features = pb::Features::new(&features, form.unwrap_or(BatchForm::Plain))?;
                replier.send(pb::UpdateResponse { features: Some(features), ..Default::default() })
            })?;
            let version = Some(kept.description.into());
            replier.send(pb::UpdateResponse { features: None, version, created: kept.is_new })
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
