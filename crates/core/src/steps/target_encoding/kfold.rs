//! The `kfold` scheme: each training row gets the encoding learned from the other folds.

use super::smoothing::{Chooser, Smoothing};
use crate::error::Result;
use crate::frame::ColumnMut;
use crate::stats::{FoldSums, Rows};
use crate::steps::state::Kernel;

/// Each category's encoding without each fold. p and m are learned without the fold too.
pub(super) struct OtherFolds {
    folds: usize,
    /// For each output, the value of each category and fold.
    tables: Vec<Vec<f64>>,
}

impl OtherFolds {
    pub fn new(sums: &FoldSums, smoothing: Smoothing, pinned: Option<Vec<f64>>) -> Self {
        let folds = sums.folds();
        let responses = sums.responses();
        let mut choosers = Vec::with_capacity(folds);
        sums.pooled()
            .for_each_outside(|_, total| choosers.push(Chooser::new(smoothing, pinned.clone(), total, responses)));
        if choosers.iter().any(Chooser::reads_categories) {
            sums.for_each_outside(|fold, cell| choosers[fold].add(cell));
        }
        let shrinkages: Vec<_> = choosers.into_iter().map(Chooser::finish).collect();

        let mut tables: Vec<Vec<f64>> = (0..responses).map(|_| Vec::with_capacity(sums.cells())).collect();
        sums.for_each_outside(|fold, cell| {
            for (response, table) in tables.iter_mut().enumerate() {
                table.push(shrinkages[fold].encode(cell, response));
            }
        });
        Self { folds, tables }
    }
}

impl Kernel for OtherFolds {
    fn compute(&self, rows: &Rows<'_>, place: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let table = &self.tables[place];
        let cells = rows.columns[0].codes().iter().zip(rows.folds);
        for (value, (&code, &fold)) in outputs[0].numbers().iter_mut().zip(cells) {
            *value = table[code as usize * self.folds + usize::from(fold)];
        }
        Ok(())
    }
}
