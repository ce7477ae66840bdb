//! Counts the rows that a plan has served.

use crate::stats::Distribution;
use crate::transform::Inputs;

impl Distribution {
    /// Counts a batch that the fit has read. Memory does not grow, whatever the batch holds.
    pub fn add(&mut self, inputs: &Inputs) {
        self.rows += inputs.rows as u64;
        for (column, values) in self.numbers.iter_mut().zip(&inputs.numbers) {
            column.add(values);
        }
        for (column, codes) in self.categories.iter_mut().zip(&inputs.codes) {
            column.counts.add(codes.iter().copied());
        }
    }
}
