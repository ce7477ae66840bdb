//! A client of every service: over TCP, over a Unix socket, or within this process.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderValue};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::runtime::Handle;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic_health::pb::health_client::HealthClient;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::api::Api;
use super::credentials::{CredentialFiles, Credentials};
use super::gate::check_token;
use super::health::Health;
use super::tls::Validity;
use super::{FRAME_BYTES, WINDOW_BYTES, oip, pb, root_cause, services};
use crate::cancel::Cancel;
use crate::error::{Context, Error, Reason, Result};
use crate::files::{Reloadable, Reloader};
use crate::limits;
use crate::registry::Registry;

/// The wait for a connection, and then for its TLS handshake.
const CONNECT: Duration = Duration::from_secs(10);
/// A server that has been quiet for this long is pinged, and has that long to answer. So a path that
/// has gone silent is given up within 25 s, and the next call makes a new connection.
const PING_AFTER: Duration = Duration::from_secs(10);
const PING_PATIENCE: Duration = Duration::from_secs(15);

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
            credentials.endpoint(address)?.connect().await.map_err(|error| unreachable_server(&error, address))?;
        credentials.present_on(channel)
    }

    /// A client that makes each call through `link` as it then is.
    pub fn through(link: Reloadable<Link>) -> Self {
        Self(BoxCloneSyncService::new(tower::service_fn(move |request| {
            link.current().client.0.clone().oneshot(request)
        })))
    }

    /// Connects to a Unix socket.
    pub async fn connect_unix(path: &Path) -> Result<Self> {
        let socket = path.to_owned();
        let connector = tower::service_fn(move |_| {
            let socket = socket.clone();
            async move { UnixStream::connect(socket).await.map(TokioIo::new) }
        });
        let channel = tuned(Endpoint::from_static("http://localhost")).connect_with_connector(connector).await;
        Credentials::default().present_on(channel.map_err(|error| unreachable_server(&error, path.display()))?)
    }

    /// Calls the services directly, so that a command does the same with and without a server.
    pub fn in_process(registry: Arc<Registry>) -> Self {
        let routes = ServiceExt::<http::Request<Body>>::map_err(
            services::routes(&Api { registry, closing: Cancel::default() }, &Health::default()),
            |never| match never {},
        );
        Self(BoxCloneSyncService::new(routes))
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

/// A way to a TCP address that connects when it is first used, and again after any failure.
pub struct Link {
    client: Client,
    /// That of its own certificate.
    pub(super) validity: Option<Validity>,
}

impl Link {
    /// A link with the credentials in `files`, which `reloader` replaces whenever they change.
    /// Calls in progress keep their connection.
    pub fn load(address: &str, files: CredentialFiles, reloader: &Reloader) -> Result<Reloadable<Self>> {
        let address = address.to_owned();
        let runtime = Handle::current();
        reloader.load(&files.clone().paths(), move |texts, in_use: Option<&Self>| {
            let credentials = files.parse(texts)?;
            let validity = files.certificate.as_deref().map(|path| Validity::of(path, texts)).transpose()?;
            if let Some(in_use) = in_use {
                let mut token = credentials.token.iter().zip(&files.token);
                token.try_for_each(|(token, path)| check_token(token, path))?;
                let mut certificate = validity.iter().zip(&files.certificate);
                certificate.try_for_each(|(validity, path)| validity.check_renewal(in_use.validity, path))?;
            }
            let _runtime = runtime.enter();
            let client = credentials.present_on(credentials.endpoint(&address)?.connect_lazy())?;
            Ok(Self { client, validity })
        })
    }
}

impl Credentials {
    fn endpoint(&self, address: &str) -> Result<Endpoint> {
        let is_tls = address.starts_with("https://") || self.authority.is_some() || self.identity.is_some();
        let uri = format!(
            "http{}://{}",
            if is_tls { "s" } else { "" },
            address.split_once("://").map_or(address, |(_, rest)| rest)
        );
        let endpoint = tuned(
            Endpoint::from_shared(uri)
                .context(Reason::InvalidRequest, format_args!("{address:?} is not an address"))?,
        );
        let endpoint = endpoint
            .http2_keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_PATIENCE)
            .keep_alive_while_idle(true);
        if !is_tls {
            return Ok(endpoint);
        }
        let tls = self.authority.clone().map_or(ClientTlsConfig::new().with_native_roots(), |authority| {
            ClientTlsConfig::new().ca_certificate(authority)
        });
        let secured =
            endpoint.tls_config(self.identity.iter().cloned().fold(tls.timeout(CONNECT), ClientTlsConfig::identity));
        secured.map_err(|error| {
            Reason::InvalidRequest.because(format_args!("cannot use the TLS files: {}", root_cause(&error)))
        })
    }

    fn present_on(&self, channel: Channel) -> Result<Client> {
        let header = self.token.as_ref().map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        let mut header = header.transpose().context(Reason::InvalidRequest, "the token cannot be sent")?;
        header.iter_mut().for_each(|header| header.set_sensitive(true));
        let sign = move |mut request: http::Request<Body>| {
            request.headers_mut().extend(header.clone().map(|header| (AUTHORIZATION, header)));
            request
        };
        Ok(Client(BoxCloneSyncService::new(
            channel.map_request(sign).map_err(|error| Status::from_error(error.into())),
        )))
    }
}

fn tuned(endpoint: Endpoint) -> Endpoint {
    let endpoint = endpoint.connect_timeout(CONNECT).max_frame_size(FRAME_BYTES);
    endpoint.initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(2 * WINDOW_BYTES)
}

fn unreachable_server(error: &tonic::transport::Error, address: impl std::fmt::Display) -> Error {
    Reason::Unavailable.because(format_args!("no server answers at {address}: {}", root_cause(error)))
}
