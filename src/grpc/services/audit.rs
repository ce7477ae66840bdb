//! `AuditService`.

use tonic::{Request, Streaming};

use super::given;
use crate::error::Reason;
use crate::frame::canonical;
use crate::grpc::api::{Api, Inbox, Reply};
use crate::grpc::convert::from_timestamp;
use crate::grpc::pb::{self, audit_service_server::AuditService};
use crate::registry::Verdict;
use crate::store::journal::{FIRST_NUMBER, Filter};

const DEFAULT_PAGE: usize = 1000;
const LARGEST_PAGE: usize = 10_000;

#[tonic::async_trait]
impl AuditService for Api {
    async fn list_records(&self, request: Request<pb::ListRecordsRequest>) -> Reply<pb::ListRecordsResponse> {
        let request = request.into_inner();
        self.unary(move |registry, _| {
            let filter = Filter {
                request_id: given(request.request_id),
                entity: entity(request.entity),
                pipeline: given(request.pipeline),
                version: None,
                since: request.since.map(from_timestamp).transpose()?,
                until: request.until.map(from_timestamp).transpose()?,
            };
            let number = |token: String| {
                token.parse().map_err(|_| Reason::InvalidRequest.because("is not a page token").with_value(token))
            };
            let from = given(request.page_token).map_or(Ok(FIRST_NUMBER), number)?;
            let size = if request.page_size == 0 { DEFAULT_PAGE } else { LARGEST_PAGE.min(request.page_size as usize) };
            let page = registry.journal().search(&filter, from, size)?;
            Ok(pb::ListRecordsResponse {
                records: page
                    .records
                    .into_iter()
                    .map(|record| pb::Record::new(record, filter.entity.as_deref()))
                    .collect(),
                next_page_token: page.next.map(|number| number.to_string()).unwrap_or_default(),
                damage: page.damage,
                losses: page.losses,
            })
        })
        .await
    }

    async fn verify(&self, request: Request<Streaming<pb::VerifyRequest>>) -> Reply<pb::VerifyResponse> {
        let mut inbox = Inbox::new(request);
        self.unary(move |registry, cancel| {
            let start = inbox.first()?;
            let entity = entity(start.entity);
            let mut verifier = registry.verifier(registry.pool().job(cancel), &start.request_id, entity.as_deref())?;
            for batch in inbox.batches(start.batch, |message| message.batch) {
                verifier.push(&batch?.into_rows()?);
            }
            let describe = |Verdict { record, rows, difference }| pb::Verdict {
                record: Some(pb::Record::new(record, entity.as_deref())),
                matches: difference.is_none(),
                rows,
                difference: difference.unwrap_or_default(),
            };
            let verdicts: Vec<_> = verifier.finish()?.into_iter().map(describe).collect();
            Ok(pb::VerifyResponse { matches: verdicts.iter().any(|verdict| verdict.matches), verdicts })
        })
        .await
    }
}

fn entity(key: String) -> Option<String> {
    given(key).map(|key| canonical(&key).into_owned())
}
