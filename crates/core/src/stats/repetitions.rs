//! How often each number occurs.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;

/// The counts are exact up to this many distinct values.
const EXACT: usize = 1 << 20;

/// The count of each value, by its bits.
///
/// Beyond [`EXACT`] values, only the commoner half is kept. Each that goes had under a 500,000th of
/// the rows, so a value that is at all frequent stays.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Repetitions(HashMap<u64, u64>);

impl Repetitions {
    /// The most memory that summarising `rows` values takes.
    pub fn bytes(rows: usize) -> usize {
        // A table is up to half empty, and is copied as it grows.
        3 * rows.min(EXACT) * size_of::<(u64, u64)>()
    }

    /// The value that occurs most; of several, the least.
    pub fn most_frequent(&self) -> Option<f64> {
        self.0.iter().map(|(&bits, &count)| (bits, count)).min_by(commoner_first).map(|(bits, _)| f64::from_bits(bits))
    }

    fn add(&mut self, counts: impl Iterator<Item = (u64, u64)>) {
        counts.for_each(|(bits, count)| *self.0.entry(bits).or_default() += count);
        if self.0.len() > EXACT {
            let mut all: Vec<(u64, u64)> = self.0.drain().collect();
            all.select_nth_unstable_by(EXACT / 2, commoner_first);
            self.0.extend(all.into_iter().take(EXACT / 2));
        }
    }
}

fn commoner_first(a: &(u64, u64), b: &(u64, u64)) -> Ordering {
    b.1.cmp(&a.1).then(f64::from_bits(a.0).total_cmp(&f64::from_bits(b.0)))
}

impl Summary for Repetitions {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        // Adding zero gives −0.0 the bits of 0.0.
        self.add(rows.columns[0].numbers().iter().filter(|x| !x.is_nan()).map(|x| ((x + 0.0).to_bits(), 1)));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.add(later.0.into_iter());
    }
}
