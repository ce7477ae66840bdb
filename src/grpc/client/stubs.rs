//! A connection, and a stub on it for each service.

use std::path::Path;
use std::sync::Arc;

use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::limits;
use fitstore_registry::Registry;
use http::header::{AUTHORIZATION, HeaderValue};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::health_client::HealthClient;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::channel::{endpoint, tuned, unreachable_server};
use super::credentials::Credentials;
use crate::grpc::door::answer_in_process;
use crate::grpc::handlers::store_routes;
use crate::grpc::{oip, pb};
use crate::service::Owner;

type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// A connection, which is cheap to clone. Its stubs allow the largest messages that fitstore does.
#[derive(Debug, Clone)]
pub struct Client(Transport);

macro_rules! stubs {
    ($($name:ident: $stub:ty),* $(,)?) => {$(
        #[doc = concat!("The ", stringify!($name), " service.")]
        pub fn $name(&self) -> $stub {
            let most = limits::MESSAGE_BYTES.most;
            <$stub>::new(self.0.clone()).max_decoding_message_size(most).max_encoding_message_size(most)
        }
    )*};
}

impl Client {
    /// Connects to `HOST:PORT`, `https://HOST:PORT` or `unix:PATH`.
    pub async fn connect(address: &str, credentials: &Credentials) -> Result<Self> {
        if let Some(path) = address.strip_prefix("unix://").or(address.strip_prefix("unix:")) {
            return Self::connect_unix(Path::new(path)).await;
        }
        let channel =
            endpoint(address, credentials)?.connect().await.map_err(|error| unreachable_server(&error, address))?;
        Self::over(channel, credentials)
    }

    /// Connects to a TCP address when it is first used, and again after any failure.
    pub fn connect_lazily(address: &str, credentials: &Credentials) -> Result<Self> {
        if address.starts_with("unix:") {
            let error = Reason::InvalidRequest.because(format_args!("{address:?} is not a TCP address"));
            return Err(error.remedy("Name the hub as HOST:PORT or https://HOST:PORT"));
        }
        Self::over(endpoint(address, credentials)?.connect_lazy(), credentials)
    }

    /// A client that makes each call through the one that `current` then gives.
    pub fn through(current: impl Fn() -> Self + Clone + Send + Sync + 'static) -> Self {
        Self(BoxCloneSyncService::new(tower::service_fn(move |request| current().0.oneshot(request))))
    }

    /// Connects to a Unix socket.
    pub async fn connect_unix(path: &Path) -> Result<Self> {
        let socket = path.to_owned();
        let connector = tower::service_fn(move |_| {
            let socket = socket.clone();
            async move { UnixStream::connect(socket).await.map(TokioIo::new) }
        });
        let channel = tuned(Endpoint::from_static("http://localhost")).connect_with_connector(connector).await;
        Self::over(channel.map_err(|error| unreachable_server(&error, path.display()))?, &Credentials::default())
    }

    /// Calls the use cases of a store that this process holds, so that a command does the same with
    /// and without a server.
    pub fn in_process(registry: Arc<Registry>) -> Self {
        Self::of_owner(Arc::new(Owner::of(registry)))
    }

    /// As [`in_process`](Self::in_process), for an `owner` who also runs use cases directly.
    pub fn of_owner(owner: Arc<Owner>) -> Self {
        let routes = store_routes();
        let call = move |request| answer_in_process(owner.clone(), routes.clone(), request);
        Self(BoxCloneSyncService::new(tower::service_fn(call)))
    }

    /// A client that shows the token of `credentials` in each call on `channel`.
    fn over(channel: Channel, credentials: &Credentials) -> Result<Self> {
        let header = credentials.token.as_ref().map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        let mut header = header.transpose().context(Reason::InvalidRequest, "the token cannot be sent")?;
        header.iter_mut().for_each(|header| header.set_sensitive(true));
        let sign = move |mut request: http::Request<Body>| {
            request.headers_mut().extend(header.clone().map(|header| (AUTHORIZATION, header)));
            request
        };
        Ok(Self(BoxCloneSyncService::new(channel.map_request(sign).map_err(|error| Status::from_error(error.into())))))
    }

    stubs! {
        fit: pb::fit_service_client::FitServiceClient<Transport>,
        transform: pb::transform_service_client::TransformServiceClient<Transport>,
        registry: pb::registry_service_client::RegistryServiceClient<Transport>,
        statistics: pb::statistics_service_client::StatisticsServiceClient<Transport>,
        audit: pb::audit_service_client::AuditServiceClient<Transport>,
        fleet: pb::fleet_service_client::FleetServiceClient<Transport>,
        inference: oip::grpc_inference_service_client::GrpcInferenceServiceClient<Transport>,
        health: HealthClient<Transport>,
    }
}
