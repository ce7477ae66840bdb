//! How far apart two samples are, beyond what sampling alone would make them.

use std::f64::consts::{LN_2, SQRT_2};

use super::cuts::NARROWING;
use super::moments::Moments;

/// A bin needs about this many rows in the smaller sample for its share to mean much.
pub(super) const ENOUGH_ROWS: f64 = 10.0;
/// A value with this share of a column's rows can hide what happens to the rest.
pub const DOMINANT_SHARE: f64 = 0.2;

/// One bin's rows in the training sample and in the other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bin(pub u64, pub u64);

impl std::ops::AddAssign for Bin {
    fn add_assign(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1 + other.1);
    }
}

/// It stops at zero, since an imported distribution may count anything.
impl std::ops::Sub for Bin {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0), self.1.saturating_sub(other.1))
    }
}

impl std::iter::Sum for Bin {
    fn sum<I: Iterator<Item = Self>>(bins: I) -> Self {
        bins.fold(Self::default(), |total, bin| Self(total.0 + bin.0, total.1 + bin.1))
    }
}

impl Bin {
    /// Its share of each of two samples of these `sizes`.
    pub fn shares(self, sizes: Self) -> (f64, f64) {
        (self.0 as f64 / sizes.0 as f64, self.1 as f64 / sizes.1 as f64)
    }

    /// The mean of those. Both samples count alike, because choosing bins by one sample's luck
    /// would itself look like drift.
    pub fn mean_share(self, sizes: Self) -> f64 {
        let (p, q) = self.shares(sizes);
        p.midpoint(q)
    }

    /// The rows of the sample that has fewer.
    pub fn smaller(self) -> u64 {
        self.0.min(self.1)
    }

    /// For samples of these sizes, the PSI that one unit of χ² makes: 1/n + 1/m.
    pub(super) fn psi_unit(self) -> f64 {
        1.0 / self.0 as f64 + 1.0 / self.1 as f64
    }
}

/// Which comparison of a column this is. Each has its own chance of a false alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// One column in a thousand looks drifted by chance.
    First,
    /// One in ten thousand does.
    Further,
}

impl Look {
    /// The standard normal quantile that leaves that chance.
    pub(super) fn confidence(self) -> f64 {
        match self {
            Self::First => 3.09,
            Self::Further => 3.72,
        }
    }

    /// The quantile of χ², by Wilson and Hilferty's cube-root approximation.
    fn chi_square(self, freedom: usize) -> f64 {
        let spread = 2.0 / (9.0 * freedom as f64);
        freedom as f64 * (1.0 - spread + self.confidence() * spread.sqrt()).powi(3)
    }
}

/// The distance between two samples.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Divergence {
    /// The population stability index, less the part that sampling could explain.
    pub psi: f64,
    /// The index before that allowance.
    pub raw_psi: f64,
    /// The Jensen-Shannon distance in base 2, from 0 to 1, with the same allowance.
    pub js_distance: f64,
}

impl Divergence {
    /// From the index, the Jensen-Shannon divergence, and the index that chance could give. By
    /// chance the divergence is an eighth of the index.
    pub(super) fn new(raw_psi: f64, js: f64, allowance: f64) -> Self {
        let js_distance = ((js - allowance / 8.0).clamp(0.0, LN_2) / LN_2).sqrt();
        Self { psi: (raw_psi - allowance).max(0.0), raw_psi, js_distance }
    }

    /// The least that samples with these moments can be apart, whatever their shapes.
    ///
    /// With a gap a between the means, let d² = a² / (a² + 2σ₁² + 2σ₂²). By Cauchy and Schwarz, d² is
    /// at most the triangular discrimination ½·Σ(p − q)²/(p + q). So the samples are no closer than
    /// two bins whose shares are (1 ± d)/2 in one and the reverse in the other.
    pub fn of_moments(before: Moments, after: Moments) -> Self {
        let sizes = Bin(before.count, after.count);
        // In this unit nothing overflows, and a gap that float32 could have made is left out.
        let unit = before.size().max(after.size());
        let gap = (after.mean / unit - before.mean / unit).abs() - 2.0 * NARROWING;
        if sizes.smaller() == 0 || unit == 0.0 || gap <= 0.0 {
            return Self::default();
        }
        let d = gap / gap.hypot(SQRT_2 * (before.deviation / unit).hypot(after.deviation / unit));
        let more = (1.0 + d) / 2.0;
        let less = (1.0 - d) / 2.0;
        measure(&[(more, less), (less, more)], sizes, Look::Further, 1.0)
    }

    /// This, unless `other` shows more.
    pub fn or_worse(self, other: Self) -> Self {
        let js_distance = self.js_distance.max(other.js_distance);
        Self { js_distance, ..if other.psi > self.psi { other } else { self } }
    }

    /// What it adds to a column's, if it is that of a `part` of samples of these `sizes`. A part
    /// counts as at least half of the column.
    pub fn of_part(self, part: Bin, sizes: Bin) -> Self {
        let share = part.mean_share(sizes).max(0.5);
        Self { psi: share * self.psi, raw_psi: share * self.raw_psi, js_distance: share.sqrt() * self.js_distance }
    }
}

/// Two samples, sorted into common bins.
#[derive(Debug)]
pub struct Comparison {
    sizes: Bin,
    /// The rows of the smaller sample that a large bin has.
    enough: f64,
    bins: Vec<Bin>,
}

impl Comparison {
    /// Starts on samples of these sizes, neither of them empty.
    pub fn new(sizes: Bin) -> Self {
        Self { sizes, enough: ENOUGH_ROWS, bins: Vec::new() }
    }

    /// The same for samples that may be too small to fill two bins, and can still lie wholly apart.
    pub fn of_few(sizes: Bin) -> Self {
        Self { enough: ENOUGH_ROWS.min(sizes.smaller() as f64 / 3.0), ..Self::new(sizes) }
    }

    /// Whether `bin` is large enough to stand alone.
    pub fn is_large(&self, bin: Bin) -> bool {
        bin.mean_share(self.sizes) * self.sizes.smaller() as f64 >= self.enough
    }

    /// Adds a bin.
    pub fn push(&mut self, bin: Bin) {
        if bin.0 + bin.1 > 0 {
            self.bins.push(bin);
        }
    }

    /// Adds neighbouring bins, joining each to the next until it is large.
    pub fn push_ordered(&mut self, bins: impl IntoIterator<Item = Bin>) {
        let mut joined = Bin::default();
        for bin in bins {
            joined += bin;
            if self.is_large(joined) {
                self.push(std::mem::take(&mut joined));
            }
        }
        self.push(joined);
    }

    /// Measures the distance.
    pub fn divergence(&self, look: Look) -> Divergence {
        self.dispersed_divergence(look, 1.0)
    }

    /// The same, where rows move between bins together, so that counts vary `dispersion` times as much.
    pub fn dispersed_divergence(&self, look: Look, dispersion: f64) -> Divergence {
        let shares: Vec<_> = self.bins.iter().map(|bin| bin.shares(self.sizes)).collect();
        measure(&shares, self.sizes, look, dispersion)
    }
}

/// For two samples of one population, PSI is about χ²(bins − 1)·(1/n + 1/m). A high quantile of
/// that is the allowance.
fn measure(shares: &[(f64, f64)], sizes: Bin, look: Look, dispersion: f64) -> Divergence {
    // The same small share joins both sides, so that an empty bin is finite and an equal one is zero.
    let floor = 0.5 / sizes.smaller() as f64;
    let mut raw_psi = 0.0;
    let mut js = 0.0;
    for &(p, q) in shares {
        raw_psi += (q - p) * ((q + floor) / (p + floor)).ln();
        let term = |share: f64| if share > 0.0 { share * (share / p.midpoint(q)).ln() / 2.0 } else { 0.0 };
        js += term(p) + term(q);
    }
    Divergence::new(raw_psi, js, dispersion * look.chi_square(shares.len().saturating_sub(1).max(1)) * sizes.psi_unit())
}
