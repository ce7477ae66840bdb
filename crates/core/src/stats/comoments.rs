//! Means and centred cross products of many columns, from which any linear fit follows.

use ndarray::linalg::{general_mat_mul, general_mat_vec_mul};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use super::rows::Rows;
use super::summary::Summary;
use crate::error::{Reason, Result};
use crate::frame::{Column, count_where};

/// The cross products are computed in bands of this many columns, a band to a thread.
const BAND: usize = 64;

/// How the cross products are held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Multiplied out: columns² numbers, however many rows. For tall data.
    Products,
    /// As centred rows, multiplied on demand: rows × columns numbers. For wide data.
    Rows,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Scatter {
    /// Only the lower triangle is kept up to date.
    Products(Array2<f64>),
    /// Matrices Z, a row of each for a column of the data, whose Z·Z' sum to the cross products.
    Rows(Vec<Array2<f64>>),
}

/// The count Σw, the means x̄ and the scatter Σw(x − x̄)(x − x̄)' of a group of rows, where w is 1
/// unless they have weights.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comoments {
    count: f64,
    means: Array1<f64>,
    scatter: Scatter,
}

impl Comoments {
    fn new(width: usize, layout: Layout) -> Self {
        let scatter = match layout {
            Layout::Products => Scatter::Products(Array2::zeros((width, width))),
            Layout::Rows => Scatter::Rows(Vec::new()),
        };
        Self { count: 0.0, means: Array1::zeros(width), scatter }
    }

    /// Σw.
    pub fn count(&self) -> f64 {
        self.count
    }

    /// Each column's mean.
    pub fn means(&self) -> ArrayView1<'_, f64> {
        self.means.view()
    }

    /// The scatter's diagonal.
    pub fn diagonal(&self) -> Array1<f64> {
        match &self.scatter {
            Scatter::Products(products) => products.diag().to_owned(),
            Scatter::Rows(parts) => {
                let squares = |at: usize| parts.iter().map(|part| part.row(at).dot(&part.row(at))).sum();
                (0..self.means.len()).into_par_iter().with_min_len(BAND).map(squares).collect::<Vec<f64>>().into()
            }
        }
    }

    /// Adds the scatter's rows for `columns` to the rows of `sum`.
    pub fn add_products(&self, columns: &[usize], sum: &mut Array2<f64>) {
        match &self.scatter {
            Scatter::Products(products) => {
                for (mut row, &at) in sum.rows_mut().into_iter().zip(columns) {
                    row.slice_mut(s![..at]).scaled_add(1.0, &products.slice(s![at, ..at]));
                    row.slice_mut(s![at..]).scaled_add(1.0, &products.slice(s![at.., at]));
                }
            }
            Scatter::Rows(parts) => {
                for part in parts {
                    let chosen = part.select(Axis(0), columns);
                    let bands: Vec<_> = sum
                        .axis_chunks_iter_mut(Axis(1), 4 * BAND)
                        .zip(part.axis_chunks_iter(Axis(0), 4 * BAND))
                        .collect();
                    bands.into_par_iter().for_each(|(mut sum, band)| match columns.len() {
                        // Packing a matrix for one row would cost more than the products.
                        1 => general_mat_vec_mul(1.0, &band, &chosen.row(0), 1.0, &mut sum.row_mut(0)),
                        _ => general_mat_mul(1.0, &chosen, &band.t(), 1.0, &mut sum),
                    });
                }
            }
        }
    }

    /// The sum of squares of the centred combination of columns that `weights` gives.
    pub fn sum_of_squares(&self, weights: &[(usize, f64)]) -> f64 {
        match &self.scatter {
            Scatter::Products(products) => {
                let mut dense = Array1::zeros(self.means.len());
                weights.iter().for_each(|&(at, weight)| dense[at] = weight);
                let below = |at: usize| products.slice(s![at, ..at]).dot(&dense.slice(s![..at]));
                weights.iter().map(|&(at, weight)| weight * (2.0 * below(at) + weight * products[[at, at]])).sum()
            }
            Scatter::Rows(parts) => (parts.iter())
                .map(|part| {
                    let mut combined = Array1::zeros(part.ncols());
                    weights.iter().for_each(|&(at, weight)| combined.scaled_add(weight, &part.row(at)));
                    combined.dot(&combined)
                })
                .sum(),
        }
    }

    /// Takes in `rows`, which holds a column of the data in each of its own rows, and one spare
    /// place after each.
    fn add(&mut self, mut rows: Array2<f64>) {
        let count = rows.ncols() - 1;
        let means = rows.map_axis_mut(Axis(1), |column| {
            let mut values = column.slice_move(s![..count]);
            // Measuring from the first value makes a constant column exactly zero.
            let first = values[0];
            values -= first;
            let offset = values.sum() / count as f64;
            values -= offset;
            first + offset
        });
        rows.column_mut(count).assign(&self.move_means(count as f64, &means));
        self.add_scatter(rows);
    }

    /// As [`Self::add`], where each row of the data has one of `weights`, which are above zero.
    fn add_weighted(&mut self, mut rows: Array2<f64>, weights: &Array1<f64>) {
        let count = weights.sum();
        let roots = weights.sqrt();
        let means = rows.map_axis_mut(Axis(1), |column| {
            let mut values = column.slice_move(s![..weights.len()]);
            let first = values[0];
            values -= first;
            let offset = values.dot(weights) / count;
            values -= offset;
            values *= &roots;
            first + offset
        });
        rows.column_mut(weights.len()).assign(&self.move_means(count, &means));
        self.add_scatter(rows);
    }

    /// Moves the means to include `count` more rows, and returns the vector whose outer product
    /// is the scatter between the two groups.
    fn move_means(&mut self, count: f64, means: &Array1<f64>) -> Array1<f64> {
        let gap = means - &self.means;
        let share = count / (self.count + count);
        self.means.scaled_add(share, &gap);
        let between = gap * (self.count * share).sqrt();
        self.count += count;
        between
    }

    fn add_scatter(&mut self, part: Array2<f64>) {
        match &mut self.scatter {
            Scatter::Rows(parts) => parts.push(part),
            Scatter::Products(products) => {
                let bands: Vec<_> = products.axis_chunks_iter_mut(Axis(0), BAND).collect();
                bands.into_par_iter().enumerate().for_each(|(band, products)| {
                    let start = band * BAND;
                    let end = band * BAND + products.nrows();
                    let left = part.slice(s![start..end, ..]);
                    let right = part.slice(s![..end, ..]);
                    general_mat_mul(1.0, &left, &right.t(), 1.0, &mut products.slice_move(s![.., ..end]));
                });
            }
        }
    }

    fn merge(&mut self, later: Self) {
        if later.count == 0.0 {
            return;
        }
        let between = self.move_means(later.count, &later.means);
        self.add_scatter(between.insert_axis(Axis(1)));
        match (&mut self.scatter, later.scatter) {
            (Scatter::Products(products), Scatter::Products(more)) => *products += &more,
            (_, Scatter::Rows(parts)) => parts.into_iter().for_each(|part| self.add_scatter(part)),
            (Scatter::Rows(_), Scatter::Products(_)) => unreachable!("one fit uses one layout"),
        }
    }
}

/// The co-moments, in each fold, of some features followed by the target's responses.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FoldComoments {
    names: Vec<String>,
    outcome: Outcome,
    folds: Vec<Comoments>,
}

impl FoldComoments {
    /// Empty co-moments of the features with these `names`. With one fold, the rows' own folds
    /// are ignored.
    pub fn new(names: &[String], outcome: &Outcome, folds: usize, layout: Layout) -> Self {
        let folds = vec![Comoments::new(names.len() + outcome.width(), layout); folds];
        Self { names: names.to_vec(), outcome: outcome.clone(), folds }
    }

    /// The folds that have rows with any weight.
    pub fn folds(&self) -> Vec<&Comoments> {
        self.folds.iter().filter(|fold| fold.count > 0.0).collect()
    }
}

impl Summary for FoldComoments {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        for (name, column) in self.names.iter().zip(rows.columns.iter().map(Column::numbers)) {
            let counted = || (0..column.len()).find(|&row| column[row].is_nan() && rows.weight(row) > 0.0);
            if let Some(row) = (count_where(column, f64::is_nan) > 0).then(counted).flatten() {
                return Err(Reason::InvalidValue
                    .because("the value is missing")
                    .in_column(name)
                    .at_row(row)
                    .remedy("Put an `impute` step for this column before this one"));
            }
        }
        let whole = self.folds.len() == 1;
        self.folds.par_iter_mut().enumerate().for_each(|(fold, moments)| {
            let is_member = |&row: &usize| (whole || usize::from(rows.folds[row]) == fold) && rows.weight(row) > 0.0;
            let members: Vec<usize> = (0..rows.labels.len()).filter(is_member).collect();
            if members.is_empty() {
                return;
            }
            let shape = (moments.means.len(), members.len() + 1);
            let mut values = Vec::with_capacity(shape.0 * shape.1);
            for column in rows.columns.iter().map(Column::numbers) {
                if members.len() == column.len() {
                    values.extend_from_slice(column);
                } else {
                    values.extend(members.iter().map(|&row| column[row]));
                }
                values.push(0.0);
            }
            for response in 0..self.outcome.width() {
                values
                    .extend(members.iter().map(|&row| self.outcome.response(rows.labels[row], response)).chain([0.0]));
            }
            let values = Array2::from_shape_vec(shape, values).expect("every column has a value for each member");
            match rows.weights {
                [] => moments.add(values),
                weights => moments.add_weighted(values, &members.iter().map(|&row| weights[row]).collect()),
            }
        });
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.folds.iter_mut().zip(later.folds).for_each(|(fold, more)| fold.merge(more));
    }
}
