//! Tells whoever ran a command how it went.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use fitstore_core::error::{Context, Error, Reason, Result};
use serde_json::json;
use tonic::Status;
use tonic_types::StatusExt;

use super::print;
use crate::files::Stdout;

/// How a command that ran to its end went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Conclusion {
    Passed,
    /// It was asked to check something, and the check failed.
    Failed,
}

/// Runs a `command`, and gives its exit status: 1 for an error, 3 for a check that failed, and 141 if
/// standard output was closed. Bad usage has already ended with 2.
pub(super) fn conclude(error_file: Option<&Path>, command: impl FnOnce() -> Result<Conclusion>) -> ExitCode {
    // It is opened first, so that its maker can remove it while a server runs on.
    let open = |path: &Path| File::options().write(true).open(path).context(Reason::Io, path.display());
    let conclusion = error_file.map(open).transpose().and_then(|error_file| {
        let conclusion = command();
        print::finish().and(conclusion).inspect_err(|error| error_file.into_iter().for_each(|file| record(error, file)))
    });
    match conclusion {
        Ok(Conclusion::Passed) => ExitCode::SUCCESS,
        Ok(Conclusion::Failed) => ExitCode::from(3),
        Err(error) if error.reason() == Reason::Cancelled && Stdout::is_closed() => ExitCode::from(141),
        Err(error) => {
            print::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Writes what a gRPC status would say of `error`. If that fails, standard error still has the message.
fn record(error: &Error, mut file: File) {
    let status = Status::from(error.clone());
    let report = json!({
        "message": error.to_string(),
        "code": status.code() as i32,
        "reason": error.reason(),
        "place": status.get_details_error_info().map(|info| info.metadata),
    });
    file.write_all(report.to_string().as_bytes()).ok();
}
