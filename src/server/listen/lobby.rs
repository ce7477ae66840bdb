//! The thread on which every connection begins.
//!
//! A small transform writes the journal on the worker that received it, so a stalled disk can stop
//! every worker. Connections therefore begin in the lobby, a runtime of one thread that never
//! touches the disk. It does the handshakes and answers health checks. A connection moves to the
//! workers with its first other call, and costs the lobby nothing from then on.

use std::io;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use fitstore_core::error::{Context, Reason, Result};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

/// It is never shut down, since connections that have moved on still use its timers.
pub(in crate::server) static LOBBY: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("lobby").enable_all().build();
    runtime.expect("threads can be started")
});

/// The wait after a failure to accept, which would otherwise be met again at once.
const RETRY_EVERY: Duration = Duration::from_millis(100);

/// Listens on `address`, if there is one, from the lobby.
pub(in crate::server) async fn bind(address: Option<SocketAddr>) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    let bound = LOBBY.spawn(TcpListener::bind(address)).await.map_err(io::Error::other).flatten();
    bound.map(Some).context(Reason::Io, format_args!("cannot listen on {address}"))
}

/// The next connection that `accept` gives. Failures are waited out, and the first is logged.
pub(in crate::server) async fn next<T, F: Future<Output = io::Result<T>>>(accept: impl Fn() -> F) -> T {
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
