//! `FleetService`.

use fitstore_core::memory::Leased;
use fitstore_registry::fleet::{Round, Update};
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::exchange::{Handlers, Inbox, Replies, Reply, open, streaming, unary};
use super::fields::given;
use crate::grpc::chunks;
use crate::grpc::pb::{self, fleet_service_server::FleetService};
use crate::service::{Work, to};

#[tonic::async_trait]
impl FleetService for Handlers {
    type WatchStream = BoxStream<'static, Result<pb::WatchResponse, Status>>;
    type FetchFitStream = Replies<pb::FetchFitResponse>;

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Reply<Self::WatchStream> {
        let (admitted, request) = open::<to::WatchHub, _>(request)?;
        // An empty update ends each round.
        let replies = |Round { updates, eras }| {
            let end = pb::WatchResponse { eras: eras.iter().map(ToString::to_string).collect(), ..Default::default() };
            let reply = |update: Update| pb::WatchResponse { update: update.to_bytes().into(), eras: Vec::new() };
            stream::iter(updates.into_iter().map(reply).chain([end]).map(Ok))
        };
        Ok(Response::new(admitted.watch(request.pipelines).map_err(Status::from).map_ok(replies).try_flatten().boxed()))
    }

    async fn fetch_fit(&self, request: Request<pb::FetchFitRequest>) -> Reply<Self::FetchFitStream> {
        streaming(request, |work: Work<to::FetchFit>, request, replier| {
            let part = given(request.part).map(|part| part.parse()).transpose()?;
            let Leased { value: fit, lease: _lease } = work.fetch(&request.reference, part)?;
            chunks(fit).try_for_each(|chunk| replier.send(pb::FetchFitResponse { chunk }))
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
