//! Finds where a table starts, by looking for the columns that are wanted.

use std::collections::HashSet;
use std::ops::Range;

use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::{ColumnSet, loose_name};

use super::numbers::read_either_way;
use crate::files::source::Wanted;

/// Titles and notes may take this many lines above the header.
pub(in crate::files) const DEEPEST: usize = 100;

/// A line that is not blank.
#[derive(Debug, Clone)]
pub(in crate::files) struct Line {
    /// Trimmed.
    pub cells: Vec<String>,
    /// Its bytes in a text file, or its row in a sheet.
    pub place: Range<usize>,
}

/// What comes before a table's rows.
#[derive(Debug, Clone)]
pub(in crate::files) struct Header {
    /// How each line above the table begins.
    pub titles: Vec<String>,
    pub names: Vec<String>,
    /// The place of the first row.
    pub end: usize,
}

impl Line {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    pub(super) fn title(&self) -> String {
        self.filled().next().cloned().unwrap_or_default()
    }
}

impl Header {
    /// Refuses a line that names none of the `wanted` columns, and may well be no header.
    pub fn check(&self, wanted: &Wanted, more_advice: &str) -> Result<()> {
        let required = wanted.required_names();
        let is_header = self.names.iter().any(|name| required.contains(&loose_name(name)));
        let Some((first, _)) = wanted.required.first().filter(|_| !is_header) else { return Ok(()) };
        let names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        ColumnSet::locate_one(first, &names).map(drop).map_err(|error| {
            error.remedy(format_args!(
                "Add the column, or correct its name. If there is no header line, name the columns with `--names`{more_advice}"
            ))
        })
    }
}

/// The likeliest header in any of several `readings` of the lines of `name`, and which reading has it.
pub(in crate::files) fn find_header(
    name: &str,
    readings: impl Iterator<Item = impl Iterator<Item = Line>>,
    wanted: &Wanted,
) -> Result<(usize, Header)> {
    // The best line names the most wanted columns. Among equals, a line that heads a table of
    // several columns beats a title, and then the earliest wins.
    let required = wanted.required_names();
    let mut best: Option<((usize, bool), (usize, Header))> = None;
    for (reading, lines) in readings.enumerate() {
        let mut lines = lines.take(DEEPEST).peekable();
        let mut titles = Vec::new();
        let mut above = (0, 0);
        while let Some(line) = lines.next() {
            titles.push(line.title());
            let named: HashSet<_> =
                line.cells.iter().map(|name| loose_name(name)).filter(|name| required.contains(name)).collect();
            let shape = (line.cells.len(), line.filled().count());
            let is_wide = shape.1 > 1;
            // Below a line of its own shape, one matching field is likelier a value than a name.
            let is_exact = !is_wide && wanted.required.iter().any(|(name, _)| line.cells.contains(name));
            if std::mem::replace(&mut above, shape) == shape && named.len() < 2 && !is_exact {
                continue;
            }
            let heads_a_table = is_wide && lines.peek().is_none_or(|next| next.cells.len() == shape.0);
            let header = Header { titles: titles[..titles.len() - 1].to_vec(), names: line.cells, end: line.place.end };
            if named.len() == required.len() && (heads_a_table || is_wide && !named.is_empty()) {
                return Ok((reading, header));
            }
            let score = (named.len(), heads_a_table);
            if best.as_ref().is_none_or(|(best, _)| score > *best) {
                best = Some((score, (reading, header)));
            }
        }
    }
    best.map(|(_, found)| found).ok_or_else(|| {
        Reason::InvalidData.because(format_args!("{name} has no header line")).remedy("Check that it is not empty")
    })
}

/// Gives `names` to a table that has no header, and passes over the titles among its first `lines`.
pub(in crate::files) fn name_columns(lines: impl Iterator<Item = Line>, names: &[String]) -> Header {
    let lines: Vec<Line> = lines.take(DEEPEST).collect();
    let width = names.len();
    let is_sparse = |line: &&Line| line.filled().count() <= width / 2 && read_either_way(&line.title()) == [None; 2];
    // A spreadsheet pads a title to the table's width. That looks like a row with one value,
    // unless a blank line follows, or it is a phrase with nothing in several columns beside it.
    let is_title = |pair: &[Line]| {
        let is_set_apart = pair[0].place.end < pair[1].place.start;
        let is_phrase = width > 2 && pair[0].cells[0].contains(' ');
        pair[0].cells.len() != width || pair[0].filled().count() == 1 && (is_set_apart || is_phrase)
    };
    let sparse = lines.iter().take_while(is_sparse).count();
    let last_title = lines.get(sparse).and_then(|_| lines[..=sparse].windows(2).rposition(is_title));
    let titles = &lines[..last_title.map_or(0, |last| last + 1)];
    Header {
        titles: titles.iter().map(Line::title).collect(),
        names: names.to_vec(),
        end: titles.last().map_or(0, |title| title.place.end),
    }
}
