//! A batch whose inputs have been read.

use std::ops::Range;

use hashbrown::HashMap;

use super::evaluate::Source;
use super::graph::ValueId;
use crate::error::Result;
use crate::frame::{Code, Coder, Column, Time, ValueType};

/// The values of a batch, which are what a distribution counts. Numbers and codes are indexed as the
/// graph's inputs are, and those that no feature needs are empty.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    pub(crate) rows: usize,
    pub(crate) numbers: Vec<Vec<f64>>,
    pub(crate) codes: Vec<Vec<Code>>,
    /// Stretches of the text and time inputs.
    pub(crate) others: Vec<(ValueId, Column<'static>)>,
    pub(super) other_bytes: usize,
}

impl Inputs {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the rows of `later`, which the same plan read.
    pub fn append(&mut self, later: Self) {
        if self.rows == 0 {
            *self = later;
            return;
        }
        self.rows += later.rows;
        self.numbers.iter_mut().zip(later.numbers).for_each(|(values, more)| values.extend(more));
        self.codes.iter_mut().zip(later.codes).for_each(|(codes, more)| codes.extend(more));
        self.others.extend(later.others);
        self.other_bytes += later.other_bytes;
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let columns = self.numbers.len() + self.codes.len();
        columns * (size_of::<Vec<f64>>() + self.rows * size_of::<f64>()) + self.other_bytes
    }
}

/// All that has been read from a batch.
pub(crate) struct ReadBatch<'a, C> {
    pub inputs: Inputs,
    /// The text and time inputs, and the outputs that made categories share with later work.
    pub others: HashMap<ValueId, Column<'static>>,
    /// Each category input that had respelled cells, and how many.
    pub(super) respelled: Vec<(usize, usize)>,
    /// By category input.
    pub(super) coders: &'a mut [C],
}

impl<C> ReadBatch<'_, C> {
    /// All that came from the batch's own cells.
    pub fn into_inputs(self) -> Inputs {
        let others: Vec<_> = self.others.into_iter().filter(|(value, _)| matches!(value, ValueId::Input(..))).collect();
        let bytes = |(_, column): &(ValueId, Column<'_>)| {
            let text = if let Column::Texts(texts) = column { texts.iter().flatten().map(str::len).sum() } else { 0 };
            size_of_val(column) + column.rows() * size_of::<Time>() + text
        };
        Inputs { other_bytes: others.iter().map(bytes).sum(), others, ..self.inputs }
    }
}

impl<C: Coder> Source for ReadBatch<'_, C> {
    #[inline]
    fn column(&self, value: ValueId, rows: Range<usize>) -> Result<Column<'_>> {
        Ok(match value {
            ValueId::Input(ValueType::Number, at) => Column::Numbers(self.inputs.numbers[at][rows].into()),
            ValueId::Input(ValueType::Category, at) => Column::Categories(
                self.inputs.codes[at][rows].into(),
                self.coders[at].dictionary(),
                self.coders[at].newcomers(),
            ),
            other => self.others[&other].slice(rows),
        })
    }

    #[inline]
    fn copy_numbers(&self, value: ValueId, first: usize, into: &mut [f64]) -> Result<()> {
        let numbers = match value {
            ValueId::Input(_, at) => &self.inputs.numbers[at],
            output => self.others[&output].numbers(),
        };
        into.copy_from_slice(&numbers[first..first + into.len()]);
        Ok(())
    }
}
