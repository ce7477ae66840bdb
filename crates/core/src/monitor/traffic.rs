//! Counts the rows that a plan has served.

use crate::frame::Column;
use crate::stats::Distribution;
use crate::transform::{Inputs, ValueId};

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
        self.add_traits(inputs);
    }

    /// Counts the text and times alone.
    pub(super) fn add_traits(&mut self, inputs: &Inputs) {
        for (value, column) in &inputs.others {
            match (*value, column) {
                (ValueId::Input(_, at), Column::Texts(texts)) => self.texts[at].add(texts),
                (ValueId::Input(_, at), Column::Times(times)) => self.times[at].add(times),
                _ => {}
            }
        }
    }
}
