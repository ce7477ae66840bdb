//! Whether many small categories, none of which says anything alone, keep to one of two samples.
//!
//! If both samples are of one population, a category's t rows fall into them as t tosses of one
//! coin. So the mean, variance and skew of its deviance from that coin are known exactly, however
//! small t is, and the sum over categories can be held against them.

use super::divergence::{Bin, Divergence, ENOUGH_ROWS, Look};

/// A small category has no real chance of more rows than this in the smaller sample.
const MOST_ROWS: u64 = 100;

/// The divergence within the small ones of `categories`, which lists each pair of counts with how
/// many categories have it. Those that training lacked are left out, since traffic does not name them.
pub fn clumping(categories: &[(Bin, u64)], sizes: Bin) -> Divergence {
    let training_is_smaller = sizes.0 < sizes.1;
    let chance = sizes.smaller() as f64 / (sizes.0 + sizes.1) as f64;
    let total = |&(bin, _): &(Bin, u64)| bin.0 + bin.1;
    // With fewer than three rows, one of them in training, a line passes through every outcome.
    let is_small =
        |entry: &(Bin, u64)| entry.0.0 > 0 && total(entry) >= 3 && total(entry) as f64 * chance < ENOUGH_ROWS;
    let mut small: Vec<(Bin, u64)> = categories.iter().copied().filter(is_small).collect();
    small.sort_unstable_by_key(|entry| (total(entry), entry.0));

    let mut excess = 0.0;
    let mut variance = 0.0;
    let mut third_moment = 0.0;
    for alike in small.chunk_by(|a, b| total(a) == total(b)) {
        let rows = total(&alike[0]);
        let tosses = Tosses::new(rows, chance, if training_is_smaller { 0 } else { rows });
        let mut count = 0.0;
        for &(bin, categories) in alike {
            excess += categories as f64 * tosses.excess(if training_is_smaller { bin.0 } else { bin.1 });
            count += categories as f64;
        }
        variance += count * tosses.mean(|heads| tosses.excess(heads).powi(2));
        third_moment += count * tosses.mean(|heads| tosses.excess(heads).powi(3));
    }
    if variance == 0.0 {
        return Divergence::default();
    }
    // Cornish and Fisher's quantile. The skew matters where one coincidence would outweigh the rest.
    let z = Look::Further.confidence();
    let allowance = z * variance.sqrt() + (z * z - 1.0) / 6.0 * third_moment.max(0.0) / variance;
    let raw_psi = excess * sizes.psi_unit();
    Divergence::new(raw_psi, raw_psi / 8.0, allowance * sizes.psi_unit())
}

/// How a category's rows may fall. Heads are those in the smaller sample.
struct Tosses {
    rows: u64,
    chance: f64,
    /// The probability of each number of heads.
    probabilities: Vec<f64>,
    /// The line that best predicts the deviance from the heads. The sizes of the samples fix the sum
    /// of the heads, so that part of it says nothing.
    intercept: f64,
    slope: f64,
}

impl Tosses {
    /// Given that the heads are not `excluded`, which would leave training without the category.
    fn new(rows: u64, chance: f64, excluded: u64) -> Self {
        let mut probability = 1.0;
        let mut probabilities = Vec::new();
        for heads in 0..=rows.min(MOST_ROWS) {
            probabilities.push(if heads == excluded { 0.0 } else { probability });
            probability *= (rows - heads) as f64 / (heads + 1) as f64 * chance / (1.0 - chance);
        }
        let whole: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|probability| *probability /= whole);

        let tosses = Self { rows, chance, probabilities, intercept: 0.0, slope: 0.0 };
        let expected = tosses.mean(|heads| heads as f64);
        let gap = |heads| heads as f64 - expected;
        let slope = tosses.mean(|heads| gap(heads) * tosses.deviance(heads)) / tosses.mean(|heads| gap(heads).powi(2));
        Self { intercept: tosses.mean(|heads| tosses.deviance(heads)) - slope * expected, slope, ..tosses }
    }

    fn mean(&self, of: impl Fn(u64) -> f64) -> f64 {
        self.probabilities.iter().zip(0..).map(|(probability, heads)| probability * of(heads)).sum()
    }

    fn deviance(&self, heads: u64) -> f64 {
        let term = |count: u64, chance: f64| match count as f64 {
            0.0 => 0.0,
            count => 2.0 * count * (count / (chance * self.rows as f64)).ln(),
        };
        term(heads, self.chance) + term(self.rows - heads, 1.0 - self.chance)
    }

    fn excess(&self, heads: u64) -> f64 {
        self.deviance(heads) - self.intercept - self.slope * heads as f64
    }
}
