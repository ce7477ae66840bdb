//! `TransformService`.

use fitstore_core::error::Result;
use fitstore_registry::serving::Served;
use futures_util::stream::{self, BoxStream, StreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::exchange::{Handlers, Reply, open, unary};
use crate::grpc::convert;
use crate::grpc::pb::{self, transform_service_server::TransformService};
use crate::service::{Admitted, TransformOrder, Transforming, VersionSignature, Work, to};

/// A stream's first message chooses the version for all the others.
type StreamState = (Admitted<to::TransformRows>, Streaming<pb::TransformStreamRequest>, Option<Transforming>);

#[tonic::async_trait]
impl TransformService for Handlers {
    type TransformStreamStream = BoxStream<'static, Result<pb::TransformStreamResponse, Status>>;

    async fn transform(&self, request: Request<pb::TransformRequest>) -> Reply<pb::TransformResponse> {
        let (admitted, request) = open::<to::TransformRows, _>(request)?;
        let pb::TransformRequest { reference, batch, request_id, expected_digest, entity_column, no_traffic } = request;
        let transforming =
            admitted.begin(TransformOrder { reference, request_id, expected_digest, entity_column, no_traffic })?;
        Ok(Response::new(answer(transforming, batch.unwrap_or_default()).await?.1))
    }

    async fn transform_stream(
        &self,
        request: Request<Streaming<pb::TransformStreamRequest>>,
    ) -> Reply<Self::TransformStreamStream> {
        let (admitted, requests) = open::<to::TransformRows, _>(request)?;
        let next = |(admitted, mut requests, begun): StreamState| async move {
            let Some(request) = requests.message().await? else { return Ok(None) };
            let pb::TransformStreamRequest { reference, batch, request_id, expected_digest, entity_column, no_traffic } =
                request;
            let transforming = match begun {
                Some(transforming) => transforming,
                None => admitted.clone().begin(TransformOrder {
                    reference,
                    request_id,
                    expected_digest,
                    entity_column,
                    no_traffic,
                })?,
            };
            let (transforming, pb::TransformResponse { receipt, features, unseen, respelled, stale_by }) = match batch {
                Some(batch) => answer(transforming, batch).await?,
                None => {
                    let receipt = Some(pb::Receipt::from(&transforming));
                    (transforming, pb::TransformResponse { receipt, ..Default::default() })
                }
            };
            let reply = pb::TransformStreamResponse { receipt, features, unseen, respelled, stale_by };
            Ok(Some((reply, (admitted, requests, Some(transforming)))))
        };
        Ok(Response::new(stream::try_unfold((admitted, requests, None), next).boxed()))
    }

    async fn get_signature(&self, request: Request<pb::GetSignatureRequest>) -> Reply<pb::GetSignatureResponse> {
        unary(request, |work: Work<to::GetSignature>, request| {
            let VersionSignature { listing, inputs, time_formats, features, missing } =
                work.signature(&request.reference)?;
            let record = &listing.version.record;
            Ok(pb::GetSignatureResponse {
                pipeline: record.pipeline.clone(),
                version: record.number,
                digest: record.digest.to_string(),
                inputs: convert::inputs(inputs, &time_formats),
                features: features.iter().cloned().collect(),
                source_fingerprint: record.lineage.source_fingerprint.clone(),
                labels_used: record.labels_used(),
                missing,
                decimal_comma: record.lineage.decimal_comma,
            })
        })
        .await
    }

    async fn explain(&self, request: Request<pb::ExplainRequest>) -> Reply<pb::ExplainResponse> {
        unary(request, |work: Work<to::ExplainRow>, request| {
            let row = request.batch.unwrap_or_default();
            let (listing, traces) = work.explain(&request.reference, row, request.rows_before as usize)?;
            let record = &listing.version.record;
            Ok(pb::ExplainResponse {
                pipeline: record.pipeline.clone(),
                version: record.number,
                digest: record.digest.to_string(),
                features: traces.into_iter().map(Into::into).collect(),
                labels_used: record.labels_used(),
            })
        })
        .await
    }
}

async fn answer(transforming: Transforming, batch: pb::Batch) -> Result<(Transforming, pb::TransformResponse)> {
    let form = batch.form();
    let encode = move |transforming: &Transforming, served: Served| {
        Ok(pb::TransformResponse {
            receipt: Some(transforming.into()),
            features: Some(pb::Features::new(&served.features, form)?),
            unseen: served.misses.unseen.into_iter().map(Into::into).collect(),
            respelled: served.misses.respelled.into_iter().map(Into::into).collect(),
            stale_by: served.stale_by.unsigned_abs(),
        })
    };
    transforming.answer(batch, encode).await
}
