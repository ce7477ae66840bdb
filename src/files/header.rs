//! Finds a text file's header line and delimiter, by looking for the columns that are wanted.

use std::collections::HashSet;

use fitstore_core::frame::loose_name;

use super::options::{Decimal, ReadOptions};
use super::tokenizer::{Lexed, Tokenizer};
use super::wanted::Wanted;

/// Titles and notes may take this many lines above the header.
const DEEPEST: usize = 100;

/// How a text file's table is laid out.
#[derive(Debug, Clone)]
pub(super) struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// Where the first row starts.
    pub end: usize,
}

/// The likeliest header at the start of `text`, or `None` if there are only blank lines.
pub(super) fn find_header(text: &[u8], wanted: &Wanted, options: &ReadOptions) -> Option<Header> {
    let delimiters = match (options.delimiter, options.decimal) {
        (Some(delimiter), _) => vec![delimiter],
        (None, Some(Decimal::Comma)) => b";\t|,".to_vec(),
        (None, _) => b",;\t|".to_vec(),
    };
    if !options.names.is_empty() {
        let fits =
            |&delimiter: &u8| lines(text, delimiter).next().is_some_and(|line| line.names.len() == options.names.len());
        return Some(Header {
            delimiter: delimiters.iter().copied().find(fits).unwrap_or(delimiters[0]),
            names: options.names.clone(),
            end: 0,
        });
    }

    // The best line names the most wanted columns. Among equals, a line that heads a table of
    // several columns beats a title, and then the earliest wins.
    let required = wanted.required_names();
    let mut best: Option<((usize, bool), Header)> = None;
    for delimiter in delimiters {
        let mut lines = lines(text, delimiter).take(DEEPEST).peekable();
        let mut above = (0, 0);
        while let Some(line) = lines.next() {
            let named: HashSet<_> =
                line.names.iter().map(|name| loose_name(name)).filter(|name| required.contains(name)).collect();
            let shape = (line.names.len(), line.names.iter().filter(|name| !name.is_empty()).count());
            let is_wide = shape.1 > 1;
            // Below a line of its own shape, one matching field is likelier a value than a name.
            let is_exact = !is_wide && wanted.required.iter().any(|(name, _)| line.names.contains(name));
            if std::mem::replace(&mut above, shape) == shape && named.len() < 2 && !is_exact {
                continue;
            }
            let heads_a_table = is_wide && lines.peek().is_none_or(|next| next.names.len() == shape.0);
            if named.len() == required.len() && (heads_a_table || is_wide && !named.is_empty()) {
                return Some(line);
            }
            let score = (named.len(), heads_a_table);
            if best.as_ref().is_none_or(|(best, _)| score > *best) {
                best = Some((score, line));
            }
        }
    }
    best.map(|(_, header)| header)
}

/// Each line that is not blank, as if it were the header.
fn lines(text: &[u8], delimiter: u8) -> impl Iterator<Item = Header> {
    let mut tokenizer = Tokenizer::new(text, delimiter);
    std::iter::from_fn(move || {
        while tokenizer.next_record() == Lexed::Record {
            if !tokenizer.is_blank() {
                return Some(Header { delimiter, names: tokenizer.values(), end: tokenizer.position });
            }
        }
        None
    })
}
