//! The short way to write a state that turns each category into numbers.

use std::fmt::Debug;

use serde_json::Value;

use super::state::{Flow, Kernel, State};
use super::tabulation::{TableColumn, Tabulation};
use crate::error::Result;
use crate::frame::{Code, ColumnMut, ValueType};
use crate::stats::Rows;
use crate::stored::Stored;

/// Turns each category into one or more numbers. [`Encoding`] makes it a state.
pub trait Encoder: Debug + Send + Sync + 'static {
    /// What follows `column=` in each output's name, or `None` for one output with the column's own.
    fn expansion(&self) -> Option<&[String]> {
        None
    }

    /// How many outputs it has.
    fn width(&self) -> usize {
        self.expansion().map_or(1, <[_]>::len)
    }

    /// Writes one output for each of `codes`, any of which may be past the end of its tables.
    fn encode(&self, codes: &[Code], output: usize, values: &mut [f64]);

    /// Whether it learned anything of this category.
    fn knows(&self, code: Code) -> bool;

    /// See [`State::flattens`].
    fn flattens(&self) -> bool {
        false
    }

    /// A short description of what it learned.
    fn describe(&self) -> Value;

    /// The statistics behind one output for one category.
    fn explain(&self, _code: Code, _output: usize) -> Value {
        self.describe()
    }

    /// One output for one category.
    fn value(&self, code: Code, output: usize) -> f64 {
        let mut value = [0.0];
        self.encode(&[code], output, &mut value);
        value[0]
    }

    /// What its table says of each category, besides the count.
    fn table(&self) -> Vec<TableColumn<'_>> {
        TableColumn::by_class("encoding", self.expansion(), |code, output| self.value(code, output))
    }
}

/// The state of a step that is an [`Encoder`].
#[derive(Debug)]
pub struct Encoding<E>(pub E);

impl<E: Encoder> Kernel for Encoding<E> {
    fn compute(&self, rows: &Rows<'_>, place: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        self.0.encode(rows.columns[0].codes(), place, outputs[0].numbers());
        Ok(())
    }
}

impl<E: Encoder> State for Encoding<E> {
    fn flow(&self) -> Flow {
        Flow::Separate
    }

    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [ValueType::Category]).then(|| vec![ValueType::Number; self.0.width()])
    }

    fn expansion(&self) -> Option<&[String]> {
        self.0.expansion()
    }

    fn knows(&self, code: Code) -> bool {
        self.0.knows(code)
    }

    fn is_encoder(&self) -> bool {
        true
    }

    fn flattens(&self) -> bool {
        self.0.flattens()
    }

    fn describe(&self, _: &[String]) -> Value {
        self.0.describe()
    }

    fn explain(&self, row: &Rows<'_>, place: usize) -> Value {
        let code = row.columns[0].codes()[0];
        let mut statistics = self.0.explain(code, place);
        statistics["unseen"] = (!self.0.knows(code)).into();
        statistics
    }

    fn table(&self) -> Option<Tabulation<'_>> {
        Some(Tabulation { rows: None, columns: self.0.table() })
    }
}

impl<E: Stored> Stored for Encoding<E> {
    type Message = E::Message;

    fn to_message(&self) -> E::Message {
        self.0.to_message()
    }

    fn from_message(message: E::Message) -> Option<Self> {
        E::from_message(message).map(Self)
    }
}

/// Writes each code's entry in `table`, or `otherwise` if it has none.
#[inline]
pub(super) fn gather(table: &[f64], otherwise: f64, codes: &[Code], values: &mut [f64]) {
    for (value, &code) in values.iter_mut().zip(codes) {
        *value = table.get(code as usize).copied().unwrap_or(otherwise);
    }
}
