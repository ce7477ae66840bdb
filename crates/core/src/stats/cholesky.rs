//! A Cholesky factor that gains and loses rows in quadratic time, as an active set needs.

use crate::frame::{add_scaled, dot};

/// A column with no more than this share of its square outside the span of the others is
/// taken to depend on them.
const DEPENDENT: f64 = 1e-11;

/// The lower triangle L of G = L·L', by rows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cholesky {
    rows: Vec<Vec<f64>>,
}

/// A row that could join the factor.
pub(crate) struct NewRow {
    entries: Vec<f64>,
    /// If so, its pivot was raised to keep the factor invertible.
    pub is_dependent: bool,
}

impl Cholesky {
    /// The row for a column with these `products` with the present ones, and this `square`.
    pub fn new_row(&self, mut products: Vec<f64>, square: f64) -> NewRow {
        self.forward(&mut products);
        let rest = square - dot(&products, &products);
        products.push(rest.max(DEPENDENT * square).sqrt());
        NewRow { entries: products, is_dependent: rest < DEPENDENT * square }
    }

    /// Adds a last row.
    pub fn push(&mut self, row: NewRow) {
        self.rows.push(row.entries);
    }

    /// Removes the column at `place`. Givens rotations fold the entry that each later row then
    /// has beyond the diagonal back into it.
    pub fn remove(&mut self, place: usize) {
        self.rows.remove(place);
        let mut rotations: Vec<(f64, f64)> = Vec::with_capacity(self.rows.len() - place);
        for row in &mut self.rows[place..] {
            let mut carried = row[place];
            for (at, &(cos, sin)) in (place..).zip(&rotations) {
                let next = row[at + 1];
                row[at] = cos * carried + sin * next;
                carried = cos * next - sin * carried;
            }
            let beyond = row.pop().expect("a later row is longer than its place");
            let pivot = (carried * carried + beyond * beyond).sqrt();
            row[place + rotations.len()] = pivot;
            rotations.push((carried / pivot, beyond / pivot));
        }
    }

    /// Replaces b with the x for which G·x = b.
    pub fn solve(&self, values: &mut [f64]) {
        self.forward(values);
        for (at, row) in self.rows.iter().enumerate().rev() {
            values[at] /= row[at];
            let solved = values[at];
            add_scaled(&mut values[..at], -solved, row);
        }
    }

    fn forward(&self, values: &mut [f64]) {
        for (at, row) in self.rows.iter().enumerate() {
            values[at] = (values[at] - dot(&row[..at], &values[..at])) / row[at];
        }
    }
}
