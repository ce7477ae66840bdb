//! What a node does with what it has learned. The graph knows steps only through these traits.
//!
//! A transform must give the same bits on every machine, so implementations use no fused
//! multiply-add and no function of the platform's maths library.

use std::any::Any;
use std::fmt::Debug;

use serde_json::Value;

use super::tabulation::Tabulation;
use crate::error::Result;
use crate::frame::{Code, ColumnMut, ValueType};
use crate::stats::{Moments, Rows};

/// Computes a node's outputs from its columns.
pub trait Kernel: Send + Sync {
    /// Writes `outputs`, which are the node's from `place` on; its [`Flow`] says how many. An error
    /// names its row by position in the block.
    fn compute(&self, rows: &Rows<'_>, place: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()>;
}

/// How a node's outputs are computed. Outputs that no feature needs are skipped where they can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// All in one call, from all its columns.
    Joint,
    /// One in each call, from all its columns.
    Separate,
    /// One in each call, which is shown no column: the output starts as the numbers of the column
    /// at the same place.
    InPlace,
}

/// What one node learned.
pub trait State: Kernel + Any + Debug {
    /// How its outputs are computed.
    fn flow(&self) -> Flow {
        Flow::Joint
    }

    /// The types of its outputs, where a category is text. `None` unless it can read `columns` of
    /// these types, since an imported fit may connect it to anything.
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>>;

    /// What follows `name=` in the name of each output, if its step expands.
    fn expansion(&self) -> Option<&[String]> {
        None
    }

    /// Whether the feature at this `place` stays, if it works in place.
    fn keeps(&self, _place: usize) -> bool {
        true
    }

    /// Whether it learned anything of this category of its first column.
    fn knows(&self, _code: Code) -> bool {
        true
    }

    /// Whether it is an [`Encoder`](super::Encoder), whose outputs follow from one category alone.
    fn is_encoder(&self) -> bool {
        false
    }

    /// Whether its output is the category that it reads, unless that is missing.
    fn copies_categories(&self) -> bool {
        false
    }

    /// The moments of its first output over so many `rows`, if they follow from those of its first
    /// column. That spares the next step a pass.
    fn moments(&self, _column: Moments, _rows: u64) -> Option<Moments> {
        None
    }

    /// Whether its options gave every training row one value, though its column varied. The user is told.
    fn flattens(&self) -> bool {
        false
    }

    /// A short description of what it learned from the columns with these `names`.
    fn describe(&self, names: &[String]) -> Value;

    /// The numbers behind the output at `place` for one `row`, as its kernel is shown it.
    fn explain(&self, _row: &Rows<'_>, _place: usize) -> Value {
        self.describe(&[])
    }

    /// What it learned in full, if that is a table.
    fn table(&self) -> Option<Tabulation<'_>> {
        None
    }
}

impl dyn State {
    /// The state, if it is of this type.
    pub fn downcast<T: State>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}
