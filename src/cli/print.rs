//! Writes lines, tables and JSON to standard output, and notes to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use comfy_table::presets::NOTHING;
use fitstore_core::error::{Context, Reason, Result};
use prost::Name;

use super::phrase::{category, number};
use crate::files::Stdout;
use crate::grpc::{json, pb};

/// Writes a line to standard output.
pub(super) fn line(text: impl Display) -> Result<()> {
    explain(Stdout.write_all(format!("{text}\n").as_bytes()))
}

/// Writes whatever had to wait until the store was free.
pub(super) fn finish() -> Result<()> {
    explain(Stdout::finish())
}

fn explain(written: std::io::Result<()>) -> Result<()> {
    let is_closed = written.as_ref().is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
    written.context(if is_closed { Reason::Cancelled } else { Reason::Io }, "cannot write to standard output")
}

/// Writes a line to standard error. If nobody is reading that, it is no reason to stop.
pub(super) fn note(text: impl Display) {
    writeln!(std::io::stderr().lock(), "{text}").ok();
}

/// Writes a message as one line of JSON.
pub(super) fn json(message: &impl Name) -> Result<()> {
    line(json::to_json(message))
}

/// Writes aligned columns. A blank `header` is left out.
pub(super) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let has_header = header.iter().any(|title| !title.is_empty());
    columns(header.into_iter().filter(|_| has_header).map(str::to_owned), rows)
}

/// As [`table`], for any number of columns. The `header` may be empty.
pub(super) fn columns(
    header: impl Iterator<Item = String>,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING);
    let header: Vec<String> = header.map(|title| harmless(&title)).collect();
    if !header.is_empty() {
        table.set_header(header);
    }
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| harmless(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    line(table.trim_fmt())
}

/// Users' text with its control characters escaped, so that it cannot drive the terminal.
pub(super) fn harmless(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.to_string() })
        .collect()
}

/// Writes how far encodings moved.
pub(super) fn encoding_moves(moves: &[pb::EncodingMove]) -> Result<()> {
    let row = |moved: &pb::EncodingMove| {
        let largest = if moved.max_change == 0.0 { "" } else { category(&moved.most_changed) };
        [
            format!("{}({})", moved.kind, moved.column),
            number(moved.mean_change),
            number(moved.max_change),
            largest.to_owned(),
            number(moved.unseen_change),
            format!("+{} -{}", moved.added, moved.removed),
        ]
    };
    table(["ENCODING", "MEAN CHANGE", "LARGEST", "AT", "FOR UNSEEN", "CATEGORIES"], moves.iter().map(row))
}
