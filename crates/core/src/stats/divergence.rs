//! How far apart two samples are, beyond what sampling alone would make them.

/// A bin needs about this many rows in the smaller sample for its share to mean much.
const ENOUGH_ROWS: f64 = 10.0;
/// The standard normal quantile at 99.9%: one column in a thousand looks drifted by chance.
const CONFIDENCE: f64 = 3.09;

/// One bin's rows in the training sample and in the other.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bin(pub u64, pub u64);

impl std::ops::AddAssign for Bin {
    fn add_assign(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1 + other.1);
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

/// Two samples, sorted into common bins.
#[derive(Debug)]
pub struct Comparison {
    sizes: Bin,
    bins: Vec<Bin>,
}

impl Comparison {
    /// Starts on samples of these sizes, neither of them empty.
    pub fn new(sizes: Bin) -> Self {
        Self { sizes, bins: Vec::new() }
    }

    /// Whether `bin` is large enough to stand alone. Both samples count alike, because choosing
    /// bins by one sample's luck would itself look like drift.
    pub fn is_large(&self, bin: Bin) -> bool {
        let (p, q) = self.shares(bin);
        p.midpoint(q) * self.smaller() >= ENOUGH_ROWS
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
    ///
    /// For two samples of one population, PSI is about χ²(bins − 1)·(1/n + 1/m), and the
    /// Jensen-Shannon divergence an eighth of that. The 99.9th percentile of this is taken off.
    pub fn divergence(&self) -> Divergence {
        // The same small share joins both sides, so that an empty bin is finite and an equal one is zero.
        let floor = 0.5 / self.smaller();
        let mut raw_psi = 0.0;
        let mut js = 0.0;
        for &bin in &self.bins {
            let (p, q) = self.shares(bin);
            raw_psi += (q - p) * ((q + floor) / (p + floor)).ln();
            let term = |share: f64| if share > 0.0 { share * (share / p.midpoint(q)).ln() / 2.0 } else { 0.0 };
            js += term(p) + term(q);
        }
        let freedom = self.bins.len().saturating_sub(1).max(1) as f64;
        // Wilson and Hilferty's cube-root approximation of the χ² quantile.
        let spread = 2.0 / (9.0 * freedom);
        let chi_square = freedom * (1.0 - spread + CONFIDENCE * spread.sqrt()).powi(3);
        let noise = chi_square * (1.0 / self.sizes.0 as f64 + 1.0 / self.sizes.1 as f64);
        Divergence {
            psi: (raw_psi - noise).max(0.0),
            raw_psi,
            js_distance: ((js - noise / 8.0).max(0.0) / std::f64::consts::LN_2).sqrt(),
        }
    }

    fn shares(&self, bin: Bin) -> (f64, f64) {
        (bin.0 as f64 / self.sizes.0 as f64, bin.1 as f64 / self.sizes.1 as f64)
    }

    fn smaller(&self) -> f64 {
        self.sizes.0.min(self.sizes.1) as f64
    }
}
