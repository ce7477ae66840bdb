//! A small repeatable sample of a column, from which its histogram's bins are chosen.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;

/// One row from each stretch of equal length, picked by a hash of its position so that periodic
/// data does not alias.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sample {
    stretch: usize,
    values: Vec<f64>,
}

impl Sample {
    /// An empty sample of about `size` values, from a column in which so many are `present`.
    pub fn new(size: usize, present: u64) -> Self {
        Self { stretch: (present as usize).div_ceil(size).max(1), values: Vec::new() }
    }

    /// The values drawn, sorted.
    pub fn into_sorted(mut self) -> Vec<f64> {
        // As integers in the same order, they sort without branches. Flipping twice restores them.
        let flip = |bits: &mut i64| *bits ^= ((*bits >> 63) as u64 >> 1) as i64;
        let keys: &mut [i64] = bytemuck::cast_slice_mut(&mut self.values);
        keys.iter_mut().for_each(flip);
        keys.sort_unstable();
        keys.iter_mut().for_each(flip);
        self.values
    }
}

impl Summary for Sample {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let values = rows.columns[0].numbers();
        let stretches = rows.first / self.stretch..(rows.first + values.len()).div_ceil(self.stretch);
        let drawn = stretches
            .map(|at| {
                at * self.stretch + (XxHash3_64::oneshot(&(at as u64).to_le_bytes()) % self.stretch as u64) as usize
            })
            .filter_map(|row| values.get(row.checked_sub(rows.first)?));
        self.values.extend(drawn.filter(|x| !x.is_nan()));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.values.extend(later.values);
    }
}
