//! `backup`.

use std::path::PathBuf;

use clap::Args;
use fitstore_core::error::{Context, Reason, Result};
use fitstore_registry::store::Restore;
use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};
use tonic::Streaming;

use super::calls::RUNTIME;
use super::connection::Global;
use super::ending::Conclusion;
use super::print;
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct BackupCommand {
    /// A new directory. It becomes a whole store, to be used with `--store`
    dir: PathBuf,
}

impl BackupCommand {
    pub fn run(self, global: &Global) -> Result<Conclusion> {
        let connection = global.connect()?;
        RUNTIME.block_on(async {
            // A signal that ended the process outright would leave the partial copy behind.
            let signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
            let mut signals =
                signals.into_iter().collect::<Result<Vec<_>, _>>().context(Reason::Io, "cannot listen for signals")?;
            let restore = Restore::create(&self.dir)?;
            let copy = async {
                let parts = connection.client.registry().backup(pb::BackupRequest {}).await?;
                copy(parts.into_inner(), restore).await
            };
            tokio::select! {
                biased;
                _ = select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))) => {
                    Err(Reason::Cancelled.because("the backup was interrupted, and nothing of it is kept"))
                }
                conclusion = copy => conclusion,
            }
        })
    }
}

async fn copy(mut parts: Streaming<pb::BackupResponse>, mut restore: Restore) -> Result<Conclusion> {
    let mut entry = None::<(String, Vec<u8>)>;
    let mut conclusion = Conclusion::Passed;
    while let Some(pb::BackupResponse { key, chunk, damaged }) = parts.message().await? {
        if damaged {
            print::note(format_args!("damaged: {key}. The copy has everything else; run `fitstore check`"));
            conclusion = Conclusion::Failed;
        }
        if let Some((key, value)) = entry.take_if(|(known, _)| *known != key) {
            restore.add(key, value)?;
            tokio::task::yield_now().await;
        }
        entry.get_or_insert((key, Vec::new())).1.extend_from_slice(&chunk);
    }
    entry.into_iter().try_for_each(|(key, value)| restore.add(key, value))?;
    restore.finish().map(|()| conclusion)
}
