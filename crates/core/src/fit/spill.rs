//! Columns that stay in memory while there is some to spare, and otherwise go to a file.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use parking_lot::Mutex;

use super::settings::Settings;
use crate::error::{Context, Reason, Result};
use crate::frame::Texts;
use crate::memory::Lease;

/// The most bytes of rows in memory. Spilled rows come back through the page cache, so more would buy little.
const MOST_BYTES: usize = 256 << 20;

/// The memory and the overflow file that a job's columns share.
#[derive(Debug)]
pub(crate) struct Spill {
    /// That of the chunks in memory.
    lease: Mutex<Lease>,
    most_bytes: usize,
    /// Short batches are gathered into chunks of at least this many rows.
    chunk_rows: usize,
    directory: PathBuf,
    /// It has no name, so the system reclaims it however the process ends.
    file: OnceLock<Result<File>>,
    end: AtomicU64,
}

impl Spill {
    /// For about so many `columns`.
    pub fn new(settings: &Settings, columns: usize) -> Self {
        let memory = settings.job.most();
        Self {
            lease: settings.job.lease().into(),
            most_bytes: (memory / 4).min(MOST_BYTES),
            // The rows being gathered cannot spill, so they get an eighth of the memory at most.
            chunk_rows: (memory / 8 / size_of::<f64>() / columns.max(1)).clamp(64, 1024),
            directory: settings.spill_dir.clone(),
            file: OnceLock::new(),
            end: 0.into(),
        }
    }

    fn file(&self) -> Result<&File> {
        let create = || self.explain(tempfile::tempfile_in(&self.directory));
        self.file.get_or_init(create).as_ref().map_err(Clone::clone)
    }

    fn explain<T>(&self, result: std::io::Result<T>) -> Result<T> {
        result.context(Reason::Io, format_args!("cannot spill rows to {}", self.directory.display()))
    }

    fn keep<T: Pod>(&self, values: Vec<T>) -> Result<Chunk<T>> {
        let bytes = values.capacity() * size_of::<T>();
        let mut lease = self.lease.lock();
        let stays = lease.needed() + bytes <= self.most_bytes && lease.try_spare(bytes);
        drop(lease);
        if stays { Ok(Chunk::Memory(values)) } else { self.write(&values) }
    }

    fn give_back(&self, bytes: usize) {
        let mut lease = self.lease.lock();
        let left = lease.needed() - bytes;
        lease.try_resize(left, 0);
    }

    fn write<T: Pod>(&self, values: &[T]) -> Result<Chunk<T>> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let offset = self.end.fetch_add(bytes.len() as u64, Relaxed);
        self.explain(self.file()?.write_all_at(bytes, offset))?;
        Ok(Chunk::File { offset })
    }
}

#[derive(Debug)]
enum Chunk<T> {
    Memory(Vec<T>),
    File { offset: u64 },
}

/// A column that grows at its end, and is read by any range of rows.
#[derive(Debug)]
pub(crate) struct SpillColumn<T> {
    chunks: Vec<(Range<usize>, Chunk<T>)>,
    /// The rows after the last chunk.
    tail: Vec<T>,
}

impl<T> Default for SpillColumn<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), tail: Vec::new() }
    }
}

impl<T: Pod> SpillColumn<T> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.chunked_rows() + self.tail.len()
    }

    fn chunked_rows(&self) -> usize {
        self.chunks.last().map_or(0, |(rows, _)| rows.end)
    }

    pub fn append(&mut self, values: Vec<T>, spill: &Spill) -> Result<()> {
        if self.tail.is_empty() {
            self.tail = values;
        } else {
            self.tail.extend(values);
        }
        if self.tail.len() >= spill.chunk_rows {
            let rows = self.chunked_rows()..self.chunked_rows() + self.tail.len();
            self.chunks.push((rows, spill.keep(std::mem::take(&mut self.tail))?));
        }
        Ok(())
    }

    /// Every row.
    pub fn all(&self, spill: &Spill) -> Result<Cow<'_, [T]>> {
        self.get(0..self.rows(), spill)
    }

    /// Copies the rows from `first` on into `values`.
    pub fn copy(&self, mut first: usize, mut values: &mut [T], spill: &Spill) -> Result<()> {
        let mut chunks = self.chunks_from(first).iter();
        while !values.is_empty() {
            let Some((rows, chunk)) = chunks.next() else {
                values.copy_from_slice(&self.tail[first - self.chunked_rows()..][..values.len()]);
                break;
            };
            let (part, rest) = values.split_at_mut(values.len().min(rows.end - first));
            let skipped = first - rows.start;
            match chunk {
                Chunk::Memory(chunk) => part.copy_from_slice(&chunk[skipped..][..part.len()]),
                Chunk::File { offset } => {
                    let offset = offset + (skipped * size_of::<T>()) as u64;
                    spill.explain(spill.file()?.read_exact_at(bytemuck::cast_slice_mut(part), offset))?;
                }
            }
            first = rows.end;
            values = rest;
        }
        Ok(())
    }

    /// These `rows`, borrowed if they lie together in memory.
    pub fn get(&self, rows: Range<usize>, spill: &Spill) -> Result<Cow<'_, [T]>> {
        if let Some((held, Chunk::Memory(chunk))) = self.chunks_from(rows.start).first()
            && rows.end <= held.end
        {
            return Ok(Cow::Borrowed(&chunk[rows.start - held.start..rows.end - held.start]));
        }
        let mut values = vec![T::zeroed(); rows.len()];
        self.copy(rows.start, &mut values, spill)?;
        Ok(Cow::Owned(values))
    }

    fn chunks_from(&self, row: usize) -> &[(Range<usize>, Chunk<T>)] {
        &self.chunks[self.chunks.partition_point(|(rows, _)| rows.end <= row)..]
    }
}

/// A column's memory, whatever its type.
pub(crate) trait Evictable {
    /// The memory that it holds even when every chunk is in the file.
    fn overhead(&self) -> usize;

    /// Moves every chunk to the file.
    fn evict(&mut self, spill: &Spill) -> Result<()>;
}

impl<T: Pod> Evictable for SpillColumn<T> {
    fn overhead(&self) -> usize {
        size_of_val(&self.chunks[..]) + self.tail.capacity() * size_of::<T>()
    }

    fn evict(&mut self, spill: &Spill) -> Result<()> {
        for (_, chunk) in &mut self.chunks {
            if let Chunk::Memory(values) = chunk {
                let bytes = values.capacity() * size_of::<T>();
                *chunk = spill.write(values)?;
                spill.give_back(bytes);
            }
        }
        Ok(())
    }
}

/// A [`SpillColumn`] of text.
#[derive(Debug, Default)]
pub(super) struct SpillTexts {
    pub bytes: SpillColumn<u8>,
    /// Where each row ends in `bytes`, with every bit flipped if it is missing.
    pub ends: SpillColumn<i64>,
}

impl SpillTexts {
    pub fn append(&mut self, texts: &Texts, spill: &Spill) -> Result<()> {
        let before = self.bytes.rows() as i64;
        let end = |(end, is_present): (i64, bool)| if is_present { before + end } else { !(before + end) };
        self.ends.append(texts.ends().map(end).collect(), spill)?;
        self.bytes.append(texts.joined().into(), spill)
    }

    pub fn get(&self, rows: Range<usize>, spill: &Spill) -> Result<Texts> {
        let end_of_first = |count: usize| {
            let last = self.ends.get(count.saturating_sub(1)..count, spill);
            last.map(|last| last.first().map_or(0, |&end| end.max(!end)))
        };
        let [first, last] = [end_of_first(rows.start)?, end_of_first(rows.end)?];
        let bytes = self.bytes.get(first as usize..last as usize, spill)?.into_owned();
        let joined = String::from_utf8(bytes).context(Reason::Damaged, "cannot read spilled text")?;
        let ends = self.ends.get(rows, spill)?;
        Ok(Texts::from_joined(joined, ends.iter().map(|&end| (end.max(!end) - first, end >= 0))))
    }
}
