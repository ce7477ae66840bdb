//! What a server needs of its whole process: signals, and the allocator.

use std::time::Duration;

use fitstore_core::error::{Context, Reason, Result};
use fitstore_registry::supervise;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::reload::Reloader;

/// Reloads files as they change, and at once on SIGHUP. This starts before the server does, since a
/// new follower may be waiting for its token to be put right.
pub fn keep_reloading(reloader: &Reloader) -> Result<()> {
    let mut hangups = listen(SignalKind::hangup())?;
    let reload = reloader.start()?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            tracing::info!("reading the token and TLS files again, on SIGHUP");
            reload.try_send(()).ok();
        }
    });
    Ok(())
}

fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).context(Reason::Io, "cannot listen for signals")
}

/// Keeps giving freed memory back to the system. The allocator gives it back only as more is
/// freed, so a server that has loaded its versions or finished a fit would otherwise stay at its peak.
pub fn return_free_memory() -> Result<()> {
    mimalloc::collect(true);
    let collect = || {
        loop {
            std::thread::sleep(Duration::from_secs(2));
            mimalloc::collect(true);
        }
    };
    supervise::spawn("allocator", collect).map(drop)
}

/// Completes when it is time to stop. Signals are caught from the moment that this returns.
pub fn shutdown(watches_stdin: bool) -> Result<impl Future<Output = ()>> {
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let stdin_closed = || tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = async { stdin_closed().await }, if watches_stdin => {}
        }
    })
}
