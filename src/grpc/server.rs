//! Binds, serves and drains.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::net::{TcpListener, UnixListener};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tonic::service::Routes;
use tonic_health::pb::health_server::HealthServer;

use super::api::Api;
use super::client::Link;
use super::follower::{Follower, Hub};
use super::gate::{Capacity, Gate, Room, Tokens};
use super::health::Health;
use super::listen::{self, Allowance, LOBBY, Listeners, Owners, Pulse};
use super::metrics::{self, Vitals};
use super::scrape::Scraper;
use super::tls::ServerTls;
use super::{DESCRIPTORS, services};
use crate::cancel::Cancel;
use crate::error::{Context, Reason, Result};
use crate::files::{Reloadable, Reloader};
use crate::registry::{Housekeeper, Mirror, Registry};
use crate::store::journal::Retention;

/// How to serve.
pub struct ServerOptions {
    /// The TCP address, or `None` for the store's Unix socket alone.
    pub listen: Option<SocketAddr>,
    /// Where to serve Prometheus metrics.
    pub metrics: Option<SocketAddr>,
    /// Who may call over TCP.
    pub tokens: Tokens,
    /// What keeps TCP private.
    pub encryption: Encryption,
    /// What keeps the tokens and certificates up to date.
    pub reloader: Reloader,
    /// How much to take on at once.
    pub capacity: Capacity,
    /// When old journal records and traffic statistics go.
    pub retention: Retention,
    /// How long calls may go on after shutdown begins, and then how long a follower may forward.
    pub drain: Duration,
    /// The hub, if this is a follower.
    pub hub: Option<Hub>,
    /// What that hub's client goes through.
    pub link: Option<Reloadable<Link>>,
}

/// What keeps a server's TCP connections private.
pub enum Encryption {
    /// Nothing, which will do only on loopback.
    None,
    /// Something outside the server, such as a service mesh.
    Elsewhere,
    /// The server's own TLS.
    Tls(Reloadable<ServerTls>),
}

impl Encryption {
    fn tls(&self) -> Option<&Reloadable<ServerTls>> {
        if let Self::Tls(tls) = self { Some(tls) } else { None }
    }
}

impl ServerOptions {
    /// Refuses to expose a store to a network where anyone could call it, or read its calls.
    pub fn check(&self) -> Result<()> {
        let Some(address) = self.listen.filter(|address| !address.ip().is_loopback()) else { return Ok(()) };
        let refuse =
            |danger| Reason::InvalidRequest.because(format_args!("{address} is beyond loopback, where {danger}"));
        if !self.tokens.are_required() && !self.encryption.tls().is_some_and(|tls| tls.current().is_mutual()) {
            return Err(refuse("anyone could call the server").remedy(
                "Give `--admin-tokens`, `--follow-tokens` or `--serve-tokens`, or `--client-ca` for mutual TLS",
            ));
        }
        if matches!(self.encryption, Encryption::None) {
            return Err(refuse("tokens and rows would cross the network in the clear").remedy(
                "Give `--server-cert` and `--server-key` for TLS, or `--plaintext` if something else encrypts them",
            ));
        }
        Ok(())
    }
}

/// A server that is listening and ready, but not yet answering.
pub struct Server {
    registry: Arc<Registry>,
    options: ServerOptions,
    follower: Option<Arc<Follower>>,
    listeners: Listeners,
    metrics: Option<TcpListener>,
}

impl Server {
    /// Waits until it can serve, loads every aliased version, and only then listens.
    pub async fn bind(registry: Arc<Registry>, mut options: ServerOptions) -> Result<Self> {
        options.check()?;
        let allowance = Allowance::of(if options.listen.is_some() { options.capacity.connections } else { 0 });
        options.capacity.connections = allowance.seated;
        let follower = match options.hub.clone() {
            Some(hub) => Some(Follower::start(Mirror::new(registry.clone(), &hub.pipelines)?, hub)?),
            None => None,
        };
        if let Some(follower) = &follower {
            follower.ready().await;
        }
        registry.warm();
        let tcp = listen::bind(options.listen).await?;
        let metrics = listen::bind(options.metrics).await?;
        let socket = {
            let _lobby = LOBBY.enter();
            UnixListener::bind(&registry.directory().socket()?)
                .context(Reason::Io, "cannot listen on the store's socket")?
        };
        let owners = Owners::of(registry.directory().path())?;
        let listeners = Listeners { tcp, socket, owners, most_open: allowance.open };
        Ok(Self { registry, options, follower, listeners, metrics })
    }

    /// The TCP address, with the port that was chosen if 0 was asked for.
    pub fn address(&self) -> Option<SocketAddr> {
        self.listeners.tcp.as_ref()?.local_addr().ok()
    }

    /// The address of the metrics.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics.as_ref()?.local_addr().ok()
    }

    /// Serves until `shutdown` completes, lets calls finish, then puts everything on disk and, if
    /// it is a follower, on the hub. The runtime that this runs on gives the workers.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let closing = Cancel::default();
        let pulse = Pulse::default();
        let health = self.health(closing.clone(), pulse.clone());
        let Self { registry, options, follower, listeners, metrics } = self;
        let gate = Arc::new(Gate {
            routes: routes(&Api { registry: registry.clone(), closing: closing.clone() }, &health)?,
            tokens: options.tokens,
            tls: options.encryption.tls().cloned(),
            room: Arc::new(Room::new(options.capacity)),
            memory: registry.pool().clone(),
            metrics: Arc::default(),
        });
        let housekeeper = Housekeeper::start(registry.clone(), options.retention)?;
        let vitals = Vitals {
            registry: registry.clone(),
            gate: gate.clone(),
            health,
            reloader: options.reloader,
            link: options.link,
        };
        let mut chores = LOBBY.spawn(chores(vitals, follower.clone(), metrics, pulse, Handle::current()));
        let (stop, stopped) = oneshot::channel();
        let listening = LOBBY.spawn(listeners.serve(gate, Handle::current(), stopped.map(drop)));
        let drain = async {
            shutdown.await;
            tracing::info!("draining");
            closing.cancel();
            stop.send(()).ok();
            tokio::time::sleep(options.drain).await;
            tracing::warn!("ending the calls that are still running");
        };
        let served = tokio::select! {
            ended = listening => ended,
            panicked = &mut chores => panicked,
            () = drain => Ok(()),
        };
        chores.abort();
        housekeeper.stop();
        let closed = registry.close().and(served.context(Reason::Internal, "the server failed"));
        match follower {
            Some(follower) => follower.drain(options.drain).await.inspect(|()| registry.seal()).and(closed),
            None => closed,
        }
    }

    /// Every source of reasons not to be ready, besides a panic and shutdown.
    fn health(&self, closing: Cancel, pulse: Pulse) -> Health {
        let tls = self.options.encryption.tls().filter(|_| self.listeners.tcp.is_some()).cloned();
        let certificate = move || Some(format!("its certificate {}", tls.as_ref()?.current().validity.problem()?));
        let registry = self.registry.clone();
        let follower = self.follower.clone();
        Health::new(closing)
            .unless(certificate)
            .unless(move || pulse.problem())
            .unless(move || registry.journal().readiness().err())
            .unless(move || follower.as_ref()?.readiness().err())
    }
}

/// What the lobby does besides accepting connections. This never ends.
async fn chores(
    vitals: Vitals,
    follower: Option<Arc<Follower>>,
    metrics: Option<TcpListener>,
    pulse: Pulse,
    workers: Handle,
) {
    let gate = vitals.gate.clone();
    let health = vitals.health.clone();
    let registry = vitals.registry.clone();
    let scrapes = async {
        let Some(listener) = metrics else { return };
        let of_store = move || metrics::of_store(&registry, follower.as_ref().map(|follower| &follower.standing));
        Scraper::new(move || metrics::of_server(&vitals), of_store).serve(listener).await;
    };
    tokio::join!(scrapes, gate.keep_reviewing(), health.log_changes(), pulse.keep_taking(&workers));
}

fn routes(api: &Api, health: &Health) -> Result<Routes> {
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(DESCRIPTORS);
        builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let routes = services::routes(api, health)
        .add_service(HealthServer::new(health.clone()))
        .add_service(reflection().build_v1().context(Reason::Internal, "bad descriptors")?)
        .add_service(reflection().build_v1alpha().context(Reason::Internal, "bad descriptors")?);
    Ok(routes.prepare())
}
