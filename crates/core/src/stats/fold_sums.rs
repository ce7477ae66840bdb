//! Label sums for each category in each fold, from which out-of-fold encodings follow.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::label_sums::{Cell, CellShape, LabelSums};
use super::outcome::Outcome;
use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;
use crate::frame::Code;

/// Label sums for each category in each fold.
#[derive(Debug, Clone)]
pub struct FoldSums {
    folds: usize,
    sums: LabelSums,
}

impl FoldSums {
    /// Empty sums. With one fold, the rows' own folds are ignored.
    pub fn new(outcome: &Outcome, categories: usize, folds: usize) -> Self {
        Self { folds, sums: LabelSums::new(outcome, categories * folds) }
    }

    /// How many folds there are.
    pub fn folds(&self) -> usize {
        self.folds
    }

    /// How many responses each cell sums.
    pub fn responses(&self) -> usize {
        self.sums.responses()
    }

    /// Categories × folds.
    pub fn cells(&self) -> usize {
        self.sums.size()
    }

    /// Empty sums like these, for so many `categories`.
    pub fn blank(&self, categories: usize) -> Self {
        Self { folds: self.folds, sums: self.sums.blank(categories * self.folds) }
    }

    /// Adds empty categories until there are at least so many.
    pub fn grow(&mut self, categories: usize) {
        self.sums.grow(categories * self.folds);
    }

    /// The memory of one category.
    pub fn category_bytes(&self) -> usize {
        self.folds * self.sums.cell_bytes()
    }

    /// Each category's cell in each fold.
    pub fn categories(&self) -> impl Iterator<Item = impl Iterator<Item = Cell<'_>>> {
        let shape = self.sums.shape;
        let categories = self.sums.values.chunks_exact(self.folds * shape.stride());
        categories.map(move |folds| folds.chunks_exact(shape.stride()).map(move |values| Cell { values, shape }))
    }

    /// Each category over all folds.
    pub fn by_category(&self) -> LabelSums {
        let mut totals = self.sums.blank(self.sums.size() / self.folds);
        let categories = (0..totals.size()).flat_map(|category| std::iter::repeat_n(category, self.folds));
        categories.zip(self.sums.cells()).for_each(|(category, cell)| totals.absorb(category, cell));
        totals
    }

    /// The same rows as one category.
    pub fn pooled(&self) -> Self {
        let mut sums = self.sums.blank(self.folds);
        (0..self.folds).cycle().zip(self.sums.cells()).for_each(|(fold, cell)| sums.absorb(fold, cell));
        Self { folds: self.folds, sums }
    }

    /// How many folds have rows with any weight.
    pub fn used_folds(&self) -> usize {
        self.pooled().sums.cells().filter(|cell| cell.count() > 0.0).count()
    }

    /// For each category in turn, calls `each` with every fold and the category's rows outside it.
    ///
    /// These are merged from the folds before and after. Subtracting the fold from the total
    /// would leave a trace of its labels in the rounding.
    #[inline]
    pub fn for_each_outside(&self, mut each: impl FnMut(usize, Cell<'_>)) {
        let shape = self.sums.shape;
        let stride = self.sums.shape.stride();
        let mut outside = vec![0.0; self.folds * stride];
        let mut running = vec![0.0; stride];
        for folds in self.sums.values.chunks_exact(self.folds * stride) {
            running.iter_mut().for_each(|value| *value = 0.0);
            for (outside, fold) in outside.chunks_exact_mut(stride).zip(folds.chunks_exact(stride)).rev() {
                outside.iter_mut().zip(&running).for_each(|(to, from)| *to = *from);
                shape.merge(&mut running, fold);
            }
            running.iter_mut().for_each(|value| *value = 0.0);
            let cells = outside.chunks_exact_mut(stride).zip(folds.chunks_exact(stride));
            for (index, (outside, fold)) in cells.enumerate() {
                shape.merge(outside, &running);
                each(index, Cell { values: outside, shape });
                shape.merge(&mut running, fold);
            }
        }
    }
}

impl Summary for FoldSums {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let codes = rows.columns[0].codes().iter().map(|&code| code as usize);
        let folds = self.folds;
        if folds == 1 {
            self.sums.add(codes, rows.labels, rows.weights);
        } else {
            let cells = codes.zip(rows.folds).map(|(code, &fold)| code * folds + usize::from(fold));
            self.sums.add(cells, rows.labels, rows.weights);
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        later.sums.cells().enumerate().for_each(|(index, cell)| self.sums.absorb(index, cell));
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        let places =
            codes[0].iter().flat_map(|&code| (0..later.folds).map(move |fold| code as usize * later.folds + fold));
        places.zip(later.sums.cells()).for_each(|(index, cell)| self.sums.absorb(index, cell));
    }
}

/// Only the cells that have rows travel, each after its gap from the last, since one partition
/// has few of the categories.
impl Serialize for FoldSums {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut last = 0;
        let used = self.sums.cells().enumerate().filter(|(_, cell)| cell.count() > 0.0);
        let (gaps, values): (Vec<usize>, Vec<&[f64]>) =
            used.map(|(at, cell)| (at - std::mem::replace(&mut last, at), cell.values)).unzip();
        (self.folds, self.sums.shape, self.cells(), gaps, values.concat()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FoldSums {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (folds, shape, cells, gaps, used) =
            <(usize, CellShape, usize, Vec<usize>, Vec<f64>)>::deserialize(deserializer)?;
        let mut values = vec![0.0; cells * shape.stride()];
        let mut at = 0;
        for (gap, cell) in gaps.into_iter().zip(used.chunks_exact(shape.stride())) {
            at += gap * cell.len();
            values[at..at + cell.len()].copy_from_slice(cell);
        }
        Ok(Self { folds, sums: LabelSums { shape, values } })
    }
}
