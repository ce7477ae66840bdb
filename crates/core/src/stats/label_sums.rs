//! Each category's count n, target sum S and squared spread W = Σ(y − ȳ)².
//!
//! Where rows have weights, each term of those sums is multiplied by its row's.

use serde::{Deserialize, Serialize};

use super::outcome::{Outcome, TargetType};

/// How a cell is laid out: n, an S for each response, a W for each if they are kept, then Σw² if rows have weights.
/// For 0/1 responses W follows from n and S, and leaving it out makes the table a third smaller.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct CellShape {
    pub responses: usize,
    pub keeps_spread: bool,
    pub is_weighted: bool,
}

impl CellShape {
    pub fn stride(self) -> usize {
        1 + self.responses * (1 + usize::from(self.keeps_spread)) + usize::from(self.is_weighted)
    }

    #[inline]
    pub fn merge(self, cell: &mut [f64], other: &[f64]) {
        if self.keeps_spread && cell[0] > 0.0 && other[0] > 0.0 {
            for sum in 1..=self.responses {
                let gap = other[sum] / other[0] - cell[sum] / cell[0];
                cell[sum + self.responses] += gap * gap * (cell[0] * other[0] / (cell[0] + other[0]));
            }
        }
        cell.iter_mut().zip(other).for_each(|(total, more)| *total += more);
    }
}

/// The label statistics of one group of rows.
#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    pub(super) values: &'a [f64],
    pub(super) shape: CellShape,
}

impl Cell<'_> {
    /// n.
    #[inline]
    pub fn count(self) -> f64 {
        self.values[0]
    }

    /// Σw² / Σw, the weight of a typical row of a cell that has any. `None` if rows have no weights.
    #[inline]
    pub fn row_weight(self) -> Option<f64> {
        self.squared_weights().map(|squares| squares / self.count())
    }

    #[inline]
    fn squared_weights(self) -> Option<f64> {
        self.values.last().copied().filter(|_| self.shape.is_weighted)
    }

    /// S.
    #[inline]
    pub fn sum(self, response: usize) -> f64 {
        self.values[1 + response]
    }

    /// ȳ, for a cell that has rows.
    #[inline]
    pub fn mean(self, response: usize) -> f64 {
        self.sum(response) / self.count()
    }

    /// W.
    #[inline]
    pub fn spread(self, response: usize) -> f64 {
        match self.shape.keeps_spread {
            true => self.values[1 + self.shape.responses + response],
            false if self.count() == 0.0 => 0.0,
            false => self.sum(response) * (1.0 - self.mean(response)),
        }
    }
}

/// A table of [`Cell`]s.
#[derive(Debug, Clone, PartialEq)]
pub struct LabelSums {
    pub(super) shape: CellShape,
    pub(super) values: Vec<f64>,
}

impl LabelSums {
    /// `cells` empty cells for this target.
    pub fn new(outcome: &Outcome, cells: usize) -> Self {
        let keeps_spread = outcome.kind == TargetType::Continuous;
        let shape = CellShape { responses: outcome.width(), keeps_spread, is_weighted: outcome.is_weighted };
        Self { shape, values: vec![0.0; cells * shape.stride()] }
    }

    /// `cells` empty cells like these.
    pub fn blank(&self, cells: usize) -> Self {
        Self { shape: self.shape, values: vec![0.0; cells * self.shape.stride()] }
    }

    /// How many responses each cell sums.
    pub fn responses(&self) -> usize {
        self.shape.responses
    }

    /// How many cells there are.
    pub fn size(&self) -> usize {
        self.values.len() / self.shape.stride()
    }

    /// The memory of one cell.
    pub fn cell_bytes(&self) -> usize {
        self.shape.stride() * size_of::<f64>()
    }

    /// The memory that it holds, which is also the size of its stored form.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.values[..])
    }

    /// The cell at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Cell<'_>> {
        let values = self.values.get(index * self.shape.stride()..)?.get(..self.shape.stride())?;
        Some(Cell { values, shape: self.shape })
    }

    /// Every cell, in order.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.values.chunks_exact(self.shape.stride()).map(|values| Cell { values, shape: self.shape })
    }

    /// Whether no sum has overflowed.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    /// Adds empty cells until there are at least `cells`.
    pub fn grow(&mut self, cells: usize) {
        self.values.resize(self.values.len().max(cells * self.shape.stride()), 0.0);
    }

    /// Adds each label to the cell at the matching index. `weights` is empty unless rows have them.
    #[inline]
    pub fn add(&mut self, indices: impl Iterator<Item = usize>, labels: &[f64], weights: &[f64]) {
        let shape = self.shape;
        let stride = self.shape.stride();
        let cells = indices.map(|index| index * stride).zip(labels);
        match shape {
            CellShape { is_weighted: true, keeps_spread: true, .. } => {
                for ((at, &y), &weight) in cells.zip(weights) {
                    shape.merge(&mut self.values[at..at + 4], &[weight, weight * y, 0.0, weight * weight]);
                }
            }
            CellShape { is_weighted: true, responses, .. } => {
                let is_binary = responses == 1;
                for ((at, &label), &weight) in cells.zip(weights) {
                    let cell = &mut self.values[at..at + stride];
                    cell[0] += weight;
                    if is_binary {
                        cell[1] += weight * label;
                    } else {
                        cell[1 + label as usize] += weight;
                    }
                    cell[stride - 1] += weight * weight;
                }
            }
            CellShape { keeps_spread: true, .. } => {
                cells.for_each(|(at, &y)| shape.merge(&mut self.values[at..at + 3], &[1.0, y, 0.0]));
            }
            CellShape { responses: 1, .. } => cells.for_each(|(at, &y)| {
                self.values[at] += 1.0;
                self.values[at + 1] += y;
            }),
            _ => cells.for_each(|(at, &class)| {
                self.values[at] += 1.0;
                self.values[at + 1 + class as usize] += 1.0;
            }),
        }
    }

    /// Adds the rows of `other`, a cell of a table like this one, to the cell at `index`.
    #[inline]
    pub fn absorb(&mut self, index: usize, other: Cell<'_>) {
        let stride = self.shape.stride();
        self.shape.merge(&mut self.values[index * stride..][..stride], other.values);
    }

    /// One cell for the rows of all.
    pub fn total(&self) -> Self {
        let mut total = self.blank(1);
        self.cells().for_each(|cell| total.absorb(0, cell));
        total
    }

    /// The sums as they would be with `shifts`, one for each response, added to every label.
    pub fn shifted(&self, shifts: &[f64]) -> Self {
        let shape = CellShape { keeps_spread: true, ..self.shape };
        let mut values = Vec::with_capacity(self.size() * shape.stride());
        for cell in self.cells() {
            values.push(cell.count());
            values.extend(shifts.iter().enumerate().map(|(at, shift)| cell.sum(at) + cell.count() * shift));
            values.extend((0..shape.responses).map(|at| cell.spread(at)));
            values.extend(cell.squared_weights());
        }
        Self { shape, values }
    }
}
