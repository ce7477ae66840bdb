//! The block of rows that summaries and kernels are shown.

use crate::frame::Column;

/// Consecutive rows of the columns that a node reads. Parts that it did not ask for are empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rows<'a> {
    /// The position of the first row among all rows.
    pub first: usize,
    /// The columns, in the order that the step listed them.
    pub columns: &'a [Column<'a>],
    /// The target: its value, 0 or 1 if binary, the class's index if multiclass.
    pub labels: &'a [f64],
    /// How much each label counts. Empty if the target has no weight.
    pub weights: &'a [f64],
    /// Each row's fold.
    pub folds: &'a [u8],
}

impl Rows<'_> {
    /// How much the label of one `row` counts: 1 if the target has no weight.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }
}
