//! The short way to write a state that turns each number into another.

use std::fmt::Debug;

use serde::Serialize;
use serde_json::Value;

use super::state::{Flow, Kernel, State};
use crate::error::Result;
use crate::frame::{ColumnMut, ValueType};
use crate::stats::{Moments, Rows};

/// Turns each number into another. Missing stays missing, unless filling it is the point. Its
/// fields are what `show` and `explain` print.
pub trait Map: Serialize + Debug + Send + Sync + 'static {
    /// Maps `values` in place. An error names its row by position in `values`.
    fn apply(&self, values: &mut [f64]) -> Result<()>;

    /// See [`State::flattens`].
    fn flattens(&self) -> bool {
        false
    }

    /// See [`State::moments`].
    fn moments_after(&self, _before: Moments, _rows: u64) -> Option<Moments> {
        None
    }
}

impl<M: Map> Kernel for M {
    fn compute(&self, _: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        self.apply(outputs[0].numbers())
    }
}

impl<M: Map> State for M {
    fn flow(&self) -> Flow {
        Flow::InPlace
    }

    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [ValueType::Number]).then(|| columns.to_vec())
    }

    fn moments(&self, column: Moments, rows: u64) -> Option<Moments> {
        self.moments_after(column, rows)
    }

    fn flattens(&self) -> bool {
        Map::flattens(self)
    }

    fn describe(&self, _: &[String]) -> Value {
        serde_json::to_value(self).expect("a map is plain data")
    }
}
