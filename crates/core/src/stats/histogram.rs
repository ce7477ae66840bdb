//! Counts of a column's values on bins chosen in training.

use serde::{Deserialize, Serialize};

use super::cuts::{Edges, NARROWING, Tallies};
use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;
use crate::frame::count_where;

/// Up to this many edges, one vectorised sweep for each beats a search for each value.
const SWEPT: usize = 32;

/// Counts for: below the first edge, at the first edge, up to and including each further edge,
/// and above the last. The first and last edges are the training range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    edges: Vec<f64>,
    counts: Vec<u64>,
}

impl Histogram {
    /// An empty histogram over `range`, for a column of which `sample` was drawn. Its common values
    /// have bins of their own, and the others about so many `bins`.
    pub fn with_bins_for(sample: &Tallies, range: [f64; 2], bins: usize, style: Edges) -> Self {
        Self::empty(sample.edges(range, bins, style))
    }

    fn empty(edges: Vec<f64>) -> Self {
        Self { counts: vec![0; edges.len() + 2], edges }
    }

    /// The values of both, on the edges of both. Neither may have a value outside its range.
    ///
    /// Each value is taken to lie at the top of its bin, so a count up to any edge is out by at
    /// most one bin of the other histogram.
    pub fn overlaid(&self, other: &Self) -> Self {
        let tops: Tallies = self.tops().chain(other.tops()).collect();
        Self::empty(tops.iter().map(|(edge, _)| edge).collect()).filled(&tops)
    }

    /// The same values in fewer bins, as [`Self::with_bins_for`] would choose them. All lie in `range`.
    pub fn coarsened(&self, range: [f64; 2], bins: usize, style: Edges) -> Self {
        let tops: Tallies = self.tops().collect();
        Self::with_bins_for(&tops, range, bins, style).filled(&tops)
    }

    /// Each bin that has values: its upper edge and its count.
    fn tops(&self) -> impl Iterator<Item = (f64, u64)> {
        self.edges.iter().copied().zip(self.counts.iter().copied().skip(1)).filter(|&(_, count)| count > 0)
    }

    fn filled(mut self, tallies: &Tallies) -> Self {
        for (value, count) in tallies.iter() {
            let bin = self.bin_of(value);
            self.counts[bin] += count;
        }
        self
    }

    /// The bin of a `value` that is in the range.
    pub fn bin_of(&self, value: f64) -> usize {
        1 + self.edges.partition_point(|&edge| edge < value)
    }

    /// The one value that a `bin` can hold, if it is that narrow.
    pub fn value_of(&self, bin: usize) -> Option<f64> {
        let top = *self.edges.get(bin.checked_sub(1)?)?;
        let bottom = if bin == 1 { top } else { self.edges[bin - 2].next_up() };
        (top - bottom <= 3.0 * NARROWING * top.abs()).then(|| bottom.midpoint(top))
    }

    /// The histogram with these `edges` and `counts`, if it has a count for each bin.
    pub(crate) fn from_parts(edges: Vec<f64>, counts: Vec<u64>) -> Option<Self> {
        (counts.len() == edges.len() + 2).then_some(Self { edges, counts })
    }

    /// An empty histogram on the same bins.
    pub fn blank(&self) -> Self {
        Self::empty(self.edges.clone())
    }

    /// The edges, ascending.
    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    /// The counts, two more than the edges.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// How many values lay outside the training range.
    pub fn outside(&self) -> u64 {
        self.counts.first().into_iter().chain(self.counts.last()).sum()
    }

    /// Counts the values that are present.
    pub fn add(&mut self, values: &[f64]) {
        let Some(first) = self.edges.first() else { return };
        let bounds = [first.next_down()].into_iter().chain(self.edges.iter().copied()).chain([f64::MAX]);
        if self.edges.len() > SWEPT {
            return count_by_search(values, &bounds.collect::<Vec<_>>(), &mut self.counts);
        }
        // A tile stays in the first-level cache for all its sweeps.
        for tile in values.chunks(2048) {
            let mut below = 0;
            for (count, bound) in self.counts.iter_mut().zip(bounds.clone()) {
                let within = count_where(tile, |x| x <= bound);
                *count += within.saturating_sub(below);
                below = within;
            }
        }
    }
}

/// Counts each value at the first of `bounds` that is no less. Several binary searches go in
/// step, so that the processor overlaps their waits.
fn count_by_search(values: &[f64], bounds: &[f64], counts: &mut [u64]) {
    const LANES: usize = 8;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f64::NAN));
    for chunk in chunks.iter().chain([&last]) {
        let mut places = [0; LANES];
        let mut span = bounds.len();
        while span > 1 {
            let half = span / 2;
            for (place, &x) in places.iter_mut().zip(chunk) {
                *place = std::hint::select_unpredictable(bounds[*place + half - 1] < x, *place + half, *place);
            }
            span -= half;
        }
        places.iter().zip(chunk).for_each(|(&place, x)| counts[place] += u64::from(!x.is_nan()));
    }
}

impl Summary for Histogram {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.add(rows.columns[0].numbers());
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.counts.iter_mut().zip(later.counts).for_each(|(count, more)| *count += more);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skewed(seed: u64, count: usize) -> Vec<f64> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..count).map(|_| if rng.bool() { 0.0 } else { (rng.f64() * seed as f64).exp() }).collect()
    }

    fn range(values: &[f64]) -> [f64; 2] {
        [f64::min, f64::max].map(|extreme| values.iter().copied().fold(values[0], extreme))
    }

    fn histogram(values: &[f64], bins: usize) -> Histogram {
        let sample = values.iter().map(|&value| (value, 1)).collect();
        let mut histogram = Histogram::with_bins_for(&sample, range(values), bins, Edges::Exact);
        histogram.add(values);
        histogram
    }

    #[test]
    fn many_bins_count_as_few_do() {
        let mut fine = histogram(&skewed(3, 1000), 200).blank();
        let values = [skewed(4, 1003), vec![f64::NAN, -1.0, f64::MAX]].concat();
        fine.add(&values);
        let up_to = |edge: f64| values.iter().filter(|&&x| x <= edge).count() as u64;
        for (at, &edge) in fine.edges.iter().enumerate() {
            assert_eq!(fine.counts[..at + 2].iter().sum::<u64>(), up_to(edge));
        }
        assert_eq!((fine.counts[0], fine.counts.iter().sum()), (1, 1005));
    }

    #[test]
    fn overlaid_parts_estimate_the_whole_to_a_thousandth() {
        let parts = [skewed(2, 30_000), skewed(5, 50_000), skewed(9, 20_000)];
        let overlaid = parts.iter().map(|part| histogram(part, 2048)).reduce(|a, b| a.overlaid(&b)).unwrap();
        let estimate = overlaid.coarsened(range(&parts.concat()), 20, Edges::Lenient);
        let mut exact = estimate.blank();
        exact.add(&parts.concat());
        assert_eq!((estimate.edges.len(), exact.outside(), estimate.counts[1]), (25, 0, exact.counts[1]));
        assert!(estimate.counts.iter().zip(&exact.counts).all(|(a, b)| a.abs_diff(*b) <= 100), "{estimate:?}");
    }
}
