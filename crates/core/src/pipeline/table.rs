//! The training rows, read into numbers and codes and kept for every pass.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::evaluate::Source;
use super::spill::{Column, Spill};
use super::survey::Unsettled;
use crate::error::Result;
use crate::frame::Code;
use crate::memory::Lease;
use crate::stats::{Exchange, Moments};
use crate::steps::{Encoder, TrainingEncoder};

/// Every column of the training rows, indexed as the graph indexes them.
pub(super) struct Table {
    pub spill: Spill,
    /// That of everything in the fit but the rows that could spill.
    pub lease: Lease,
    pub rows: usize,
    /// Set if these rows are one partition of many.
    pub exchange: Option<Arc<Exchange>>,
    /// Set until partitions have agreed on their codes.
    pub unsettled: Option<Unsettled>,
    /// The rows of all the partitions that are known of.
    pub all_rows: usize,
    pub numbers: Vec<Column<f64>>,
    /// By number node, those that are known without a pass.
    pub moments: HashMap<usize, Moments>,
    pub categories: Vec<Column<Code>>,
    /// A class's code, or a continuous target's value.
    pub labels: Option<Column<f64>>,
    /// The label of each class's code. Classes are numbered as they are met, and sorted later.
    pub class_labels: Vec<f64>,
    pub folds: Option<Column<u8>>,
    /// By unit, the encoders that give training rows other values than serving does.
    pub training: Vec<Option<Box<dyn TrainingEncoder>>>,
}

impl Table {
    /// Waits for room for `needed` bytes of the fit's state, and about `estimated` more. The rows
    /// leave memory first, so that they never make a fit wait or fail.
    pub fn make_room(&mut self, needed: usize, estimated: usize) -> Result<()> {
        let Self { spill, lease, numbers, categories, labels, folds, .. } = self;
        let overheads = numbers.iter().chain(&*labels).map(Column::overhead);
        let overheads = overheads.chain(categories.iter().map(Column::overhead));
        let needed = needed + overheads.chain(folds.iter().map(Column::overhead)).sum::<usize>();
        if lease.try_resize(needed, estimated) {
            return Ok(());
        }
        numbers.iter_mut().chain(labels).try_for_each(|column| column.evict(spill))?;
        categories.iter_mut().try_for_each(|column| column.evict(spill))?;
        folds.iter_mut().try_for_each(|column| column.evict(spill))?;
        lease.resize(needed, estimated)
    }

    /// The labels of `rows`, as [`Rows::labels`](crate::stats::Rows::labels) holds them.
    pub fn labels(&self, rows: Range<usize>) -> Result<Cow<'_, [f64]>> {
        let Some(column) = &self.labels else { return Ok(Cow::default()) };
        let stored = column.get(rows, &self.spill)?;
        if self.class_labels.is_empty() {
            return Ok(stored);
        }
        Ok(stored.iter().map(|&code| self.class_labels[code as u32 as usize]).collect())
    }

    /// The folds of `rows`, if any step needs them.
    pub fn folds(&self, rows: Range<usize>) -> Result<Cow<'_, [u8]>> {
        self.folds.as_ref().map_or(Ok(Cow::default()), |column| column.get(rows, &self.spill))
    }
}

impl Source for Table {
    fn input(&self, input: usize, first: usize, values: &mut [f64]) -> Result<()> {
        self.numbers[input].copy(first, values, &self.spill)
    }

    fn codes(&self, category: usize, rows: Range<usize>) -> Result<Cow<'_, [Code]>> {
        self.categories[category].get(rows, &self.spill)
    }

    fn encode(
        &self,
        unit: usize,
        encoder: &dyn Encoder,
        first: usize,
        codes: &[Code],
        output: usize,
        values: &mut [f64],
    ) -> Result<()> {
        match &self.training[unit] {
            Some(training) => training.encode(first, codes, &self.folds(first..first + codes.len())?, output, values),
            None => encoder.encode(codes, output, values),
        }
        Ok(())
    }
}
