//! A command's DATA: a file, a directory of Parquet parts, or standard input.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fitstore_core::error::{Context, Reason, Result};
use parquet::file::reader::{ChunkReader, Length};
use twox_hash::XxHash3_128;

use super::format::FileFormat;

/// Some rows to read.
#[derive(Debug, Clone)]
pub struct Data {
    pub(super) name: String,
    pub(super) format: FileFormat,
    parts: Parts,
}

#[derive(Debug, Clone)]
enum Parts {
    One(Part),
    /// Opened one at a time, since there may be thousands.
    Directory(PathBuf, Vec<PathBuf>),
}

/// One open file, which any number of threads can read at once.
#[derive(Debug, Clone)]
pub(super) struct Part {
    file: Arc<File>,
    pub length: u64,
    /// The `column=value` directories above it.
    pub partitions: Vec<(String, String)>,
}

impl Data {
    /// Opens `path`, or standard input for `-`.
    ///
    /// A pipe is first copied to a temporary file. Its writer may be another command that is
    /// waiting for the same store, so it must be drained before the store is taken.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let open = || match path.is_dir() && !is_stdin {
            true => list_parts(path).map(|parts| (FileFormat::Parquet, Parts::Directory(path.to_owned(), parts))),
            false if is_stdin => Ok((FileFormat::of(path), Parts::One(Part::spooled(io::stdin().lock())?))),
            false if path.is_file() => Ok((FileFormat::of(path), Parts::One(Part::new(File::open(path)?)?))),
            false => Ok((FileFormat::of(path), Parts::One(Part::spooled(File::open(path)?)?))),
        };
        let (format, parts) = open().context(Reason::Io, format_args!("cannot read {name}"))?;
        if matches!(&parts, Parts::Directory(_, parts) if parts.is_empty()) {
            return Err(Reason::InvalidData.because(format_args!("{name} is a directory without Parquet files")));
        }
        Ok(Self { name, format, parts })
    }

    /// What to call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A hash of its length and of up to 1 MiB spread evenly through each file. It is enough to
    /// recognise the same file again, and costs nothing on a large one.
    pub fn fingerprint(&self) -> Result<String> {
        const WINDOWS: u64 = 64;
        let mut hash = XxHash3_128::new();
        let mut window = Vec::new();
        for part in self.parts() {
            let part = part?;
            hash.write(&part.length.to_le_bytes());
            for start in (0..part.length).step_by((part.length / WINDOWS + 1) as usize) {
                window.clear();
                part.read_from(start).take(16 << 10).read_to_end(&mut window).context(Reason::Io, &self.name)?;
                hash.write(&window);
            }
        }
        Ok(format!("{:032x}", hash.finish_128()))
    }

    pub(super) fn part_count(&self) -> usize {
        if let Parts::Directory(_, paths) = &self.parts { paths.len() } else { 1 }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Result<Part>> + Send + use<> {
        let count = self.part_count();
        let parts = self.parts.clone();
        (0..count).map(move |index| match &parts {
            Parts::One(part) => Ok(part.clone()),
            Parts::Directory(root, paths) => {
                let part = File::open(&paths[index]).and_then(Part::new).context(Reason::Io, paths[index].display())?;
                Ok(Part { partitions: partitions(paths[index].strip_prefix(root).unwrap_or(root)), ..part })
            }
        })
    }
}

/// The Parquet files under `directory`, sorted. Names that start with `_` or `.` are not data.
fn list_parts(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // By length first, so that part-2 comes before part-10.
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    let mut parts = Vec::new();
    for path in
        paths.into_iter().filter(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with(['_', '.']))
    {
        if path.is_dir() {
            parts.extend(list_parts(&path)?);
        } else if FileFormat::of(&path) == FileFormat::Parquet || path.extension().is_none() {
            parts.push(path);
        }
    }
    Ok(parts)
}

/// The columns that Hive-style directories stand for.
fn partitions(path: &Path) -> Vec<(String, String)> {
    let decode =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().replace("__HIVE_DEFAULT_PARTITION__", "");
    let directories = path.parent().into_iter().flatten().filter_map(|name| name.to_str()?.split_once('='));
    directories.map(|(column, value)| (decode(column), decode(value))).collect()
}

impl Part {
    fn new(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file), partitions: Vec::new() })
    }

    fn spooled(mut pipe: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut pipe, &mut file)?;
        Self::new(file)
    }

    pub fn read_from(&self, offset: u64) -> PartReader {
        PartReader { file: self.file.clone(), offset }
    }

    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }
}

/// Reads a [`Part`] from a position of its own.
#[derive(Debug)]
pub(super) struct PartReader {
    file: Arc<File>,
    offset: u64,
}

impl Read for PartReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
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
        if start.saturating_add(length as u64) > self.length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
