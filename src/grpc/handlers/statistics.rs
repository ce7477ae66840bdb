//! `StatisticsService`.

use fitstore_registry::splits::Existing;
use tonic::{Request, Streaming};

use super::exchange::{Handlers, Inbox, Reply, unary};
use super::fields::{given, known};
use crate::grpc::convert::from_timestamp;
use crate::grpc::pb::{self, statistics_service_server::StatisticsService};
use crate::service::{ObserveOrder, ResmoothOrder, Resmoothed, Work, to};

#[tonic::async_trait]
impl StatisticsService for Handlers {
    async fn observe(&self, request: Request<Streaming<pb::ObserveRequest>>) -> Reply<pb::ObserveResponse> {
        unary(Inbox::of(request), |work: Work<to::ObserveSplit>, mut inbox| {
            let start = inbox.first()?;
            let existing = match known(start.mode)? {
                pb::ObserveMode::Unspecified => Existing::Refuse,
                pb::ObserveMode::Append => Existing::Append,
                pb::ObserveMode::Replace => Existing::Replace,
            };
            let order = ObserveOrder { reference: start.reference, split: start.split, existing };
            let observed = if start.summary.is_empty() {
                work.observe_rows(&order, inbox.batches(start.batch, |message| message.batch))?
            } else {
                work.observe_summary(&order, inbox.chunks(start.summary, |message| message.summary))?
            };
            Ok(pb::ObserveResponse { split: Some(observed.split.into()), changed: observed.is_new })
        })
        .await
    }

    async fn get_drift(&self, request: Request<pb::GetDriftRequest>) -> Reply<pb::GetDriftResponse> {
        unary(request, |work: Work<to::GetDrift>, request| {
            let since = request.since.map(from_timestamp).transpose()?;
            let drifted = work.drift(&request.reference, &request.split, since)?;
            Ok(pb::GetDriftResponse {
                version: Some(pb::Version::from(&drifted.listing)),
                split: request.split,
                rows: drifted.rows,
                columns: drifted.columns.into_iter().map(Into::into).collect(),
                labelled_rows: drifted.labelled_rows,
                encodings: drifted.encodings.into_iter().map(Into::into).collect(),
            })
        })
        .await
    }

    async fn resmooth(&self, request: Request<pb::ResmoothRequest>) -> Reply<pb::ResmoothResponse> {
        unary(request, |work: Work<to::ResmoothVersion>, request| {
            let Resmoothed { kept, encodings } = work.resmooth(ResmoothOrder {
                reference: request.reference,
                splits: request.splits,
                method: known::<pb::ResmoothMethod>(request.method)?.into(),
                smoothing: given(request.smoothing),
                from_training: request.from_training,
                labels: request.labels,
            })?;
            Ok(pb::ResmoothResponse {
                version: Some(kept.description.into()),
                created: kept.is_new,
                encodings: encodings.into_iter().map(Into::into).collect(),
            })
        })
        .await
    }

    async fn get_report(&self, request: Request<pb::GetReportRequest>) -> Reply<pb::GetReportResponse> {
        unary(request, |work: Work<to::GetReport>, request| {
            Ok(pb::GetReportResponse { html: work.report(&request.reference)? })
        })
        .await
    }
}
