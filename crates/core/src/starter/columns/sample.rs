//! A bounded sample of the whole file, which is the same however the rows are cut into batches.

use arrow_array::{Array, RecordBatch, UInt64Array};
use arrow_select::take::take;
use rayon::prelude::*;
use twox_hash::XxHash3_64;

use crate::error::{Context, Reason, Result};
use crate::frame::{Missing, Texts, cell_text, read_texts};

const MOST_ROWS: usize = 50_000;
/// A wide file gets fewer rows.
const MOST_CELLS: usize = 1 << 21;
/// A longer cell is cut short.
const CELL_BYTES: usize = 1024;

/// The rows whose positions have the lowest hashes, in the file's order.
#[derive(Debug)]
pub struct Sample {
    size: usize,
    /// How many rows it has drawn from.
    rows: u64,
    hashes: Vec<u64>,
    /// No row with this hash, or a higher one, can be among them.
    cutoff: u64,
    columns: Vec<Texts>,
}

impl Sample {
    /// An empty sample of so many `columns`.
    pub fn new(columns: usize) -> Self {
        let size = (MOST_CELLS / columns).min(MOST_ROWS);
        Self { size, rows: 0, hashes: Vec::new(), cutoff: u64::MAX, columns: vec![Texts::with_room(0); columns] }
    }

    /// Draws from the next rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut places = Vec::new();
        for place in 0..batch.num_rows() as u64 {
            let hash = XxHash3_64::oneshot(&(self.rows + place).to_le_bytes());
            if hash < self.cutoff {
                self.hashes.push(hash);
                places.push(place);
            }
            if self.hashes.len() > self.size + self.size / 2 {
                self.add(batch, std::mem::take(&mut places))?;
                self.trim();
            }
        }
        self.rows += batch.num_rows() as u64;
        self.add(batch, places)
    }

    /// The cells of each column.
    pub fn finish(mut self) -> Vec<Texts> {
        if self.hashes.len() > self.size {
            self.trim();
        }
        self.columns
    }

    fn add(&mut self, batch: &RecordBatch, places: Vec<u64>) -> Result<()> {
        let places = UInt64Array::from(places);
        self.columns.par_iter_mut().zip(batch.columns()).try_for_each(|(column, cells)| {
            let drawn = take(cells, &places, None).context(Reason::InvalidData, "cannot sample the rows")?;
            let texts = cells_as_text(&drawn);
            for row in 0..places.len() {
                let cell = texts.as_ref().and_then(|texts| texts.get(row));
                column.push(cell.map(|text| &text[..text.floor_char_boundary(CELL_BYTES)]));
            }
            Ok(())
        })
    }

    fn trim(&mut self) {
        let Self { size, hashes, cutoff, columns, .. } = self;
        *cutoff = *hashes.clone().select_nth_unstable(*size).1;
        columns.par_iter_mut().for_each(|column| {
            *column = column.iter().zip(&*hashes).filter(|(_, hash)| *hash < cutoff).map(|(cell, _)| cell).collect();
        });
        hashes.retain(|hash| hash < cutoff);
    }
}

/// The text of `cells`, unless they are of a type that no step reads.
pub(super) fn cells_as_text(cells: &dyn Array) -> Option<Texts> {
    read_texts(cells, &Missing::default()).ok().or_else(|| {
        // A float that is too large for a category is still a number.
        let printed: Vec<String> = (0..cells.len()).map(|row| cell_text(cells, row)).collect();
        let texts = printed.iter().map(|text| Some(&text[..]).filter(|text| !text.is_empty()));
        cells.data_type().is_floating().then(|| texts.collect())
    })
}
