//! Accepts connections, and serves each through the gate.
//!
//! A small transform writes the journal on the worker that received it, so a stalled disk can stop
//! every worker. Connections therefore begin in the lobby, a runtime of one thread that never
//! touches the disk. It does the handshakes and answers health checks. A connection moves to the
//! workers with its first other call, and costs the lobby nothing from then on.

mod open_files;
mod peer;
mod pulse;
mod stream;
mod visit;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::net::{TcpListener, UnixListener};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(super) use open_files::Allowance;
pub(super) use peer::Owners;
pub(super) use pulse::Pulse;

use self::visit::Visit;
use super::gate::{Gate, Peer};
use crate::error::{Context, Reason, Result};

/// It is never shut down, since connections that have moved on still use its timers.
pub(super) static LOBBY: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("lobby").enable_all().build();
    runtime.expect("threads can be started")
});

/// The wait after a failure to accept, which would otherwise be met again at once.
const RETRY_EVERY: Duration = Duration::from_millis(100);
/// While connections are waiting for a place, another is closed this often.
const MAKE_ROOM_EVERY: Duration = Duration::from_millis(2);
/// As good as no limit, and few enough to ask a semaphore for all of them.
const MOST_PLACES: u32 = 1 << 28;

/// Listens on `address`, if there is one, from the lobby.
pub(super) async fn bind(address: Option<SocketAddr>) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    let bound = LOBBY.spawn(TcpListener::bind(address)).await.map_err(io::Error::other).flatten();
    bound.map(Some).context(Reason::Io, format_args!("cannot listen on {address}"))
}

/// The next connection that `accept` gives. Failures are waited out, and the first is logged.
pub(super) async fn next<T, F: Future<Output = io::Result<T>>>(accept: impl Fn() -> F) -> T {
    let mut has_said = false;
    loop {
        match accept().await {
            Ok(accepted) => return accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) if !has_said => tracing::error!(%error, "cannot accept connections; trying again"),
            Err(_) => {}
        }
        has_said = true;
        tokio::time::sleep(RETRY_EVERY).await;
    }
}

/// A server's listeners, which belong to the lobby.
pub(super) struct Listeners {
    pub tcp: Option<TcpListener>,
    pub socket: UnixListener,
    pub owners: Owners,
    /// The most TCP connections that may be open.
    pub most_open: usize,
}

/// A bound on open connections.
struct Places {
    free: Arc<Semaphore>,
    count: u32,
}

impl Listeners {
    /// Accepts until `shutdown` completes, then closes each connection once its calls are over.
    /// This must run in the lobby.
    pub async fn serve(self, gate: Arc<Gate>, workers: Handle, shutdown: impl Future<Output = ()>) {
        let Self { tcp, socket, owners, most_open } = self;
        let tcp_places = Places::new(most_open);
        let socket_places = Places::new(usize::MAX);
        let visit = |peer: Peer, place| Visit {
            gate: gate.clone(),
            workers: workers.clone(),
            entry: gate.room.enter(peer),
            _place: place,
        };
        let over_tcp = async {
            let Some(listener) = &tcp else { return std::future::pending().await };
            loop {
                let (stream, remote) = next(|| listener.accept()).await;
                let place = tcp_places.take(&gate).await;
                tokio::spawn(visit(owners.identify(&stream, remote), place).over_tcp(stream));
            }
        };
        let over_socket = async {
            loop {
                let (stream, _) = next(|| socket.accept()).await;
                let place = socket_places.take(&gate).await;
                tokio::spawn(visit(peer::over_socket(&stream), place).over_socket(stream));
            }
        };
        tokio::select! {
            () = over_tcp => {}
            () = over_socket => {}
            () = shutdown => {}
        }
        drop(tcp);
        drop(socket);
        gate.room.connections().iter().for_each(|connection| connection.close());
        tcp_places.all_free().await;
        socket_places.all_free().await;
    }
}

impl Places {
    fn new(count: usize) -> Self {
        let count = count.min(MOST_PLACES as usize);
        Self { free: Arc::new(Semaphore::new(count)), count: count as u32 }
    }

    /// Waits for a place, closing connections that have no seat until there is one.
    async fn take(&self, gate: &Gate) -> OwnedSemaphorePermit {
        loop {
            if self.free.available_permits() == 0 {
                gate.room.close_one_unseated();
            }
            if let Ok(Ok(place)) = tokio::time::timeout(MAKE_ROOM_EVERY, self.free.clone().acquire_owned()).await {
                return place;
            }
        }
    }

    async fn all_free(&self) {
        drop(self.free.acquire_many(self.count).await);
    }
}
