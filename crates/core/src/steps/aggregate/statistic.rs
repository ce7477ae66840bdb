//! What is kept of some values, and the statistics that follow from it.

use serde::{Deserialize, Serialize};

/// One thing to say of a key's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    Count,
    Sum,
    Mean,
    /// The population's standard deviation.
    Std,
}

impl Statistic {
    const ALL: [Self; 4] = [Self::Count, Self::Sum, Self::Mean, Self::Std];

    /// What a spec calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Std => "std",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|statistic| statistic.name() == name)
    }

    /// Its value for `totals`. One that grows with the rows is multiplied by `scale`.
    pub fn of(self, totals: &Totals, scale: f64) -> f64 {
        let count = totals.count as f64;
        match self {
            Self::Count => count * scale,
            Self::Sum => totals.sum * scale,
            _ if totals.count == 0 => f64::NAN,
            Self::Mean => totals.sum / count,
            Self::Std => (totals.spread / count).sqrt(),
        }
    }
}

/// The count, sum and spread of the values of some rows.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    /// How many rows there are, with a value or not.
    pub rows: u64,
    /// How many have a value.
    pub count: u64,
    sum: f64,
    /// The first value. The mean is kept as a distance from it, so that the spread of large and
    /// close values, such as timestamps, keeps its digits, and that of a constant is exactly zero.
    origin: f64,
    offset: f64,
    /// Σ(x − x̄)².
    spread: f64,
}

impl Totals {
    /// How many floats [`to_cell`](Self::to_cell) gives, and how many of them no order of the rows changes.
    pub const CELL: usize = 5;
    pub const CELL_WITHOUT_ORDER: usize = 3;

    /// As floats, which leave out the rows that have no value.
    #[inline]
    pub fn to_cell(self) -> [f64; Self::CELL] {
        [self.count as f64, self.sum, self.spread, self.origin, self.offset]
    }

    /// From those floats, or from only the count and the sum.
    #[inline]
    pub fn from_cell(cell: &[f64]) -> Self {
        let [spread, origin, offset] = cell[2..].try_into().unwrap_or_default();
        Self { rows: 0, count: cell[0] as u64, sum: cell[1], origin, offset, spread }
    }

    /// Of one row, whose `value` may be missing.
    #[inline]
    pub fn of(value: f64) -> Self {
        let row = Self { rows: 1, ..Self::default() };
        if value.is_nan() { row } else { Self { count: 1, sum: value, origin: value, ..row } }
    }

    /// Takes in other rows, by the pairwise update of Chan, Golub and LeVeque.
    #[inline]
    pub fn absorb(&mut self, other: &Self) {
        self.rows += other.rows;
        if self.count == 0 {
            *self = Self { rows: self.rows, ..*other };
        } else if other.count > 0 {
            let gap = (other.origin - self.origin) + (other.offset - self.offset);
            let share = other.count as f64 / (self.count + other.count) as f64;
            self.spread += other.spread + gap * gap * self.count as f64 * share;
            self.offset += gap * share;
            self.sum += other.sum;
            self.count += other.count;
        }
    }

    /// Of the rows of all `parts`.
    pub fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.absorb(part));
        whole
    }
}
