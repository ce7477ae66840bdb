//! Recognises a row of units or descriptions below the header.
//!
//! It looks just like a first row whose numbers are all mistyped, so it is never skipped unasked.

use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::{Missing, parse_number};

use super::header::{Header, Line};
use super::numbers::read_either_way;
use crate::files::source::{FirstRow, Wanted};

/// How many rows show which columns hold numbers.
const SAMPLE: usize = 20;

/// Moves `header` past a row of units if the user has `said` that there is one, and otherwise refuses
/// a first row that seems to be one. `lines` are the file's, from its start.
pub(in crate::files) fn pass_units(
    header: &mut Header,
    lines: impl Iterator<Item = Line>,
    wanted: &Wanted,
    said: Option<FirstRow>,
) -> Result<()> {
    let end = header.end;
    let mut rows = lines.filter(|line| line.place.start >= end);
    let Some(first) = rows.next() else { return Ok(()) };
    if said == Some(FirstRow::Units) {
        header.titles.push(first.title());
        header.end = first.place.end;
    }
    let is_header_again = first.cells == header.names;
    if said.is_some() || is_header_again || header.names.len() < 2 || first.cells.iter().any(|cell| is_number(cell)) {
        return Ok(());
    }

    let is_word = |cell: &String| !is_number(cell) && !is_filler(cell, wanted);
    let below: Vec<Line> = rows.take(SAMPLE).collect();
    let holds_numbers = |&column: &usize| {
        let cells = || below.iter().filter_map(|line| line.cells.get(column));
        cells().filter(|cell| is_number(cell)).count() > 2 && !cells().any(is_word)
    };
    let words = (0..first.cells.len().min(header.names.len())).filter(|&column| is_word(&first.cells[column]));
    let (units, others): (Vec<usize>, Vec<usize>) = words.partition(holds_numbers);
    match (&units[..], others.len()) {
        (&[column], 0) | (&[column, _, ..], _) => Err(Reason::InvalidValue
            .because("is not a number, as those below it are, and its row seems to hold units")
            .with_value(&first.cells[column])
            .in_column(&header.names[column])
            .at_row(0)
            .remedy("Give `--first-row units` to skip the row, or `--first-row data` to keep it")),
        _ => Ok(()),
    }
}

fn is_number(cell: &str) -> bool {
    read_either_way(cell) != [None; 2]
}

/// Whether `cell` says nothing: it is missing, a truth, a dash or a spreadsheet's error.
fn is_filler(cell: &str, wanted: &Wanted) -> bool {
    parse_number(cell, &Missing::default()).is_some()
        || wanted.missing.iter().any(|spelling| spelling == cell)
        || cell == "-"
        || cell.len() > 1 && cell.starts_with('#')
}
