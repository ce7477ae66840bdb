//! Recognises the header where it comes again, as it does where two exports were joined.

use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::loose_name;

use super::numbers::read_either_way;

/// A file that was appended to another keeps its byte order mark, and its first quotes then count as text.
const MARK: &str = "\u{FEFF}";

/// A header's names, ready to be compared with every row.
pub(in crate::files) struct KnownHeader {
    names: Vec<String>,
    /// For each first byte, in lower case, a bit for each length that such a name has.
    outlines: Box<[u64; 256]>,
}

impl KnownHeader {
    pub fn of(names: &[String]) -> Self {
        // A row may well equal a header of one name, or of numbers.
        let is_telling = names.iter().filter(|name| !name.is_empty()).count() > 1
            && names.iter().any(|name| !name.is_empty() && read_either_way(name) == [None; 2]);
        let mut outlines = Box::new([0; 256]);
        for (first, length) in names.iter().filter(|_| is_telling).map(|name| outline(name.as_bytes())) {
            outlines[first] |= length;
        }
        Self { names: names.to_vec(), outlines }
    }

    /// A quick test, which nearly every other row fails at its first cell.
    #[inline]
    pub fn may_be<'a>(&self, mut cells: impl Iterator<Item = &'a [u8]>) -> bool {
        cells.all(|cell| {
            let (first, length) = outline(cell.trim_ascii());
            self.outlines[first] & length != 0 || cell.starts_with(MARK.as_bytes())
        })
    }

    /// Whether trimmed `cells` that [may be](Self::may_be) the header are. Its names in another order are an error.
    pub fn is_header(&self, cells: &[String]) -> Result<bool> {
        let cells = cells.iter().map(|cell| cell.strip_prefix(MARK).map_or(&**cell, |rest| rest.trim_matches('"')));
        // Single letters are as likely values as names, so only the very same row counts.
        if self.names.iter().all(|name| name.len() < 2) {
            return Ok(self.names.len() > 1 && cells.eq(&self.names));
        }
        let mut cells: Vec<String> = cells.map(loose_name).collect();
        let mut names: Vec<String> = self.names.iter().map(|name| loose_name(name)).collect();
        if cells == names {
            return Ok(true);
        }
        cells.sort_unstable();
        names.sort_unstable();
        if cells != names {
            return Ok(false);
        }
        Err(Reason::InvalidData
            .because("the header comes again here, with its columns in another order")
            .remedy("Give the joined files one order of columns"))
    }
}

#[inline]
fn outline(text: &[u8]) -> (usize, u64) {
    (text.first().map_or(0, u8::to_ascii_lowercase).into(), 1 << (text.len() % 64))
}
