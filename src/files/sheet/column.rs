//! A sheet's cells as an Arrow column: of their own type if they all have one, and otherwise as text.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringArray, TimestampMillisecondArray,
};
use jiff::civil::{DateTime, Time, date};

use super::cell::{SheetCell, is_whole};

/// The narrowest type that holds some cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnType {
    Blank,
    Integers,
    Floats,
    Truths,
    Dates,
    Times,
    Text,
}

impl ColumnType {
    /// The type that also holds `cell`.
    pub fn with(self, cell: &SheetCell<'_>) -> Self {
        let own = match cell {
            SheetCell::Number(number) if is_whole(*number) => Self::Integers,
            SheetCell::Number(_) => Self::Floats,
            SheetCell::Truth(_) => Self::Truths,
            SheetCell::Time(time) if time.time() == Time::midnight() => Self::Dates,
            SheetCell::Time(_) => Self::Times,
            SheetCell::Text(_) | SheetCell::Uncomputed => Self::Text,
        };
        match (self, own) {
            _ if self == own || self == Self::Blank => own,
            (Self::Integers | Self::Floats, Self::Integers | Self::Floats) => Self::Floats,
            (Self::Dates | Self::Times, Self::Dates | Self::Times) => Self::Times,
            _ => Self::Text,
        }
    }

    /// The column of `cells`, which it holds.
    pub fn array(self, cells: &[Option<SheetCell<'_>>]) -> ArrayRef {
        const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
        let numbers =
            cells.iter().map(|cell| if let Some(SheetCell::Number(number)) = cell { Some(*number) } else { None });
        let truths =
            cells.iter().map(|cell| if let Some(SheetCell::Truth(truth)) = cell { Some(*truth) } else { None });
        let ages = cells
            .iter()
            .map(|cell| if let Some(SheetCell::Time(time)) = cell { Some(time.duration_since(EPOCH)) } else { None });
        match self {
            Self::Integers => Arc::new(numbers.map(|number| Some(number? as i64)).collect::<Int64Array>()),
            Self::Floats => Arc::new(numbers.collect::<Float64Array>()),
            Self::Truths => Arc::new(truths.collect::<BooleanArray>()),
            Self::Dates => Arc::new(ages.map(|age| Some((age?.as_hours() / 24) as i32)).collect::<Date32Array>()),
            Self::Times => {
                Arc::new(ages.map(|age| Some(age?.as_millis() as i64)).collect::<TimestampMillisecondArray>())
            }
            Self::Blank | Self::Text => {
                Arc::new(cells.iter().map(|cell| cell.as_ref().map(SheetCell::text)).collect::<StringArray>())
            }
        }
    }

    /// Which of `cells` it spells as text although they are not, if it may do so.
    pub fn typed_cells(self, cells: &[Option<SheetCell<'_>>]) -> Option<BooleanArray> {
        let is_typed = |cell: &Option<SheetCell<'_>>| Some(!matches!(cell, None | Some(SheetCell::Text(_))));
        (self == Self::Text).then(|| cells.iter().map(is_typed).collect())
    }
}
