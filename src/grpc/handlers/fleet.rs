//! `FleetService`.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::exchange::{Handlers, Inbox, Replies, Reply, open, streaming, unary};
use crate::grpc::chunks;
use crate::grpc::pb::{self, fleet_service_server::FleetService};
use crate::memory::Leased;
use crate::registry::Update;
use crate::service::{Work, to};

#[tonic::async_trait]
impl FleetService for Handlers {
    type WatchStream = BoxStream<'static, Result<pb::WatchResponse, Status>>;
    type FetchFitStream = Replies<pb::FetchFitResponse>;

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Reply<Self::WatchStream> {
        let (admitted, request) = open::<to::WatchHub, _>(request)?;
        // An empty update ends each round.
        let replies = |round: Vec<Update>| {
            let updates = round.into_iter().map(|update| update.to_bytes()).chain([Vec::new()]);
            stream::iter(updates).map(|update| Ok(pb::WatchResponse { update: update.into() }))
        };
        Ok(Response::new(admitted.watch(request.pipelines).map_err(Status::from).map_ok(replies).try_flatten().boxed()))
    }

    async fn fetch_fit(&self, request: Request<pb::FetchFitRequest>) -> Reply<Self::FetchFitStream> {
        streaming(request, |work: Work<to::FetchFit>, request, replier| {
            let Leased { value: fit, lease: _lease } = work.fetch(&request.reference)?;
            chunks(fit.into()).try_for_each(|chunk| replier.send(pb::FetchFitResponse { chunk }))
        })
    }

    async fn forward(&self, request: Request<Streaming<pb::ForwardRequest>>) -> Reply<pb::ForwardResponse> {
        unary(Inbox::of(request), |work: Work<to::ReceiveShipment>, inbox| {
            let reached = work.receive(inbox.map(|message| Ok(message?.chunk)))?;
            Ok(pb::ForwardResponse { position: serde_json::json!(reached).to_string() })
        })
        .await
    }
}
