//! Reads delimited text on every core.
//!
//! The text is cut into pieces at line ends, and each is parsed on the guess that it starts a
//! record. The guess fails only after a piece that ends inside quotes, and those later pieces
//! are then parsed again.

use std::collections::VecDeque;

use arrow_array::RecordBatch;
use fitstore_core::error::{Reason, Result};
use fitstore_core::limits;
use rayon::prelude::*;

use super::delimiter::find_delimiter_and_header;
use super::parser::{ParsedPiece, Parser};
use super::text::DecodedText;
use super::tokenizer::whole_lines;
use crate::files::source::{Part, ReadOptions, Skipped, Wanted};

const PIECE_BYTES: usize = 4 << 20;
const MOST_PIECES: usize = 16;
const LONGEST_RECORD: usize = 64 << 20;

/// An iterator over the rows of each piece that has any.
pub(super) struct Pieces {
    pub text: DecodedText,
    pub parser: Parser,
    ready: VecDeque<Result<RecordBatch>>,
    pub rows: usize,
    pub skipped: Skipped,
    /// The text of the last few rows so far.
    pub tail: Vec<u8>,
}

impl Pieces {
    pub fn open(part: &Part, gzip: bool, wanted: &Wanted, options: &ReadOptions) -> Result<Self> {
        let mut text = DecodedText::open(part, gzip, options)?;
        text.extend(PIECE_BYTES)?;
        text.check(text.whole_lines())?;
        let (delimiter, header) = find_delimiter_and_header(&part.name, text.whole_lines(), wanted, options)?;
        limits::COLUMNS.check(header.names.len())?;
        text.buffer.drain(..header.end);
        // If a column is absent, let that be the error, and not what a wrong header makes of the rows.
        if !wanted.is_met_by(&header.names) {
            text.buffer = Vec::new();
            text.is_complete = true;
        }
        let parser = Parser::new(delimiter, &header.names, wanted);
        let skipped = Skipped { titles: header.titles, ..Skipped::default() };
        Ok(Self { text, parser, ready: VecDeque::new(), rows: 0, skipped, tail: Vec::new() })
    }

    /// Parses the next stretch of text into [`Self::ready`].
    fn parse_more(&mut self) -> Result<()> {
        if !self.text.is_complete {
            let stretch = PIECE_BYTES * rayon::current_num_threads().min(MOST_PIECES);
            self.text.extend(stretch.saturating_sub(self.text.buffer.len()).max(PIECE_BYTES / 2))?;
        }
        let mut pieces = cut(self.text.whole_lines());
        let mut parsed = self.parse_all(&pieces);
        if pieces.len() > 1 && parsed[0].consumed == 0 {
            // One record is longer than a piece.
            pieces = vec![self.text.whole_lines()];
            parsed = self.parse_all(&pieces);
        }
        let mut consumed = 0;
        for (piece, length) in parsed.into_iter().zip(pieces.iter().map(|piece| piece.len())) {
            if piece.rows > 0 || piece.batch.is_err() {
                self.ready.push_back(piece.batch.map_err(|error| error.after_rows(self.rows)));
            }
            if piece.rows > 0 {
                self.tail = piece.tail;
            }
            self.rows += piece.rows;
            self.skipped.empty_rows += piece.empty_rows;
            self.skipped.headers += piece.headers;
            consumed += piece.consumed;
            if piece.consumed < length {
                break;
            }
        }
        self.text.buffer.drain(..consumed);
        let is_stuck = self.text.buffer.len() > if self.text.is_complete { 0 } else { LONGEST_RECORD };
        if consumed == 0 && is_stuck && self.ready.is_empty() {
            return Err(Reason::InvalidData
                .because("a quote opens here and never closes, or the row is over the limit of 64 MiB")
                .at_row(self.rows)
                .remedy("Close it, and write a quote inside quotes as \"\""));
        }
        Ok(())
    }

    fn parse_all(&self, pieces: &[&[u8]]) -> Vec<ParsedPiece> {
        let parser = &self.parser;
        let checks: Vec<_> = pieces.iter().map(|piece| self.text.check(piece)).collect();
        let parse = |(piece, checked): (&&[u8], Result<()>)| match checked {
            Ok(()) => parser.parse(piece),
            Err(error) => ParsedPiece::failed(error, piece.len()),
        };
        pieces.par_iter().zip(checks).map(parse).collect()
    }
}

impl Iterator for Pieces {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        while self.ready.is_empty() && !(self.text.is_complete && self.text.buffer.is_empty()) {
            if let Err(error) = self.parse_more() {
                return Some(Err(error));
            }
        }
        self.ready.pop_front()
    }
}

/// Cuts whole lines into pieces of about [`PIECE_BYTES`].
fn cut(mut text: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while let Some(length @ 1..) = (text.len() > PIECE_BYTES * 5 / 4).then(|| whole_lines(&text[..PIECE_BYTES])) {
        pieces.push(text.split_off(..length).unwrap_or_default());
    }
    pieces.push(text);
    pieces
}
