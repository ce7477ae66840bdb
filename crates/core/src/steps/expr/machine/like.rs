//! `LIKE`, whose pattern may differ from row to row.

use memchr::memmem::Finder;

use super::lanes::{text_at, truths};
use super::texts::right;
use crate::error::{Reason, Result};
use crate::frame::Column;
use crate::limits;

/// Whether each of `texts` matches its pattern.
pub fn like(texts: &Column<'_>, patterns: &Column<'_>, escape: Option<char>, rows: usize) -> Result<Column<'static>> {
    let text = text_at(texts);
    let read = |row| {
        let pattern = patterns.texts().get(row).map(|written| Pattern::new(written, escape));
        pattern.transpose().map_err(|error| error.at_row(row))
    };
    if patterns.texts().rows() == 1 {
        let pattern = read(0)?;
        return Ok(truths(rows, |row| Some(pattern.as_ref()?.matches(text(row)?))));
    }
    let matches = |row| Ok(read(row)?.zip(text(row)).map(|(pattern, text)| pattern.matches(text)));
    let found = (0..rows).map(matches).collect::<Result<Vec<_>>>()?;
    Ok(truths(rows, |row| found[row]))
}

/// Refuses a pattern that no row could use.
pub fn check_like(pattern: &str, escape: Option<&str>) -> Result<()> {
    Pattern::new(pattern, escape_character(escape)?).map(drop).map_err(|error| match error.reason() {
        Reason::InvalidValue => Reason::InvalidSpec.because(error),
        _ => error,
    })
}

/// The character that follows `ESCAPE`, if any does.
pub fn escape_character(written: Option<&str>) -> Result<Option<char>> {
    let mut characters = written.unwrap_or_default().chars();
    match (characters.next(), characters.next()) {
        (only, None) => Ok(only),
        _ => Err(Reason::InvalidSpec.because("ESCAPE takes one character")),
    }
}

/// The stretches between a pattern's `%` signs, of which there is at least one.
struct Pattern(Vec<Stretch>);

struct Stretch {
    /// The text between its `_` signs.
    pieces: Vec<String>,
    /// How many characters it matches.
    length: i64,
    /// Finds the first piece.
    finder: Finder<'static>,
}

impl Pattern {
    fn new(written: &str, escape: Option<char>) -> Result<Self> {
        limits::PATTERN_BYTES.check(written.len())?;
        let mut stretches = Vec::new();
        let mut pieces = Vec::new();
        let mut piece = String::new();
        let mut characters = written.chars();
        while let Some(char) = characters.next() {
            match char {
                _ if Some(char) == escape => piece.push(characters.next().ok_or_else(|| {
                    Reason::InvalidValue.because("is a pattern that ends with its escape character").with_value(written)
                })?),
                '_' => pieces.push(std::mem::take(&mut piece)),
                '%' => stretches.push(Stretch::new(std::mem::take(&mut pieces), std::mem::take(&mut piece))),
                _ => piece.push(char),
            }
        }
        stretches.push(Stretch::new(pieces, piece));
        Ok(Self(stretches))
    }

    /// Each stretch takes the first place that it can, which leaves the most for the others.
    fn matches(&self, text: &str) -> bool {
        let Some(rest) = self.0[0].strip(text) else { return false };
        let [_, middle @ .., last] = &self.0[..] else { return rest.is_empty() };
        let rest = middle.iter().try_fold(rest, |rest, stretch| stretch.skip_past(rest));
        rest.is_some_and(|rest| last.length == 0 || last.strip(right(rest, last.length)).is_some())
    }
}

impl Stretch {
    fn new(mut pieces: Vec<String>, last: String) -> Self {
        pieces.push(last);
        let length = pieces.iter().map(|piece| piece.chars().count() as i64 + 1).sum::<i64>() - 1;
        Self { finder: Finder::new(&pieces[0]).into_owned(), pieces, length }
    }

    /// What follows it, if `text` starts with it.
    fn strip<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.strip_later_pieces(after(text, &self.pieces[0])?)
    }

    fn strip_later_pieces<'t>(&self, text: &'t str) -> Option<&'t str> {
        self.pieces[1..].iter().try_fold(text, |rest, piece| after(without_first(rest)?, piece))
    }

    /// What follows the first place in `text` that it matches.
    fn skip_past<'t>(&self, mut text: &'t str) -> Option<&'t str> {
        loop {
            text = &text[self.finder.find(text.as_bytes())?..];
            match self.strip_later_pieces(&text[self.pieces[0].len()..]) {
                None => text = without_first(text)?,
                rest => return rest,
            }
        }
    }
}

/// What follows `piece`, if `text` starts with it. An empty string points at no memory, and glibc takes
/// a hundred times as long to compare with one.
fn after<'t>(text: &'t str, piece: &str) -> Option<&'t str> {
    if piece.is_empty() { Some(text) } else { text.strip_prefix(piece) }
}

fn without_first(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    characters.next().map(|_| characters.as_str())
}
