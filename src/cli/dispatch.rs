//! Reads the command line, and runs the command that it names.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use fitstore_core::error::Result;
use tracing_subscriber::EnvFilter;

use super::connection::Global;
use super::ending::{self, Conclusion};
use super::{
    alias, audit, backup, check, delete, diff, drift, explain, export, fit, health, import, init, list, observe,
    report, resmooth, serve, show, transform, update, verify, worker,
};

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
    /// For a program that runs this one: a file, which must exist, that an error is also written to as JSON
    #[arg(long, global = true, hide = true)]
    error_file: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the sidecar
    Serve(Box<serve::ServeCommand>),
    /// Print a starter spec for a file
    Init(init::InitCommand),
    /// Fit a spec to a file, and store the fit as a new version
    Fit(fit::FitCommand),
    /// Give a version with windows newer rows and labels, as a child version
    Update(update::UpdateCommand),
    /// Compute a file's features with a version
    Transform(transform::TransformCommand),
    /// List the pipelines, or one pipeline's versions
    List(list::ListCommand),
    /// Describe a version
    Show(show::ShowCommand),
    /// Compare two versions
    Diff(diff::DiffCommand),
    /// Delete a version, leaving a tombstone
    Delete(delete::DeleteCommand),
    /// Move an alias, or look at its history
    #[command(subcommand)]
    Alias(alias::AliasCommand),
    /// Record a file's distribution as a named split
    Observe(observe::ObserveCommand),
    /// Compare a split with training
    Drift(drift::DriftCommand),
    /// Make a child version whose target encodings use recorded splits
    Resmooth(resmooth::ResmoothCommand),
    /// Find journal records
    Audit(audit::AuditCommand),
    /// Trace one row through every step
    Explain(explain::ExplainCommand),
    /// Recompute a journalled request from its input, and compare it with the record
    Verify(verify::VerifyCommand),
    /// Write a version's report as one HTML page
    Report(report::ReportCommand),
    /// Write a version to one file
    Export(export::ExportCommand),
    /// Store an exported version under the next number
    Import(import::ImportCommand),
    /// Copy the store to a new directory, even while it is being served
    Backup(backup::BackupCommand),
    /// Read the whole store, and exit with status 3 if any of it is damaged
    Check(check::CheckCommand),
    /// Mend what is damaged in the store, record the loss of what cannot be mended, then check it
    Repair(check::RepairCommand),
    /// Exit with 0 if a server is ready to answer, or say why it is not
    Health(health::HealthCommand),
    #[command(subcommand, hide = true)]
    Worker(worker::Worker),
}

/// Runs the command line.
pub fn run() -> ExitCode {
    let matches = Cli::command().get_matches();
    let Cli { command, mut global, error_file } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // A store that is typed outranks a server that is only in the environment.
    if matches.value_source("store") == Some(ValueSource::CommandLine)
        && matches.value_source("server") != Some(ValueSource::CommandLine)
    {
        global.server = None;
    }
    start_logging(&command);
    ending::conclude(error_file.as_deref(), || command.run(&global))
}

impl Command {
    fn run(self, global: &Global) -> Result<Conclusion> {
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
            Self::Update(command) => command.run(global),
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
        .map(|()| Conclusion::Passed)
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
