//! A command's `-o` and `--keep`.

use std::path::{Path, PathBuf};

use fitstore_core::error::{Context, Reason, Result};
use tokio::signal::unix::{SignalKind, signal};

use super::calls::RUNTIME;
use super::{phrase, print};
use crate::files::{Metadata, Output, Replacement};

/// The features that a command computes or sends at a time: 16 MiB.
pub(super) const BATCH_CELLS: usize = 1 << 21;

/// Starts to write features to `path`, or to standard output if that is absent or `-`.
pub(super) fn create(path: Option<&Path>, inputs: &[&Path]) -> Result<Output> {
    let path = path.filter(|path| *path != Path::new("-"));
    path.into_iter().try_for_each(|path| inputs.iter().try_for_each(|input| keep_apart(path, input)))?;
    let output = Output::create(path)?;
    output.temporary().into_iter().try_for_each(|path| remove_if_interrupted(path.to_owned()))?;
    Ok(output)
}

/// Refuses an `output` that would replace `input`, or become one of its parts.
fn keep_apart(output: &Path, input: &Path) -> Result<()> {
    let is_input = |path: &Path| path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|it| it == path));
    let problem = if output.is_file() && is_input(output) {
        "names the input file, which would be lost"
    } else if input.is_dir() && std::path::absolute(output).is_ok_and(|output| output.ancestors().any(is_input)) {
        "is inside the input directory, where it would be read as more rows"
    } else {
        return Ok(());
    };
    Err(Reason::InvalidRequest.because(format_args!("`-o` {problem}")).remedy("Write to another file"))
}

/// Completes an output.
pub(super) fn finish(output: Output, metadata: &Metadata) -> Result<()> {
    if let guarded @ 1.. = output.finish(metadata)? {
        let cells = phrase::count(guarded as u64, "cell");
        print::note(format_args!(
            "note: put ' before {cells} that a spreadsheet would run as a formula. Parquet and Arrow keep text as it is"
        ));
    }
    Ok(())
}

/// Replaces `path` with `bytes`, or leaves it as it was.
pub(super) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let (replacement, mut file) = Replacement::create(path)?;
    std::io::Write::write_all(&mut file, bytes).context(Reason::Io, format_args!("cannot write {}", path.display()))?;
    replacement.commit()
}

/// What a Parquet or Arrow file says of the version that made it.
pub(super) fn metadata(pipeline: &str, version: u64, digest: &str) -> Metadata {
    let entries = [("pipeline", pipeline), ("version", &version.to_string()), ("digest", digest)];
    entries.into_iter().map(|(key, value)| (format!("fitstore.{key}"), value.to_owned())).collect()
}

/// A signal ends the process without dropping anything, so a half-written file needs this.
fn remove_if_interrupted(path: PathBuf) -> Result<()> {
    let _runtime = RUNTIME.enter();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signal = signal(kind).context(Reason::Io, "cannot listen for signals")?;
        let path = path.clone();
        RUNTIME.spawn(async move {
            signal.recv().await;
            std::fs::remove_file(path).ok();
            std::process::exit(128 + kind.as_raw_value());
        });
    }
    Ok(())
}
