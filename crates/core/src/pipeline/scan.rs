//! Cuts the training rows into the fixed blocks that summaries read.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::evaluate::{Evaluator, Source};
use super::graph::Number;
use super::settings::Settings;
use super::table::Table;
use crate::error::{Result, first_error};
use crate::stats::{Exchange, Moments, Rows, Scan, Sharing};

/// The rows in a block, unless there are so many columns that it would be too large.
pub(super) const BLOCK_ROWS: usize = 8192;
const BLOCK_CELLS: usize = 1 << 22;

/// How many blocks share a summary of `bytes`. Another pays for itself once it has about a row for
/// every four of its bytes.
fn run_blocks(bytes: usize, block_rows: usize) -> usize {
    (bytes / 4 / block_rows).max(16)
}

/// About how many summaries of `bytes`, beyond the first, exist at once while so many `rows` are read.
pub(super) fn further_summaries(rows: usize, bytes: usize) -> usize {
    (rows / (run_blocks(bytes, BLOCK_ROWS) * BLOCK_ROWS)).min(rayon::current_num_threads())
}

/// What one summary reads.
#[derive(Debug, Clone, Default)]
pub(super) struct Reads {
    pub numbers: Vec<usize>,
    pub category: Option<usize>,
    /// Labels, and folds if there are any.
    pub labels: bool,
    /// Shows the labels as the number column too.
    pub labels_as_numbers: bool,
}

/// Some columns of the training rows.
pub(super) struct TableScan<'a> {
    pub evaluator: Evaluator<'a, Table>,
    pub settings: &'a Settings,
    pub reads: &'a Reads,
    /// Names the summary among all of one fit's. Without one it is of this partition alone.
    pub key: Option<String>,
}

impl TableScan<'_> {
    fn block_rows(&self) -> usize {
        let widest = (BLOCK_CELLS / self.reads.numbers.len().max(1)).clamp(1, BLOCK_ROWS);
        self.settings.partition_rows.unwrap_or(1 << widest.ilog2())
    }
}

impl Scan for TableScan<'_> {
    fn sharing(&self) -> Result<Option<Sharing<'_>>> {
        let Table { exchange, unsettled, .. } = self.evaluator.source;
        let (Some(exchange), Some(key)) = (exchange, &self.key) else { return Ok(None) };
        if self.reads.labels && unsettled.as_ref().is_some_and(|round| round.has_numbered_labels) {
            return Err(Exchange::incomplete());
        }
        let recodings = unsettled.as_ref().zip(self.reads.category).and_then(|(round, at)| round.recodings.get(at));
        Ok(Some(Sharing { exchange, key, recodings: recodings.map_or(&[], Vec::as_slice) }))
    }

    fn moments(&self) -> Option<Moments> {
        self.evaluator.source.moments.get(self.reads.numbers.first()?).copied()
    }

    fn blocks(&self) -> usize {
        self.evaluator.source.rows.div_ceil(self.block_rows())
    }

    fn run_length(&self, bytes: usize) -> usize {
        if self.settings.partition_rows.is_some() { 1 } else { run_blocks(bytes, self.block_rows()) }
    }

    fn visit(&self, blocks: Range<usize>, visit: &mut dyn FnMut(&Rows<'_>) -> Result<()>) -> Result<()> {
        let (table, size) = (self.evaluator.source, self.block_rows());
        for rows in blocks.map(|block| block * size..table.rows.min((block + 1) * size)) {
            self.settings.job.cancel().check()?;
            let read = |&number: &usize| match self.evaluator.graph.numbers[number] {
                Number::Input(input) => table.numbers[input].get(rows.clone(), &table.spill),
                _ => self.evaluator.column(number, rows.clone()).map(Cow::Owned),
            };
            let mut numbers = first_error(self.reads.numbers.par_iter().with_min_len(8).map(read).collect())?;
            let codes = self
                .reads
                .category
                .map(|category| table.codes(category, rows.clone()))
                .transpose()?
                .unwrap_or_default();
            let labelled = if self.reads.labels { rows.clone() } else { 0..0 };
            let (labels, folds) = (table.labels(labelled.clone())?, table.folds(labelled)?);
            if self.reads.labels_as_numbers {
                numbers = vec![labels.clone()];
            }
            visit(&Rows { first: rows.start, numbers: &numbers, codes: &codes, labels: &labels, folds: &folds })?;
        }
        Ok(())
    }
}
