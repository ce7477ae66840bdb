//! `check`, `repair` and `backup`.

use std::path::PathBuf;

use clap::Args;
use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};
use tonic::Streaming;

use super::connection::{Global, Holder, RUNTIME, call};
use super::{Outcome, print};
use crate::error::{Context, Reason, Result};
use crate::grpc::pb;
use crate::store::{Restore, salvage};

#[derive(Debug, Args)]
pub(super) struct Check {}

impl Check {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let found = match global.connect() {
            Ok(connection) => call(connection.client.registry().check(pb::CheckRequest {}))?,
            Err(error) if error.reason() == Reason::Damaged => {
                pb::CheckResponse { problems: vec![error.to_string()], ..Default::default() }
            }
            Err(error) => return Err(error),
        };
        if global.json { print::json(&found) } else { print_findings(&found) }?;
        Ok(outcome(&found))
    }
}

#[derive(Debug, Args)]
pub(super) struct Repair {
    /// The store has gone back in time in a way that it cannot see, as a restored disk snapshot has.
    /// Skip the numbers that it may have forgotten, and take back what its followers have
    #[arg(long)]
    restored: bool,
}

impl Repair {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let mut salvaged = Vec::new();
        if global.server.is_none() {
            global.directory().require_existing()?;
            if let Holder::Us(lock) = global.find_holder()? {
                salvaged = salvage(&lock)?;
            }
        }
        let mut reply =
            call(global.connect()?.client.registry().repair(pb::RepairRequest { restored: self.restored }))?;
        reply.repairs.splice(..0, salvaged);
        let found = reply.check.clone().unwrap_or_default();
        if global.json {
            print::json(&reply)?;
        } else {
            reply.repairs.iter().try_for_each(|repair| print::line(format_args!("repaired: {repair}")))?;
            print_findings(&found)?;
        }
        Ok(outcome(&found))
    }
}

fn print_findings(found: &pb::CheckResponse) -> Result<()> {
    found.losses.iter().try_for_each(|loss| print::line(format_args!("lost: {loss}")))?;
    found.problems.iter().try_for_each(|problem| print::line(format_args!("damaged: {problem}")))?;
    let versions = print::count(found.versions, "version");
    let records = print::count(found.records, "journal record");
    let torn = match found.torn_writes {
        0 => String::new(),
        writes => format!("; passed over {}", print::count(writes, "torn write")),
    };
    print::line(format_args!("sound: {versions} and {records}{torn}"))
}

fn outcome(found: &pb::CheckResponse) -> Outcome {
    if found.problems.is_empty() { Outcome::Passed } else { Outcome::Failed }
}

#[derive(Debug, Args)]
pub(super) struct Backup {
    /// A new directory. It becomes a whole store, to be used with `--store`
    dir: PathBuf,
}

impl Backup {
    pub fn run(self, global: &Global) -> Result<Outcome> {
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
                outcome = copy => outcome,
            }
        })
    }
}

async fn copy(mut parts: Streaming<pb::BackupResponse>, mut restore: Restore) -> Result<Outcome> {
    let mut entry = None::<(String, Vec<u8>)>;
    let mut outcome = Outcome::Passed;
    while let Some(pb::BackupResponse { key, chunk, damaged }) = parts.message().await? {
        if damaged {
            print::note(format_args!("damaged: {key}. The copy has everything else; run `fitstore check`"));
            outcome = Outcome::Failed;
        }
        if let Some((key, value)) = entry.take_if(|(known, _)| *known != key) {
            restore.add(key, value)?;
            tokio::task::yield_now().await;
        }
        entry.get_or_insert((key, Vec::new())).1.extend_from_slice(&chunk);
    }
    entry.into_iter().try_for_each(|(key, value)| restore.add(key, value))?;
    restore.finish().map(|()| outcome)
}
