//! Splits delimited text into records and fields.
//!
//! The `csv` crates cannot serve here: they drop the blank lines that are missing values in a
//! one-column file, take a quote after a space for text, and let an unclosed quote swallow the
//! rest of the file without a word.

use memchr::{memchr, memchr3};
use wide::u8x32;

/// Where a field's text is.
#[derive(Debug, Clone, Copy)]
pub(super) struct Field {
    start: usize,
    end: usize,
    is_quoted: bool,
}

/// What reading a record found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lexed {
    Record,
    /// There is no more text.
    End,
    /// The text ends inside quotes. Nothing was consumed.
    OpenQuote,
}

/// Reads text that ends at a line end, or at the end of the file.
#[derive(Debug)]
pub(super) struct Tokenizer<'a> {
    text: &'a [u8],
    delimiter: u8,
    /// Where the next record starts.
    pub position: usize,
    /// The last record's fields.
    pub fields: Vec<Field>,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        Self { text, delimiter, position: 0, fields: Vec::new() }
    }

    /// Reads the next record into [`Self::fields`]. Lines end with LF, CRLF or CR.
    #[inline]
    pub fn next_record(&mut self) -> Lexed {
        if self.position == self.text.len() {
            return Lexed::End;
        }
        self.fields.clear();
        let mut at = self.position;
        loop {
            let Some((field, end)) = self.field(self.skip_spaces(at)) else { return Lexed::OpenQuote };
            self.fields.push(field);
            self.position = match self.text[end..] {
                [byte, ..] if byte == self.delimiter => {
                    at = end + 1;
                    continue;
                }
                [b'\r', b'\n', ..] => end + 2,
                [_, ..] => end + 1,
                [] => end,
            };
            return Lexed::Record;
        }
    }

    /// Whether the last record has no text at all, not even a pair of quotes.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.fields.iter().all(|field| !field.is_quoted && self.text[field.start..field.end].trim_ascii().is_empty())
    }

    /// Appends a field's value to `bytes`. Inside quotes, `""` is a quote and every line end is LF.
    #[inline]
    pub fn write(&self, field: Field, bytes: &mut Vec<u8>) {
        let mut text = &self.text[field.start..field.end];
        // Copying a fixed length needs no call.
        if let (false, Some(run)) = (field.is_quoted || text.len() > 24, self.text[field.start..].first_chunk::<24>()) {
            let end = bytes.len() + text.len();
            bytes.extend_from_slice(run);
            return bytes.truncate(end);
        }
        while let Some(at) = field.is_quoted.then(|| memchr::memchr2(b'"', b'\r', text)).flatten() {
            bytes.extend_from_slice(&text[..at]);
            bytes.push(if text[at] == b'"' { b'"' } else { b'\n' });
            text = &text[at + 1 + usize::from(matches!(text[at..], [b'"', ..] | [b'\r', b'\n', ..]))..];
        }
        bytes.extend_from_slice(text);
    }

    /// The last record's fields as they are written, without the quotes around them.
    #[inline]
    pub fn written(&self) -> impl Iterator<Item = &'a [u8]> {
        let text = self.text;
        self.fields.iter().map(move |field| &text[field.start..field.end])
    }

    /// The last record's values, trimmed.
    pub fn values(&self) -> Vec<String> {
        let value = |&field: &Field| {
            let mut bytes = Vec::new();
            self.write(field, &mut bytes);
            String::from_utf8_lossy(&bytes).trim().to_owned()
        };
        self.fields.iter().map(value).collect()
    }

    #[inline]
    fn skip_spaces(&self, mut at: usize) -> usize {
        while self.text.get(at).is_some_and(|&byte| byte == b' ' && byte != self.delimiter) {
            at += 1;
        }
        at
    }

    /// The field at `start`, and where the delimiter or line end after it is.
    #[inline]
    fn field(&self, start: usize) -> Option<(Field, usize)> {
        if self.text.get(start) == Some(&b'"') {
            let close = self.closing_quote(start + 1)?;
            let end = self.skip_spaces(close + 1);
            if self.text.get(end).is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte)) {
                return Some((Field { start: start + 1, end: close, is_quoted: true }, end));
            }
            // Text follows the quotes, as in `"Weird Al" Yankovic`, so they are part of the value.
        }
        let end = start + self.unquoted_length(&self.text[start..]);
        Some((Field { start, end, is_quoted: false }, end))
    }

    /// Most fields end within one vector of bytes, and a call to `memchr3` costs more than that test.
    #[inline(always)]
    fn unquoted_length(&self, text: &[u8]) -> usize {
        let ends_in = |&bytes: &[u8; 32]| {
            let is = |byte| u8x32::from(bytes).simd_eq(u8x32::splat(byte));
            (is(self.delimiter) | is(b'\n') | is(b'\r')).to_bitmask()
        };
        match text.first_chunk().map_or(0, ends_in) {
            0 => memchr3(self.delimiter, b'\n', b'\r', text).unwrap_or(text.len()),
            ends => ends.trailing_zeros() as usize,
        }
    }

    fn closing_quote(&self, mut at: usize) -> Option<usize> {
        loop {
            at += memchr(b'"', &self.text[at..])?;
            if self.text.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }
}

/// The length of the whole lines at the start of `text`. A last CR may be half of a CRLF, so it
/// does not count.
pub(super) fn whole_lines(text: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map_or(0, |at| at + 1)
}
