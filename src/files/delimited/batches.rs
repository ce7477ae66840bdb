//! A text file's batches, without a last row of totals.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use fitstore_core::error::Result;

use super::pieces::Pieces;
use crate::files::layout::{Sums, TableEnd};
use crate::files::source::{Batches, Part, ReadOptions, Skipped, Wanted};

pub(in crate::files) struct Delimited {
    part: Part,
    gzip: bool,
    wanted: Wanted,
    options: ReadOptions,
    pieces: Pieces,
    /// Reading is one batch ahead, so that the last is known before it is given.
    next: Option<Result<RecordBatch>>,
}

impl Delimited {
    pub fn open(part: Part, gzip: bool, wanted: &Wanted, options: &ReadOptions) -> Result<Self> {
        let mut pieces = Pieces::open(&part, gzip, wanted, options)?;
        let first = pieces.next().unwrap_or_else(|| Ok(RecordBatch::new_empty(pieces.parser.schema.clone())));
        Ok(Self { part, gzip, wanted: wanted.clone(), options: options.clone(), pieces, next: Some(first) })
    }

    pub fn delimiter(&self) -> u8 {
        self.pieces.parser.delimiter
    }

    fn ends_in_totals(&self) -> Result<bool> {
        let Pieces { parser, tail, rows, .. } = &self.pieces;
        let tail = TableEnd { recent: parser.rows(tail), rows: *rows, width: parser.width };
        tail.is_totals(self.options.last_row, |sums| self.add_up(rows - 1, sums))
    }

    /// Reads the first `rows` again.
    fn add_up(&self, mut rows: usize, sums: &mut Sums) -> Result<()> {
        let mut pieces = Pieces::open(&self.part, self.gzip, &self.wanted, &self.options)?;
        pieces.parser.select_all();
        for batch in pieces {
            let batch = batch?;
            for (column, cells) in batch.columns().iter().enumerate() {
                cells.as_string::<i32>().iter().take(rows).flatten().for_each(|cell| sums.add(column, cell));
            }
            rows = rows.saturating_sub(batch.num_rows());
        }
        Ok(())
    }
}

impl Batches for Delimited {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.next.take().transpose()? else { return Ok(None) };
        self.next = self.pieces.next();
        self.pieces.skipped.totals = self.next.is_none() && self.ends_in_totals()?;
        Ok(Some(batch.slice(0, batch.num_rows() - usize::from(self.pieces.skipped.totals))))
    }

    fn progress(&self) -> f64 {
        self.pieces.text.progress()
    }

    fn skipped(&self) -> Skipped {
        self.pieces.skipped.clone()
    }
}
