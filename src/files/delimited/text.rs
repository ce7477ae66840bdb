//! A text file's bytes, unpacked and decoded.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use fitstore_core::error::{Context, Reason, Result};
use flate2::read::MultiGzDecoder;

use super::tokenizer::whole_lines;
use crate::files::source::{Part, ReadOptions};

const UNPACK: &str = "Unpack it first. Only gzip is read as it is";

/// How the files begin that are most often taken for text, what each is, and what to do with it.
const NOT_TEXT: [(&[u8], &str, &str); 8] = [
    (b"PK\x03\x04", "a zip archive", "Unpack it. If it is a workbook, save it as `.xlsx`"),
    (b"\xD0\xCF\x11\xE0", "an Office file of the old kind, such as `.xls`", "Save it as `.xlsx` or CSV"),
    (b"\x1F\x8B", "gzipped", "End its name with `.gz`, or unpack it"),
    (b"\x28\xB5\x2F\xFD", "a zstd archive", UNPACK),
    (b"\xFD7zXZ\0", "an xz archive", UNPACK),
    (b"BZh91AY&SY", "a bzip2 archive", UNPACK),
    (b"7z\xBC\xAF", "a 7z archive", UNPACK),
    (b"ARROW1\0\0", "an Arrow file", "End its name with `.arrow`"),
];

/// The file's decoded text, a stretch at a time.
pub(super) struct DecodedText {
    name: String,
    reader: Box<dyn Read + Send>,
    is_transcoded: bool,
    pub buffer: Vec<u8>,
    pub is_complete: bool,
    bytes_read: Arc<AtomicU64>,
    length: u64,
}

impl DecodedText {
    pub fn open(part: &Part, gzip: bool, options: &ReadOptions) -> Result<Self> {
        struct Counted<R>(R, Arc<AtomicU64>);
        impl<R: Read> Read for Counted<R> {
            fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
            }
        }
        if let Some((_, kind, remedy)) = NOT_TEXT.iter().find(|(magic, ..)| !gzip && part.starts_with(magic)) {
            return Err(Reason::InvalidData.because(format_args!("{} is {kind}", part.name)).remedy(remedy));
        }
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
        let name = part.name.clone();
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
    pub fn extend(&mut self, more: usize) -> Result<()> {
        self.buffer.reserve(more);
        let read = self.reader.by_ref().take(more as u64).read_to_end(&mut self.buffer);
        self.is_complete = read.context(Reason::Io, format_args!("cannot read {}", self.name))? < more;
        Ok(())
    }

    pub fn whole_lines(&self) -> &[u8] {
        if self.is_complete { &self.buffer } else { &self.buffer[..whole_lines(&self.buffer)] }
    }

    /// How much has been read, from 0 to 1.
    pub fn progress(&self) -> f64 {
        self.bytes_read.load(Relaxed) as f64 / self.length.max(1) as f64
    }

    /// Refuses bytes that the encoding cannot have written. A decoder marks them with U+FFFD.
    pub fn check(&self, bytes: &[u8]) -> Result<()> {
        let is_marked = self.is_transcoded && memchr::memmem::find(bytes, "\u{FFFD}".as_bytes()).is_some();
        if simdutf8::basic::from_utf8(bytes).is_ok() && !is_marked {
            return Ok(());
        }
        let expected = if self.is_transcoded { "in the encoding given" } else { "UTF-8 text" };
        Err(Reason::InvalidData
            .because(format_args!("{} is not {expected}", self.name))
            .remedy("Name its encoding with `--encoding`, such as cp1252, cp949 or shift_jis"))
    }
}
