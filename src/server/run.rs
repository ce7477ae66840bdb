//! Binds, runs and drains.

use std::net::SocketAddr;
use std::sync::Arc;

use fitstore_core::cancel::Cancel;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_registry::Registry;
use futures_util::FutureExt;
use tokio::net::{TcpListener, UnixListener};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::follower::Follower;
use super::listen::{self, Allowance, LOBBY, Listeners, Owners, Reception, WorkerPulse};
use super::metrics::{self, Vitals};
use super::options::ServerOptions;
use super::scrape::Scraper;
use crate::grpc::Door;
use crate::service::{CallMetrics, Gate, Health};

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
            Some(hub) => Some(Follower::start(registry.follow(&hub.address, &hub.pipelines)?, hub)?),
            None => None,
        };
        if let Some(follower) = &follower {
            follower.ready().await;
        }
        registry.versions.warm();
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

    /// Answers until `shutdown` completes, lets calls finish, then puts everything on disk and, if
    /// it is a follower, on the hub. The runtime that this runs on gives the workers.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let closing = Cancel::default();
        let pulse = WorkerPulse::default();
        let health = self.health(closing.clone(), pulse.clone());
        let Self { registry, options, follower, listeners, metrics } = self;
        let gate = Arc::new(Gate::new(registry.clone(), health.clone(), Box::new(options.tokens), options.capacity));
        let calls = Arc::new(CallMetrics::default());
        let reception = Arc::new(Reception {
            room: gate.room.clone(),
            tls: options.encryption.tls().cloned(),
            grpc: Door::new(gate.clone(), calls.clone())?,
            workers: Handle::current(),
        });
        let housekeeper = registry.keep_house(options.retention)?;
        let vitals = Vitals {
            registry: registry.clone(),
            room: gate.room.clone(),
            calls,
            tls: reception.tls.clone(),
            health,
            reloader: options.reloader,
            link: options.hub.map(|hub| hub.link),
        };
        let mut chores = LOBBY.spawn(chores(gate, vitals, follower.clone(), metrics, pulse, Handle::current()));
        let (stop, stopped) = oneshot::channel();
        let listening = LOBBY.spawn(listeners.accept(reception, stopped.map(drop)));
        let drain = async {
            shutdown.await;
            tracing::info!("draining");
            closing.cancel();
            stop.send(()).ok();
            tokio::time::sleep(options.drain).await;
            tracing::warn!("ending the calls that are still running");
        };
        let ran = tokio::select! {
            ended = listening => ended,
            panicked = &mut chores => panicked,
            () = drain => Ok(()),
        };
        chores.abort();
        housekeeper.stop();
        let closed = registry.close().and(ran.context(Reason::Internal, "the server failed"));
        let drained = match follower {
            Some(follower) => follower.drain(options.drain).await,
            None => Ok(()),
        };
        // Threads that never end still hold the registry, so it is not dropped.
        registry.seal();
        drained.and(closed)
    }

    /// Every source of reasons not to be ready, besides a panic and shutdown.
    fn health(&self, closing: Cancel, pulse: WorkerPulse) -> Health {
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
    gate: Arc<Gate>,
    vitals: Vitals,
    follower: Option<Arc<Follower>>,
    metrics: Option<TcpListener>,
    pulse: WorkerPulse,
    workers: Handle,
) {
    let health = vitals.health.clone();
    let registry = vitals.registry.clone();
    let scrapes = async {
        let Some(listener) = metrics else { return };
        let of_store = move || metrics::of_store(&registry, follower.as_ref().map(|follower| &follower.lag));
        Scraper::new(move || metrics::of_server(&vitals), of_store).keep_answering(listener).await;
    };
    tokio::join!(scrapes, gate.keep_reviewing(), health.log_changes(), pulse.keep_taking(&workers));
}
