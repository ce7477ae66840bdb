//! A command's DATA: a file, a directory of Parquet parts, or standard input.

use std::io::{self, Read};
use std::path::Path;

use fitstore_core::error::{Context, Error, Reason, Result, some_of};
use twox_hash::XxHash3_128;

use super::directory::PartList;
use super::part::Part;
use crate::files::format::FileFormat;

/// Some rows to read.
#[derive(Debug, Clone)]
pub struct Data {
    name: String,
    pub(in crate::files) format: FileFormat,
    parts: Parts,
}

#[derive(Debug, Clone)]
enum Parts {
    One(Part),
    Many(PartList),
}

impl Data {
    /// Opens `path`, or standard input for `-`.
    ///
    /// A pipe is first copied to a temporary file. Its writer may be another command that is
    /// waiting for the same store, so it must be drained before the store is taken.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        if path.is_dir() && !is_stdin {
            let data = Self { name, format: FileFormat::Parquet, parts: Parts::Many(PartList::list(path)?) };
            return if data.part_count() > 0 { Ok(data) } else { Err(data.without_parts()) };
        }
        let part = if is_stdin { Part::spooled(name.clone(), io::stdin().lock()) } else { Part::open(path) };
        let part = part.context(Reason::Io, format_args!("cannot read {name}"))?;
        // Writers add their codec to a Parquet file's name, as in `rows.parquet.gzip`.
        let is_parquet = part.starts_with(b"PAR1") && part.ends_with(b"PAR1");
        let format = if is_parquet { FileFormat::Parquet } else { FileFormat::of(path) };
        Ok(Self { name, format, parts: Parts::One(part) })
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
        for index in 0..self.part_count() {
            let part = self.part(index)?;
            hash.write(&part.length.to_le_bytes());
            for start in (0..part.length).step_by((part.length / WINDOWS + 1) as usize) {
                window.clear();
                part.read_from(start).take(16 << 10).read_to_end(&mut window).context(Reason::Io, &self.name)?;
                hash.write(&window);
            }
        }
        Ok(format!("{:032x}", hash.finish_128()))
    }

    /// At least one.
    pub(in crate::files) fn part_count(&self) -> usize {
        if let Parts::Many(directory) = &self.parts { directory.parts.len() } else { 1 }
    }

    pub(in crate::files) fn part(&self, index: usize) -> Result<Part> {
        match &self.parts {
            Parts::One(part) => Ok(part.clone()),
            Parts::Many(directory) => directory.part(index),
        }
    }

    /// What a directory holds besides its parts.
    pub(in crate::files) fn other_files(&self) -> Vec<String> {
        let Parts::Many(directory) = &self.parts else { return Vec::new() };
        directory.others.iter().map(|path| path.display().to_string()).collect()
    }

    fn without_parts(&self) -> Error {
        let error = Reason::InvalidData.because(format_args!("{} is a directory without Parquet files", self.name));
        match &self.other_files()[..] {
            [] => error,
            others => error.remedy(format_args!("Give one of its files: {}", some_of(others))),
        }
    }
}
