//! What is added up for each key and period. That is a *cell*: a few floats, of which the first is n.

use serde::{Deserialize, Serialize};

use crate::frame::Column;
use crate::stats::{Period, Rows};
use crate::steps::aggregate::Totals;

/// What the cells of one node hold. A cell of zeros has no rows, and adding it changes no bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Measure {
    /// The count and the sum of some values.
    Values,
    /// Those and their spread, as the cell of a [`Totals`].
    Spread,
    /// Σw and Σw·y.
    Labels,
    /// Σw, and then that of each of so many classes.
    Classes(usize),
}

/// One node's part of a history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Track {
    /// The category input that has its keys.
    pub input: usize,
    pub measure: Measure,
    /// Its longest window that has a start.
    pub longest: Period,
    /// Whether it has a window with no start, for which old periods leave running totals.
    pub runs: bool,
}

impl Measure {
    /// How many floats a cell has.
    #[inline]
    pub fn width(self) -> usize {
        match self {
            Self::Values | Self::Labels => 2,
            Self::Spread => Totals::CELL,
            Self::Classes(classes) => 1 + classes,
        }
    }

    pub fn reads_labels(self) -> bool {
        matches!(self, Self::Labels | Self::Classes(_))
    }

    /// Appends the cell of each of `rows`, whose columns are a key, a time and perhaps a value.
    pub(super) fn of_rows(self, rows: &Rows<'_>, cells: &mut Vec<f64>) {
        let values = rows.columns.get(2).map(Column::numbers);
        let value = |row: usize| values.map_or(0.0, |values| values[row]);
        for row in 0..rows.columns[0].codes().len() {
            match self {
                Self::Values => cells.extend(if value(row).is_nan() { [0.0; 2] } else { [1.0, value(row)] }),
                Self::Spread => cells.extend(Totals::of(value(row)).to_cell()),
                Self::Labels => cells.extend([rows.weight(row), rows.weight(row) * rows.labels[row]]),
                Self::Classes(classes) => {
                    cells.push(rows.weight(row));
                    cells.extend(
                        (0..classes).map(|class| rows.weight(row) * f64::from(rows.labels[row] as usize == class)),
                    );
                }
            }
        }
    }

    /// Adds each of `cells` to `whole`, in order.
    #[inline(always)]
    pub(super) fn absorb(self, whole: &mut [f64], cells: &[f64]) {
        let (Self::Values | Self::Labels, [n, sum]) = (self, &mut *whole) else {
            return self.absorb_wide(whole, cells);
        };
        let add = |[n, sum]: [f64; 2], [more_n, more]: &[f64; 2]| [n + more_n, sum + more];
        [*n, *sum] = cells.as_chunks().0.iter().fold([*n, *sum], add);
    }

    fn absorb_wide(self, whole: &mut [f64], cells: &[f64]) {
        if self == Self::Spread {
            let mut totals = Totals::from_cell(whole);
            cells.chunks_exact(Totals::CELL).for_each(|cell| totals.absorb(&Totals::from_cell(cell)));
            return whole.copy_from_slice(&totals.to_cell());
        }
        for cell in cells.chunks_exact(whole.len()) {
            whole.iter_mut().zip(cell).for_each(|(sum, more)| *sum += more);
        }
    }

    /// Whether two cells could be of the same rows in another order.
    pub(super) fn are_alike(self, one: &[f64], other: &[f64]) -> bool {
        let compared = if self == Self::Spread { Totals::CELL_WITHOUT_ORDER } else { self.width() };
        one.iter().zip(other).take(compared).all(|(a, b)| (a - b).abs() <= 1e-13 * a.abs().max(b.abs()))
    }
}
