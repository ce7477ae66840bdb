//! Quantiles: exact for a million values, and nearly so in little memory beyond.

use serde::{Deserialize, Serialize};

use super::moments::is_rounding_noise;
use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;

/// Values are kept as they are up to this count.
const EXACT: usize = 1 << 20;
/// The most values that a higher level keeps.
const LEVEL: usize = 1 << 16;

/// A stack of levels, where a value on level `l` stands for 2^`l` rows.
///
/// A full level is sorted and every second value moves up, which shifts any rank by at most one
/// value of that level. A level thus costs under 2^-16 of the rows in rank, and the error stays
/// below 0.1% for any count that fits in 64 bits.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Quantiles {
    levels: Vec<Vec<f64>>,
}

impl Quantiles {
    /// The most memory that summarising `rows` values takes.
    pub fn bytes(rows: usize) -> usize {
        2 * rows.min(2 * EXACT) * size_of::<f64>()
    }

    /// The quantiles at `shares`, interpolated linearly as NumPy does. `None` without values.
    pub fn at(&self, shares: &[f64]) -> Option<Vec<f64>> {
        let mut ranked: Vec<(f64, u64)> = (self.levels.iter().zip(0..))
            .flat_map(|(values, level)| values.iter().map(move |&x| (x, 1 << level)))
            .collect();
        ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut total = 0;
        for (_, weight) in &mut ranked {
            total += *weight;
            *weight = total;
        }
        let last = total.checked_sub(1)?;
        let value = |rank: u64| ranked[ranked.partition_point(|&(_, end)| end <= rank.min(last))].0;
        let quantile = |share: &f64| {
            let rank = share * last as f64;
            let low = value(rank as u64);
            let high = value(rank as u64 + 1);
            let part = rank.fract();
            // Working from the nearer end, as NumPy does, keeps the result between the two.
            if part < 0.5 { low + (high - low) * part } else { high - (high - low) * (1.0 - part) }
        };
        Some(shares.iter().map(quantile).collect())
    }

    /// The nearest values below and above `x` that differ from it by more than rounding.
    pub fn neighbours(&self, x: f64) -> [Option<f64>; 2] {
        let others = || self.levels.iter().flatten().copied().filter(|&other| !is_rounding_noise((other - x).abs(), x));
        [others().filter(|&other| other < x).reduce(f64::max), others().filter(|&other| other > x).reduce(f64::min)]
    }

    fn add(&mut self, level: usize, values: impl Iterator<Item = f64>) {
        if self.levels.len() <= level {
            self.levels.resize(level + 1, Vec::new());
        }
        let kept = &mut self.levels[level];
        kept.extend(values);
        if kept.len() > if level == 0 { EXACT } else { LEVEL } {
            kept.sort_by(f64::total_cmp);
            let odd = kept.split_off(kept.len() & !1);
            let pairs = std::mem::replace(kept, odd);
            // Alternating by level keeps the errors from all leaning one way.
            self.add(level + 1, pairs.into_iter().skip(level % 2).step_by(2));
        }
    }
}

impl Summary for Quantiles {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.add(0, rows.columns[0].numbers().iter().copied().filter(|x| !x.is_nan()));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        for (level, values) in later.levels.into_iter().enumerate() {
            self.add(level, values.into_iter());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Column;

    fn summary(values: Vec<f64>) -> Quantiles {
        let mut quantiles = Quantiles::default();
        for block in values.chunks(8192) {
            quantiles.accumulate(&Rows { columns: &[Column::Numbers(block.into())], ..Rows::default() }).unwrap();
        }
        quantiles
    }

    fn shuffled_ranks(count: u32) -> Vec<f64> {
        let mut values: Vec<f64> = (0..count).map(f64::from).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut values);
        values
    }

    #[test]
    fn a_million_values_are_exact() {
        let found = summary(shuffled_ranks(1_000_000)).at(&[0.0, 0.25, 0.5, 1.0]).unwrap();
        assert_eq!(found, [0.0, 249_999.75, 499_999.5, 999_999.0]);
    }

    #[test]
    fn beyond_that_ranks_are_within_a_thousandth() {
        let quantiles = summary(shuffled_ranks(2_500_000));
        assert!(quantiles.levels.len() > 1);
        let shares = [0.01, 0.25, 0.5, 0.99];
        for (found, share) in quantiles.at(&shares).unwrap().iter().zip(shares) {
            assert!((found / 2_500_000.0 - share).abs() < 1e-3, "{found} at {share}");
        }
    }
}
