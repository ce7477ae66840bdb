//! One open file, which any number of threads can read at once.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

#[derive(Debug, Clone)]
pub(in crate::files) struct Part {
    /// What to call it.
    pub name: String,
    file: Arc<File>,
    pub length: u64,
    /// The `column=value` directories above it.
    pub partitions: Vec<(String, Option<String>)>,
}

impl Part {
    /// Opens a file, or copies a pipe to a temporary one.
    pub fn open(path: &Path) -> io::Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path)?;
        if path.is_file() { Self::new(name, file) } else { Self::spooled(name, file) }
    }

    pub fn spooled(name: String, mut pipe: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut pipe, &mut file)?;
        Self::new(name, file)
    }

    fn new(name: String, file: File) -> io::Result<Self> {
        Ok(Self { name, length: file.metadata()?.len(), file: Arc::new(file), partitions: Vec::new() })
    }

    pub fn under(self, partitions: Vec<(String, Option<String>)>) -> Self {
        Self { partitions, ..self }
    }

    pub fn read_from(&self, offset: u64) -> PartReader {
        PartReader { file: self.file.clone(), length: self.length, offset }
    }

    /// The `length` bytes from `start` on.
    pub fn bytes(&self, start: u64, length: usize) -> io::Result<Vec<u8>> {
        if start.saturating_add(length as u64) > self.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start).map(|()| bytes)
    }

    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.bytes(0, magic.len()).is_ok_and(|bytes| bytes == magic)
    }

    pub fn ends_with(&self, magic: &[u8]) -> bool {
        self.bytes(self.length.saturating_sub(magic.len() as u64), magic.len()).is_ok_and(|bytes| bytes == magic)
    }
}

/// Reads a [`Part`] from a position of its own.
#[derive(Debug)]
pub(in crate::files) struct PartReader {
    file: Arc<File>,
    length: u64,
    offset: u64,
}

impl PartReader {
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

impl Read for PartReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

impl Seek for PartReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.length.checked_add_signed(by),
            SeekFrom::Current(by) => self.offset.checked_add_signed(by),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

impl Length for Part {
    fn len(&self) -> u64 {
        self.length
    }
}

/// Parquet's own reader of a `File` shares one position among its clones, so threads would race.
impl ChunkReader for Part {
    type T = BufReader<PartReader>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.read_from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.bytes(start, length)?.into())
    }
}
