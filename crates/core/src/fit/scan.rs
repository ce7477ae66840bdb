//! Cuts the training rows into the fixed blocks that summaries read.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::settings::Settings;
use super::survey::Unsettled;
use super::table::Table;
use crate::error::{Result, first_error};
use crate::frame::{Code, Column, ValueType};
use crate::stats::{Moments, Rows, Scan, Sharing};
use crate::transform::{Evaluator, Routine, Source, ValueId};

/// The rows in a block, unless there are so many columns that it would be too large.
pub(crate) const BLOCK_ROWS: usize = 8192;
const BLOCK_CELLS: usize = 1 << 22;
/// A thread computes this many columns of a block at a time.
const GROUP_COLUMNS: usize = 8;

/// How many blocks share a summary of `bytes`. Another pays for itself once it has about a row for
/// every four of its bytes.
fn run_blocks(bytes: usize, block_rows: usize) -> usize {
    (bytes / 4 / block_rows).max(16)
}

/// About how many summaries of `bytes`, beyond the first, exist at once while so many `rows` are read.
pub(super) fn further_summaries(rows: usize, bytes: usize) -> usize {
    (rows / (run_blocks(bytes, BLOCK_ROWS) * BLOCK_ROWS)).min(rayon::current_num_threads())
}

/// What one summary is shown.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Shown<'a> {
    pub columns: &'a [ValueId],
    pub labels: ShownLabels,
    pub folds: bool,
    /// The labels are a column of numbers too, after the others.
    pub labels_as_column: bool,
}

/// Which labels a summary is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum ShownLabels {
    #[default]
    None,
    /// All of them, without weights. One that is not known is NaN.
    Bare,
    /// All of them, with any weights.
    Weighted,
    /// The same, where with `[time]` only the mature rows weigh anything.
    Mature,
}

/// Some columns of the training rows.
pub(super) struct TableScan<'a> {
    pub evaluator: Evaluator<'a, Table>,
    pub settings: &'a Settings,
    pub shown: Shown<'a>,
    /// Names the summary among all of one fit's.
    pub key: String,
}

impl TableScan<'_> {
    fn block_rows(&self) -> usize {
        let widest = (BLOCK_CELLS / self.shown.columns.len().max(1)).clamp(1, BLOCK_ROWS);
        self.settings.partition_rows.unwrap_or(1 << widest.ilog2())
    }

    /// For each part of a first round and each column, what the part's codes are here.
    fn recodings(&self) -> Vec<Vec<&[Code]>> {
        let Some(unsettled) = &self.evaluator.source.unsettled else { return Vec::new() };
        let by_part = |value: &ValueId| match *value {
            ValueId::Input(ValueType::Category, at) => unsettled.recodings.get(at),
            _ => None,
        };
        let columns = || self.shown.columns.iter().map(by_part);
        let parts = columns().flatten().next().map_or(0, Vec::len);
        (0..parts).map(|part| columns().map(|parts| parts.map_or(&[][..], |parts| &parts[part])).collect()).collect()
    }
}

impl Scan for TableScan<'_> {
    fn sharing(&self) -> Sharing<'_> {
        let Table { exchange, unsettled, .. } = self.evaluator.source;
        let must_wait = |round: &Unsettled| {
            (self.shown.labels != ShownLabels::None && round.has_numbered_labels)
                || (self.shown.folds && round.has_numbered_folds)
        };
        match exchange {
            None => Sharing::Alone,
            Some(_) if unsettled.as_ref().is_some_and(must_wait) => Sharing::NotYet,
            Some(exchange) => Sharing::Through { exchange, key: &self.key, recodings: self.recodings() },
        }
    }

    fn moments(&self) -> Option<Moments> {
        self.evaluator.source.moments.get(self.shown.columns.first()?).copied()
    }

    fn blocks(&self) -> usize {
        self.evaluator.source.rows.div_ceil(self.block_rows())
    }

    fn run_length(&self, bytes: usize) -> usize {
        if self.settings.partition_rows.is_some() { 1 } else { run_blocks(bytes, self.block_rows()) }
    }

    fn visit(&self, blocks: Range<usize>, visit: &mut dyn FnMut(&Rows<'_>) -> Result<()>) -> Result<()> {
        let table = self.evaluator.source;
        let size = self.block_rows();
        let groups = self.shown.columns.chunks(GROUP_COLUMNS);
        let routines: Vec<Routine> = groups.map(|group| Routine::new(self.evaluator.graph, group)).collect();
        for rows in blocks.map(|block| block * size..table.rows.min((block + 1) * size)) {
            self.settings.job.cancel().check()?;
            let [labels, weights] = match self.shown.labels {
                ShownLabels::None => Default::default(),
                ShownLabels::Bare => [table.labels(rows.clone())?, Cow::default()],
                shown => table.labelled(rows.clone(), shown == ShownLabels::Mature)?,
            };
            let folds = table.folds(if self.shown.folds { rows.clone() } else { 0..0 })?;
            let groups = routines.par_iter().map(|routine| self.evaluator.columns(routine, rows.clone()));
            let mut columns: Vec<Column<'_>> = first_error(groups.collect())?.into_iter().flatten().collect();
            columns.extend(self.shown.labels_as_column.then(|| Column::Numbers(labels[..].into())));
            visit(&Rows { first: rows.start, columns: &columns, labels: &labels, weights: &weights, folds: &folds })?;
        }
        Ok(())
    }
}
