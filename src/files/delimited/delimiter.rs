//! Finds a text file's delimiter along with its header, by trying each.

use fitstore_core::error::{Reason, Result};

use super::tokenizer::{Lexed, Tokenizer};
use crate::files::layout::{DEEPEST, Header, Line, find_header, name_columns, pass_units};
use crate::files::source::{Decimal, ReadOptions, Wanted};

/// `text` is the start of the file `name`.
pub(super) fn find_delimiter_and_header(
    name: &str,
    text: &[u8],
    wanted: &Wanted,
    options: &ReadOptions,
) -> Result<(u8, Header)> {
    let (delimiter, mut header) = try_delimiters(name, text, wanted, options)?;
    pass_units(&mut header, lines(text, delimiter), wanted, options.first_row)?;
    Ok((delimiter, header))
}

fn try_delimiters(name: &str, text: &[u8], wanted: &Wanted, options: &ReadOptions) -> Result<(u8, Header)> {
    let delimiters = match (options.delimiter, options.decimal) {
        (Some(delimiter), _) => vec![delimiter],
        (None, Some(Decimal::Comma)) => b";\t|,".to_vec(),
        (None, _) => b",;\t|".to_vec(),
    };
    if options.names.is_empty() {
        let readings = delimiters.iter().map(|&delimiter| lines(text, delimiter));
        let (place, header) = find_header(name, readings, wanted)?;
        header.check(wanted, "")?;
        return Ok((delimiters[place], header));
    }

    let width = options.names.len();
    let fitting = |delimiter| lines(text, delimiter).take(DEEPEST).filter(|line| line.cells.len() == width).count();
    let delimiter = delimiters.iter().copied().rev().max_by_key(|&delimiter| fitting(delimiter)).unwrap_or(b',');
    let is_open = options.delimiter.is_none() && options.decimal.is_none();
    if is_open && delimiter == b',' && width > 1 && fitting(b';') == fitting(b',').max(1) {
        return Err(Reason::InvalidData
            .because(format_args!("both commas and semicolons split {name} into {width} fields"))
            .remedy("Give `--delimiter`"));
    }
    Ok((delimiter, name_columns(lines(text, delimiter), &options.names)))
}

/// Each line that is not blank.
fn lines(text: &[u8], delimiter: u8) -> impl Iterator<Item = Line> {
    let mut tokenizer = Tokenizer::new(text, delimiter);
    std::iter::from_fn(move || {
        let mut start = tokenizer.position;
        while tokenizer.next_record() == Lexed::Record {
            if !tokenizer.is_blank() {
                return Some(Line { cells: tokenizer.values(), place: start..tokenizer.position });
            }
            start = tokenizer.position;
        }
        None
    })
}
