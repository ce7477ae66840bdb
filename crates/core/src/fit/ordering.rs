//! Puts the training rows in the orders that steps ask for.

use arrow_array::Array;
use rayon::prelude::*;

use super::table::Table;
use crate::error::{Context, Reason, Result};
use crate::frame::{Missing, OrderKey, OrderReader};
use crate::spec::Blueprint;
use crate::steps::{Order, Sequence};
use crate::transform::Input;

/// A column that orders the rows.
pub(super) struct OrderColumn {
    pub input: Input,
    reader: OrderReader,
    keys: Vec<OrderKey>,
}

impl OrderColumn {
    /// Each that `blueprint` names, with no rows.
    pub fn all(blueprint: &Blueprint) -> Vec<Self> {
        let column = |(step, order): (usize, &Order)| {
            let Order::Column(name) = order else { return None };
            let input = Input { name: name.clone(), step, made_from: None, had_leading_zeros: false };
            let reader = OrderReader::new(blueprint.time_formats().of(name).cloned());
            Some(Self { input, reader, keys: Vec::new() })
        };
        blueprint.orders().into_iter().filter_map(column).collect()
    }

    /// Takes in the next rows.
    pub fn read(&mut self, cells: &dyn Array, missing: &Missing) -> Result<()> {
        self.reader.read(cells, missing).map(|keys| self.keys.extend(keys))
    }

    /// Its memory once it has read so many more `rows`.
    pub fn bytes_after(&self, rows: usize) -> usize {
        (self.keys.len() + rows) * size_of::<OrderKey>()
    }
}

/// The rows of `table` in this `order`. A shuffle is drawn from `seed`.
pub(super) fn sequence(table: &Table, order: &Order, columns: &[OrderColumn], seed: u64) -> Result<Sequence> {
    let count = u32::try_from(table.rows).context(Reason::LimitExceeded, "over 2^32 rows cannot be put in order")?;
    let mut rows: Vec<u32> = (0..count).collect();
    let column = columns.iter().find(|column| matches!(order, Order::Column(name) if *name == column.input.name));
    let ties = column.map(|OrderColumn { keys, .. }| {
        rows.par_sort_by_key(|&row| keys[row as usize]);
        let tied = rows.windows(2).map(|pair| keys[pair[0] as usize] == keys[pair[1] as usize]);
        [false].into_iter().chain(tied).collect()
    });
    if *order == Order::Shuffle {
        fastrand::Rng::with_seed(seed).shuffle(&mut rows);
    }
    let in_order = |values: &[f64]| rows.iter().take(values.len()).map(|&row| values[row as usize]).collect();
    let labels = in_order(&table.labels(0..table.rows)?);
    let weights = in_order(&table.weights(0..table.rows)?);
    Ok(Sequence { rows, labels, weights, ties })
}
