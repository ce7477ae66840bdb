//! Count, mean, spread and range.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

/// The first two moments and the range of a column, ignoring missing values.
///
/// Values are scaled by a power of two before they are squared, so that neither 1e308 nor 1e-308
/// overflows or vanishes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    /// How many values were present. The other fields are zero if none was.
    pub count: u64,
    /// Their mean.
    pub mean: f64,
    /// Their population standard deviation.
    pub deviation: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
}

/// Whether a `spread` among values of this `size` is no more than rounding makes.
pub fn is_rounding_noise(spread: f64, size: f64) -> bool {
    spread <= 8.0 * f64::EPSILON * size.abs()
}

impl Moments {
    /// The moments of `values`.
    pub fn of(values: &[f64]) -> Self {
        two_passes(values)
    }

    /// The moments of `count` values that are all `value`.
    pub fn repeated(value: f64, count: u64) -> Self {
        if count == 0 { Self::default() } else { Self { count, mean: value, deviation: 0.0, min: value, max: value } }
    }

    /// Whether all values are the same, but for rounding.
    pub fn is_constant(&self) -> bool {
        is_rounding_noise(self.max - self.min, self.size())
    }

    /// The least and the greatest.
    pub fn range(&self) -> [f64; 2] {
        [self.min, self.max]
    }

    /// The moments of the values above the least, which so many `rows` have. The range stays.
    pub fn above_least(&self, rows: u64) -> Self {
        let count = self.count.saturating_sub(rows);
        if count == 0 {
            return Self::default();
        }
        let shrink = self.shrink();
        let share = count as f64 / self.count as f64;
        let gap = (self.mean * shrink - self.min * shrink) / share;
        let variance = (self.deviation * shrink).powi(2) / share - (1.0 - share) * gap * gap;
        Self { count, mean: (self.min * shrink + gap) / shrink, deviation: variance.max(0.0).sqrt() / shrink, ..*self }
    }

    pub(super) fn size(&self) -> f64 {
        self.min.abs().max(self.max.abs())
    }

    /// A power of two that brings the values near 1.
    fn shrink(&self) -> f64 {
        libm::scalbn(1.0, -libm::ilogb(self.size()).clamp(-1000, 1000))
    }

    /// Takes in the moments of other values, by the pairwise update of Chan, Golub and LeVeque.
    pub fn absorb(&mut self, later: Self) {
        if self.count == 0 || later.count == 0 {
            *self = if later.count == 0 { *self } else { later };
            return;
        }
        let earlier = *self;
        self.count += later.count;
        self.min = self.min.min(later.min);
        self.max = self.max.max(later.max);
        let shrink = self.shrink();
        let share = |part: &Self| part.count as f64 / self.count as f64;
        let spread = |part: &Self| share(part) * (part.deviation * shrink) * (part.deviation * shrink);
        let gap = later.mean * shrink - earlier.mean * shrink;
        let variance = spread(&earlier) + spread(&later) + share(&earlier) * share(&later) * gap * gap;
        self.mean = (earlier.mean * shrink + gap * share(&later)) / shrink;
        self.deviation = variance.sqrt() / shrink;
    }
}

/// Sums run in this many independent lanes, which fixes their order whatever the vector width.
const LANES: usize = 8;

#[inline(always)]
fn fold_lanes(values: &[f64], start: f64, step: impl Fn(f64, f64) -> f64) -> [f64; LANES] {
    let mut lanes = [start; LANES];
    let (chunks, rest) = values.as_chunks::<LANES>();
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| step(lanes[lane], chunk[lane]));
    }
    lanes.iter_mut().zip(rest).for_each(|(lane, &x)| *lane = step(*lane, x));
    lanes
}

#[inline(always)]
fn sum_present(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    fold_lanes(values, 0.0, |sum, x| sum + if x.is_nan() { 0.0 } else { term(x) }).iter().sum()
}

#[multiversion(targets = "simd")]
fn two_passes(values: &[f64]) -> Moments {
    let count = values.iter().filter(|x| !x.is_nan()).count();
    if count == 0 {
        return Moments::default();
    }
    let least = fold_lanes(values, f64::MAX, |least, x| if x < least { x } else { least });
    let most = fold_lanes(values, f64::MIN, |most, x| if x > most { x } else { most });
    let min = least.into_iter().fold(f64::MAX, f64::min);
    let max = most.into_iter().fold(f64::MIN, f64::max);
    let range = Moments { count: count as u64, min, max, ..Moments::default() };
    let shrink = range.shrink();
    // Summing distances from a value that is there makes the mean of a constant exact.
    let origin = if min.abs() < max.abs() { min } else { max } * shrink;
    let mean = origin + sum_present(values, |x| x * shrink - origin) / count as f64;
    let variance = sum_present(values, |x| (x * shrink - mean) * (x * shrink - mean)) / count as f64;
    Moments { mean: mean / shrink, deviation: variance.sqrt() / shrink, ..range }
}
