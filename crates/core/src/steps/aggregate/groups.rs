//! The summary: the totals of each key in each fold.

use serde::{Deserialize, Serialize};

use super::statistic::Totals;
use crate::error::Result;
use crate::frame::{Code, Column};
use crate::stats::{Rows, Summary};

/// The totals of each key in each fold. The key is the first column, and any value the second.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "UsedCells", from = "UsedCells")]
pub struct Groups {
    folds: usize,
    cells: Vec<Totals>,
}

impl Groups {
    pub(super) fn new(keys: usize, folds: usize) -> Self {
        Self { folds, cells: vec![Totals::default(); keys * folds] }
    }

    /// For each key, its totals in each fold.
    pub(super) fn by_key(&self) -> impl ExactSizeIterator<Item = &[Totals]> {
        self.cells.chunks_exact(self.folds)
    }

    /// How many rows each fold has.
    pub(super) fn rows_by_fold(&self) -> Vec<u64> {
        (0..self.folds).map(|fold| self.by_key().map(|folds| folds[fold].rows).sum()).collect()
    }
}

impl Summary for Groups {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let values = rows.columns.get(1).map(Column::numbers);
        for (row, (&code, &fold)) in rows.columns[0].codes().iter().zip(rows.folds).enumerate() {
            let value = values.map_or(0.0, |values| values[row]);
            self.cells[code as usize * self.folds + usize::from(fold)].absorb(&Totals::of(value));
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.cells.iter_mut().zip(&later.cells).for_each(|(cell, more)| cell.absorb(more));
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        for (&code, folds) in codes[0].iter().zip(later.by_key()) {
            let cells = &mut self.cells[code as usize * self.folds..];
            cells.iter_mut().zip(folds).for_each(|(cell, more)| cell.absorb(more));
        }
    }
}

/// Only the cells that have rows travel, since one partition has few of the keys.
#[derive(Serialize, Deserialize)]
struct UsedCells {
    keys: usize,
    folds: usize,
    used: Vec<(usize, Totals)>,
}

impl From<Groups> for UsedCells {
    fn from(Groups { folds, cells }: Groups) -> Self {
        let keys = cells.len() / folds;
        Self { keys, folds, used: cells.into_iter().enumerate().filter(|(_, cell)| cell.rows > 0).collect() }
    }
}

impl From<UsedCells> for Groups {
    fn from(UsedCells { keys, folds, used }: UsedCells) -> Self {
        let mut groups = Self::new(keys, folds);
        used.into_iter().for_each(|(at, cell)| groups.cells[at] = cell);
        groups
    }
}
