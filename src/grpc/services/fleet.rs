//! `FleetService`.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tonic::{Request, Response, Status, Streaming};

use crate::grpc::api::{Api, Inbox, Replies, Reply, caller};
use crate::grpc::chunks;
use crate::grpc::pb::{self, fleet_service_server::FleetService};
use crate::registry::{Reference, Watch};

/// How often a hub looks for changes and tells each follower that it is still there.
const TICK: Duration = Duration::from_millis(100);

#[tonic::async_trait]
impl FleetService for Api {
    type WatchStream = BoxStream<'static, Result<pb::WatchResponse, Status>>;
    type FetchFitStream = Replies<pb::FetchFitResponse>;

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Reply<Self::WatchStream> {
        let next = |(api, mut watch, pause): (Api, Watch, Duration)| async move {
            tokio::time::sleep(pause).await;
            if api.closing.check().is_err() {
                return Ok(None);
            }
            let (watch, updates) = api
                .unary(move |registry, _| watch.updates(registry).map(|updates| (watch, updates)))
                .await?
                .into_inner();
            let replies = updates.into_iter().map(|update| update.to_bytes()).chain([Vec::new()]);
            Ok::<_, Status>(Some((
                stream::iter(replies).map(|update| Ok(pb::WatchResponse { update: update.into() })),
                (api, watch, TICK),
            )))
        };
        let start = (self.clone(), Watch::new(request.into_inner().pipelines), Duration::ZERO);
        Ok(Response::new(stream::try_unfold(start, next).try_flatten().boxed()))
    }

    async fn fetch_fit(&self, request: Request<pb::FetchFitRequest>) -> Reply<Self::FetchFitStream> {
        self.streaming(move |registry, cancel, outbox| {
            let version = registry.resolve(Reference::parse(&request.get_ref().reference)?)?;
            let _room = registry.pool().job(cancel).estimate(version.record.bytes)?;
            let bytes = registry.fit_bytes(&version)?;
            chunks(bytes.into()).try_for_each(|chunk| outbox.send(pb::FetchFitResponse { chunk }))
        })
    }

    async fn forward(&self, request: Request<Streaming<pb::ForwardRequest>>) -> Reply<pb::ForwardResponse> {
        let caller = caller(&request);
        let inbox = Inbox::new(request);
        self.unary(move |registry, cancel| {
            let settings = registry.settings(cancel);
            let shipment = inbox.join(Vec::new(), |message| message.chunk, &settings)?;
            let reached = registry.receive(&shipment, &caller)?;
            Ok(pb::ForwardResponse { position: serde_json::json!(reached).to_string() })
        })
        .await
    }
}
