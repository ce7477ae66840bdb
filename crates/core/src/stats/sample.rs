//! A small repeatable sample of a column, from which its histogram's bins are chosen.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::cuts::Tallies;
use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;

/// One row from each stretch of equal length, picked by a hash of its position so that periodic
/// data does not alias.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sample {
    stretch: usize,
    left_out: Vec<f64>,
    values: Vec<f64>,
}

impl Sample {
    /// An empty sample of about `size` values, from a column in which so many are `present` and not `left_out`.
    pub fn new(size: usize, present: u64, left_out: &[f64]) -> Self {
        Self { stretch: (present as usize).div_ceil(size).max(1), left_out: left_out.to_vec(), values: Vec::new() }
    }

    /// The values drawn.
    pub fn into_tallies(mut self) -> Tallies {
        // As integers in the same order, they sort without branches. Flipping twice restores them.
        let flip = |bits: &mut i64| *bits ^= ((*bits >> 63) as u64 >> 1) as i64;
        let keys: &mut [i64] = bytemuck::cast_slice_mut(&mut self.values);
        keys.iter_mut().for_each(flip);
        keys.sort_unstable();
        keys.iter_mut().for_each(flip);
        self.values.into_iter().map(|value| (value, 1)).collect()
    }
}

impl Summary for Sample {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let values = rows.columns[0].numbers();
        let stretches = rows.first / self.stretch..(rows.first + values.len()).div_ceil(self.stretch);
        let offset = |at: usize| match self.stretch {
            1 => 0,
            stretch => (XxHash3_64::oneshot(&(at as u64).to_le_bytes()) % stretch as u64) as usize,
        };
        let drawn = stretches
            .map(|at| at * self.stretch + offset(at))
            .filter_map(|row| values.get(row.checked_sub(rows.first)?));
        self.values.extend(drawn.filter(|x| !x.is_nan() && !self.left_out.contains(x)));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.values.extend(later.values);
    }
}
