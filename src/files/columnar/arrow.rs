//! Reads an Arrow IPC file or stream.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::ArrowError;
use fitstore_core::error::{Context, Reason, Result};

use super::int128::Int128s;
use crate::files::source::{Batches, Part, PartReader, Wanted, batch_of, batch_rows};

pub(in crate::files) struct Arrow {
    failure: String,
    length: u64,
    shared: Arc<Amendment>,
    reader: Box<dyn RecordBatchReader + Send>,
    selected: Vec<usize>,
    /// What is left of the last stored batch, which may be far larger than ours.
    rest: RecordBatch,
    has_yielded: bool,
}

/// What [`Amended`] needs, and how far it has got.
struct Amendment {
    schema_start: u64,
    int128s: Int128s,
    offset: AtomicU64,
}

/// A file's bytes, with its schema amended.
struct Amended(PartReader, Arc<Amendment>);

impl Arrow {
    pub fn open(part: Part, wanted: &Wanted) -> Result<Self> {
        let failure = format!("cannot read {} as Arrow", part.name);
        let is_file = part.starts_with(b"ARROW1");
        let shared = Arc::new(study_schema(&part, is_file).context(Reason::InvalidData, &failure)?);
        let bytes = BufReader::new(Amended(part.read_from(0), shared.clone()));
        let reader: Box<dyn RecordBatchReader + Send> = if is_file {
            Box::new(FileReader::try_new(bytes, None).context(Reason::InvalidData, &failure)?)
        } else {
            Box::new(StreamReader::try_new(bytes, None).context(Reason::InvalidData, &failure)?)
        };
        let schema = reader.schema();
        let selected = wanted.select(&schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>());
        let rest = RecordBatch::new_empty(schema);
        Ok(Self { failure, length: part.length, shared, reader, selected, rest, has_yielded: false })
    }
}

/// Looks at the schema before Arrow's reader does. A file has it in its footer, and a stream in its first message.
fn study_schema(part: &Part, is_file: bool) -> Result<Amendment, ArrowError> {
    let malformed = || ArrowError::IpcError("it has no schema, or is cut short".into());
    let (schema_start, length) = if is_file {
        let end = part.length.saturating_sub(10);
        let length = read_footer_length(part.bytes(end, 10)?.try_into().map_err(|_| malformed())?)?;
        (end.checked_sub(length as u64).ok_or_else(malformed)?, length)
    } else {
        let start = if part.starts_with(&[0xFF; 4]) { 8 } else { 4 };
        let length = part.bytes(start - 4, 4).ok().and_then(|length| length.try_into().ok()).ok_or_else(malformed)?;
        (start, u32::from_le_bytes(length) as usize)
    };
    let bytes = part.bytes(schema_start, length).map_err(|_| malformed())?;
    let schema = if is_file {
        arrow_ipc::root_as_footer(&bytes).ok().and_then(|footer| footer.schema())
    } else {
        arrow_ipc::root_as_message(&bytes).ok().and_then(|message| message.header_as_schema())
    };
    let schema = schema.ok_or_else(malformed)?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(ArrowError::IpcError(
            "it is big-endian. Write it as Parquet, or on a little-endian machine".into(),
        ));
    }
    Ok(Amendment { schema_start, int128s: Int128s::of(schema), offset: AtomicU64::new(0) })
}

impl Batches for Arrow {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.rest.num_rows() == 0 {
            match self.reader.next() {
                Some(batch) => self.rest = batch.context(Reason::InvalidData, &self.failure)?,
                None if self.has_yielded => return Ok(None),
                None => break,
            }
        }
        let rows = batch_rows(self.selected.len()).min(self.rest.num_rows());
        let column = |&at: &usize| {
            let field = self.rest.schema_ref().field(at);
            (field, self.shared.int128s.spell(field.name(), self.rest.column(at).slice(0, rows)))
        };
        let batch = batch_of(self.selected.iter().map(column)).context(Reason::InvalidData, &self.failure)?;
        self.rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        self.has_yielded = true;
        Ok(Some(batch))
    }

    fn progress(&self) -> f64 {
        self.shared.offset.load(Relaxed) as f64 / self.length as f64
    }
}

impl Read for Amended {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, shared) = self;
        let start = file.offset();
        let count = file.read(buffer)?;
        shared.int128s.amend(&mut buffer[..count], start as i64 - shared.schema_start as i64);
        shared.offset.store(file.offset(), Relaxed);
        Ok(count)
    }
}

impl Seek for Amended {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
