//! Holds kept columns in a temporary file until their rows' features exist.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, SchemaRef};
use fitstore_core::error::{Context, Reason, Result};

use super::conform::conform;

const FAILURE: &str = "cannot hold the kept columns in a temporary file";

/// A queue of rows on disk. Push them all, then take them.
#[derive(Default)]
pub struct Spool {
    writing: Option<(SchemaRef, StreamWriter<BufWriter<File>>)>,
    /// The file, and what is left of its last batch.
    reading: Option<(StreamReader<BufReader<File>>, RecordBatch)>,
}

impl Spool {
    /// Adds the next rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut push = || {
            let (schema, writer) = match &mut self.writing {
                Some(open) => open,
                none => none.insert((
                    batch.schema(),
                    StreamWriter::try_new_buffered(tempfile::tempfile()?, batch.schema_ref())?,
                )),
            };
            writer.write(&conform(batch.columns(), schema)?)
        };
        push().context(Reason::Io, FAILURE)
    }

    /// The next `rows`, or `None` if nothing was ever pushed.
    pub fn take(&mut self, rows: usize) -> Result<Option<RecordBatch>> {
        self.read(rows).context(Reason::Io, FAILURE)
    }

    fn read(&mut self, mut rows: usize) -> Result<Option<RecordBatch>, ArrowError> {
        if let Some((schema, writer)) = self.writing.take() {
            let mut file = writer.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            file.rewind()?;
            self.reading = Some((StreamReader::try_new_buffered(file, None)?, RecordBatch::new_empty(schema)));
        }
        let Some((reader, rest)) = &mut self.reading else { return Ok(None) };
        let mut parts = Vec::new();
        while rows > 0 {
            if rest.num_rows() == 0 {
                *rest = reader.next().ok_or_else(|| ArrowError::IpcError("it ends early".into()))??;
            }
            let taken = rows.min(rest.num_rows());
            parts.push(rest.slice(0, taken));
            *rest = rest.slice(taken, rest.num_rows() - taken);
            rows -= taken;
        }
        arrow_select::concat::concat_batches(rest.schema_ref(), &parts).map(Some)
    }
}
