//! `AuditService`.

use fitstore_registry::store::journal::Filter;
use tonic::{Request, Streaming};

use super::exchange::{Handlers, Inbox, Reply, unary};
use super::fields::given;
use crate::grpc::convert::from_timestamp;
use crate::grpc::pb::{self, audit_service_server::AuditService};
use crate::service::{Work, to};

#[tonic::async_trait]
impl AuditService for Handlers {
    async fn list_records(&self, request: Request<pb::ListRecordsRequest>) -> Reply<pb::ListRecordsResponse> {
        unary(request, |work: Work<to::SearchJournal>, request| {
            let filter = Filter {
                request_id: given(request.request_id),
                entity: given(request.entity),
                pipeline: given(request.pipeline),
                version: None,
                since: request.since.map(from_timestamp).transpose()?,
                until: request.until.map(from_timestamp).transpose()?,
            };
            let page = work.search(filter, given(request.page_token).as_deref(), request.page_size as usize)?;
            Ok(pb::ListRecordsResponse {
                records: page.hits.into_iter().map(Into::into).collect(),
                next_page_token: page.next_page_token.unwrap_or_default(),
                damage: page.damage,
                losses: page.losses,
            })
        })
        .await
    }

    async fn verify(&self, request: Request<Streaming<pb::VerifyRequest>>) -> Reply<pb::VerifyResponse> {
        unary(Inbox::of(request), |work: Work<to::VerifyRecords>, mut inbox| {
            let start = inbox.first()?;
            let batches = inbox.batches(start.batch, |message| message.batch);
            let verifications = work.verify(&start.request_id, given(start.entity).as_deref(), batches)?;
            let verdicts: Vec<pb::Verdict> = verifications.into_iter().map(Into::into).collect();
            Ok(pb::VerifyResponse { matches: verdicts.iter().any(|verdict| verdict.matches), verdicts })
        })
        .await
    }
}
