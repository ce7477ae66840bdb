//! The commands. Results go to standard output; logs, notes and progress go to standard error.

mod alias;
mod audit;
mod connection;
mod explain;
mod fit;
mod health;
mod init;
mod input;
mod output;
mod print;
mod serve;
mod show;
mod statistics;
mod store;
mod transform;
mod values;
mod versions;
mod worker;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use self::connection::Global;
use crate::error::{Reason, Result};
use crate::files::Stdout;

/// Fits feature transformers, keeps every fit as an immutable version, and serves them over gRPC.
///
/// A reference (REF) names a version: churn@3, churn@prod, churn@latest, churn@b3:9f2c41d0, or a
/// bare churn for its alias `default`.
#[derive(Debug, Parser)]
#[command(name = "fitstore", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the sidecar
    Serve(Box<serve::Serve>),
    /// Print a starter spec for a file
    Init(init::Init),
    /// Fit a spec to a file, and store the fit as a new version
    Fit(fit::Fit),
    /// Compute a file's features with a version
    Transform(transform::Transform),
    /// List the pipelines, or one pipeline's versions
    List(versions::List),
    /// Describe a version
    Show(show::Show),
    /// Compare two versions
    Diff(versions::Diff),
    /// Delete a version, leaving a tombstone
    Delete(versions::Delete),
    /// Move an alias, or look at its history
    #[command(subcommand)]
    Alias(alias::Alias),
    /// Record a file's distribution as a named split
    Observe(statistics::Observe),
    /// Compare a split with training
    Drift(statistics::Drift),
    /// Make a child version whose target encodings use recorded splits
    Resmooth(statistics::Resmooth),
    /// Find journal records
    Audit(audit::Audit),
    /// Trace one row through every step
    Explain(explain::Explain),
    /// Recompute a journalled request from its input, and compare it with the record
    Verify(audit::Verify),
    /// Write a version's report as one HTML page
    Report(statistics::Report),
    /// Write a version to one file
    Export(versions::Export),
    /// Store an exported version under the next number
    Import(versions::Import),
    /// Copy the store to a new directory, even while it is being served
    Backup(store::Backup),
    /// Read the whole store, and exit with status 3 if any of it is damaged
    Check(store::Check),
    /// Mend what is damaged in the store, record the loss of what cannot be mended, then check it
    Repair(store::Repair),
    /// Exit with 0 if a server is ready to answer, or say why it is not
    Health(health::Health),
    #[command(subcommand, hide = true)]
    Worker(worker::Worker),
}

/// How a command that ran to its end went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Passed,
    /// It was asked to check something, and the check failed.
    Failed,
}

/// Runs the command line. The exit status is 1 for an error, 2 for bad usage, 3 for a check that
/// failed, and 141 if standard output was closed.
pub fn run() -> ExitCode {
    let matches = Cli::command().get_matches();
    let Cli { command, mut global } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // A store that is typed outranks a server that is only in the environment.
    if matches.value_source("store") == Some(ValueSource::CommandLine)
        && matches.value_source("server") != Some(ValueSource::CommandLine)
    {
        global.server = None;
    }
    start_logging(&command);
    let outcome = command.run(&global);
    match print::finish().and(outcome) {
        Ok(Outcome::Passed) => ExitCode::SUCCESS,
        Ok(Outcome::Failed) => ExitCode::from(3),
        Err(error) if error.reason() == Reason::Cancelled && Stdout::is_closed() => ExitCode::from(141),
        Err(error) => {
            print::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

impl Command {
    fn run(self, global: &Global) -> Result<Outcome> {
        match self {
            Self::Drift(command) => return command.run(global),
            Self::Audit(command) => return command.run(global),
            Self::Verify(command) => return command.run(global),
            Self::Check(command) => return command.run(global),
            Self::Repair(command) => return command.run(global),
            Self::Backup(command) => return command.run(global),
            Self::Serve(command) => command.run(global),
            Self::Init(command) => command.run(),
            Self::Fit(command) => command.run(global),
            Self::Transform(command) => command.run(global),
            Self::List(command) => command.run(global),
            Self::Show(command) => command.run(global),
            Self::Diff(command) => command.run(global),
            Self::Delete(command) => command.run(global),
            Self::Alias(command) => command.run(global),
            Self::Observe(command) => command.run(global),
            Self::Resmooth(command) => command.run(global),
            Self::Explain(command) => command.run(global),
            Self::Report(command) => command.run(global),
            Self::Export(command) => command.run(global),
            Self::Import(command) => command.run(global),
            Self::Health(command) => command.run(global),
            Self::Worker(command) => command.run(global),
        }
        .map(|()| Outcome::Passed)
    }
}

fn start_logging(command: &Command) {
    let default = if matches!(command, Command::Serve(_)) { "warn,fitstore=info" } else { "error,fitstore=warn" };
    let filter = EnvFilter::try_from_env("FITSTORE_LOG").unwrap_or_else(|_| default.into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match command {
        Command::Serve(serve) if serve.json_logs => logs.json().flatten_event(true).init(),
        _ => logs.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
