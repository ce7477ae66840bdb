//! Puts the training rows in the orders that steps ask for.

use arrow_array::Array;
use rayon::prelude::*;

use super::table::Table;
use crate::error::{Context, Reason, Result};
use crate::frame::{Missing, OrderKey, OrderReader, earlier_by};
use crate::spec::{Blueprint, Spec};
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

/// The rows of `table` in this `order`. A shuffle is drawn from the folds' seed.
pub(super) fn sequence(table: &Table, order: &Order, columns: &[OrderColumn], spec: &Spec) -> Result<Sequence> {
    let count = u32::try_from(table.rows).context(Reason::LimitExceeded, "over 2^32 rows cannot be put in order")?;
    let mut rows: Vec<u32> = (0..count).collect();
    let column = columns.iter().find(|column| matches!(order, Order::Column(name) if *name == column.input.name));
    let known = column.map(|OrderColumn { keys, .. }| {
        rows.par_sort_by_key(|&row| keys[row as usize]);
        let delay = spec.timeline().map(|timeline| timeline.length(timeline.label_delay));
        let mut known = 0;
        let known_before = |&row: &u32| {
            let time = delay.map_or(keys[row as usize], |delay| earlier_by(keys[row as usize], delay));
            known += rows[known..].iter().take_while(|&&earlier| keys[earlier as usize] < time).count();
            known as u32
        };
        rows.iter().map(known_before).collect()
    });
    if *order == Order::Shuffle {
        fastrand::Rng::with_seed(spec.folds.seed).shuffle(&mut rows);
    }
    let in_order = |values: &[f64]| rows.iter().take(values.len()).map(|&row| values[row as usize]).collect();
    let [labels, weights] = table.labelled(0..table.rows, false)?.map(|values| in_order(&values));
    Ok(Sequence { rows, labels, weights, known })
}
