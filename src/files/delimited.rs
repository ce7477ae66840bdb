//! Reads delimited text on every core.
//!
//! The text is cut into pieces at line ends, and each is parsed on the guess that it starts a
//! record. The guess fails only after a piece that ends inside quotes, and those later pieces
//! are then parsed again.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use fitstore_core::error::{Context, Error, Reason, Result};
use fitstore_core::limits;
use flate2::read::MultiGzDecoder;
use rayon::prelude::*;

use super::batches::Batches;
use super::data::Data;
use super::header::{Header, find_header};
use super::options::ReadOptions;
use super::tokenizer::{Lexed, Tokenizer, whole_lines};
use super::wanted::Wanted;

const PIECE_BYTES: usize = 4 << 20;
const MOST_PIECES: usize = 16;
const LONGEST_RECORD: usize = 64 << 20;

pub(super) struct Delimited {
    text: Text,
    header: Header,
    selected: Vec<usize>,
    schema: SchemaRef,
    ready: VecDeque<Result<RecordBatch>>,
    rows: usize,
    empty_rows: usize,
    has_yielded: bool,
}

/// The file's decoded text, a stretch at a time.
struct Text {
    name: String,
    reader: Box<dyn Read + Send>,
    is_transcoded: bool,
    buffer: Vec<u8>,
    is_complete: bool,
    bytes_read: Arc<AtomicU64>,
    length: u64,
}

/// The rows of one piece.
struct ParsedPiece {
    /// The rows up to any error.
    rows: usize,
    batch: Result<RecordBatch>,
    empty_rows: usize,
    consumed: usize,
}

impl Text {
    fn open(data: &Data, gzip: bool, options: &ReadOptions) -> Result<Self> {
        struct Counted<R>(R, Arc<AtomicU64>);
        impl<R: Read> Read for Counted<R> {
            fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
            }
        }
        let part = data.parts().next().expect("a file is one part")?;
        let bytes_read = Arc::default();
        let file = Counted(part.read_from(0), Arc::clone(&bytes_read));
        let bytes: Box<dyn Read + Send> = if gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let encoding = options.encoding.filter(|&encoding| encoding != UTF_8);
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(true)
            .build(bytes);
        let name = data.name.clone();
        let length = part.length;
        let is_transcoded = encoding.is_some();
        Ok(Self {
            name,
            reader: Box::new(reader),
            is_transcoded,
            buffer: Vec::new(),
            is_complete: false,
            bytes_read,
            length,
        })
    }

    /// Reads `more` bytes, if there are so many.
    fn extend(&mut self, more: usize) -> Result<()> {
        self.buffer.reserve(more);
        let read = self.reader.by_ref().take(more as u64).read_to_end(&mut self.buffer);
        self.is_complete = read.context(Reason::Io, format_args!("cannot read {}", self.name))? < more;
        Ok(())
    }

    fn whole_lines(&self) -> &[u8] {
        if self.is_complete { &self.buffer } else { &self.buffer[..whole_lines(&self.buffer)] }
    }

    /// Refuses bytes that the encoding cannot have written. A decoder marks them with U+FFFD.
    fn check(&self, bytes: &[u8]) -> Result<()> {
        let is_marked = self.is_transcoded && memchr::memmem::find(bytes, "\u{FFFD}".as_bytes()).is_some();
        if simdutf8::basic::from_utf8(bytes).is_ok() && !is_marked {
            return Ok(());
        }
        let expected = if self.is_transcoded { "in the encoding given" } else { "UTF-8 text" };
        Err(Reason::InvalidData
            .because(format_args!("{} is not {expected}", self.name))
            .remedy("Name its encoding with `--encoding`, such as cp1252, cp949 or shift_jis. Parquet, Arrow and gzip go by extension"))
    }
}

impl Delimited {
    pub fn open(data: &Data, gzip: bool, wanted: &Wanted, options: &ReadOptions) -> Result<Self> {
        let mut text = Text::open(data, gzip, options)?;
        text.extend(PIECE_BYTES)?;
        text.check(text.whole_lines())?;
        let header = find_header(text.whole_lines(), wanted, options).ok_or_else(|| {
            Reason::InvalidData
                .because(format_args!("{} has no header line", data.name))
                .remedy("Check that it is not empty")
        })?;
        limits::COLUMNS.check(header.names.len())?;
        text.buffer.drain(..header.end);

        let selected = wanted.select(&header.names);
        let fields: Vec<_> = selected.iter().map(|&at| Field::new(&header.names[at], DataType::Utf8, true)).collect();
        let schema = Arc::new(Schema::new(fields));
        // If a column is absent, let that be the error, and not what a wrong header makes of the rows.
        if !wanted.is_met_by(&header.names) {
            text.buffer = Vec::new();
            text.is_complete = true;
        }
        Ok(Self { text, header, selected, schema, ready: VecDeque::new(), rows: 0, empty_rows: 0, has_yielded: false })
    }

    pub fn delimiter(&self) -> u8 {
        self.header.delimiter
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
            self.rows += piece.rows;
            self.empty_rows += piece.empty_rows;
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
        let header = &self.header;
        let selected = &self.selected;
        let schema = &self.schema;
        let checks: Vec<_> = pieces.iter().map(|piece| self.text.check(piece)).collect();
        let parse = |(piece, checked): (&&[u8], Result<()>)| match checked {
            Ok(()) => parse(piece, header, selected, schema),
            Err(error) => ParsedPiece { rows: 0, batch: Err(error), empty_rows: 0, consumed: piece.len() },
        };
        pieces.par_iter().zip(checks).map(parse).collect()
    }
}

impl Batches for Delimited {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.ready.is_empty() && !(self.text.is_complete && self.text.buffer.is_empty()) {
            self.parse_more()?;
        }
        let is_first = !std::mem::replace(&mut self.has_yielded, true);
        self.ready.pop_front().or_else(|| is_first.then(|| Ok(RecordBatch::new_empty(self.schema.clone())))).transpose()
    }

    fn progress(&self) -> f64 {
        self.text.bytes_read.load(Relaxed) as f64 / self.text.length.max(1) as f64
    }

    fn empty_rows(&self) -> usize {
        self.empty_rows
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

fn parse(text: &[u8], header: &Header, selected: &[usize], schema: &SchemaRef) -> ParsedPiece {
    let mut tokenizer = Tokenizer::new(text, header.delimiter);
    let width = header.names.len();
    let mut columns: Vec<(Vec<u8>, Vec<i32>)> =
        selected.iter().map(|_| (Vec::with_capacity(text.len() / width), vec![0])).collect();
    let mut rows = 0;
    let mut empty_rows = 0;
    while tokenizer.next_record() == Lexed::Record {
        let found = tokenizer.fields.len();
        if (width > 1 || found > 1) && tokenizer.is_blank() {
            empty_rows += usize::from(found > 1);
        } else if found != width {
            return ParsedPiece {
                rows,
                batch: Err(wrong_width(found, header).at_row(rows)),
                empty_rows,
                consumed: tokenizer.position,
            };
        } else {
            for ((bytes, ends), &at) in columns.iter_mut().zip(selected) {
                tokenizer.write(tokenizer.fields[at], bytes);
                ends.push(bytes.len() as i32);
            }
            rows += 1;
        }
    }
    let array = |(bytes, ends): (Vec<u8>, Vec<i32>)| {
        StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)
            .map(|array| Arc::new(array) as ArrayRef)
    };
    let batch = columns
        .into_iter()
        .map(array)
        .collect::<Result<_, _>>()
        .and_then(|arrays| RecordBatch::try_new(schema.clone(), arrays));
    ParsedPiece {
        rows,
        batch: batch.context(Reason::InvalidData, "cannot read the text"),
        empty_rows,
        consumed: tokenizer.position,
    }
}

fn wrong_width(found: usize, header: &Header) -> Error {
    let width = header.names.len();
    let delimiter = char::from(header.delimiter);
    Reason::InvalidData.because(format_args!("the header has {width} fields, and this row has {found}")).remedy(
        format_args!(
            "Put quotes around values that hold {delimiter:?}, remove lines that are not rows, or set `--delimiter`"
        ),
    )
}
