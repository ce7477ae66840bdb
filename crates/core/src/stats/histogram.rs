//! Counts of a column's values on bins chosen in training.

use serde::{Deserialize, Serialize};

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
    /// An empty histogram from `min` to `max`, of at most `bins` cut at a `sorted` sample's quantiles.
    pub fn with_bins_for(sorted: &[f64], min: f64, max: f64, bins: usize) -> Self {
        let inner = (1..bins).filter_map(|bin| sorted.get(bin * sorted.len() / bins).copied());
        let mut edges: Vec<f64> = [min].into_iter().chain(inner).chain([max]).collect();
        edges.dedup();
        Self { counts: vec![0; edges.len() + 2], edges }
    }

    /// The values of both, on the edges of both. Neither may have a value outside its range.
    ///
    /// Each value is taken to lie at the top of its bin, so a count up to any edge is out by at
    /// most one bin of the other histogram.
    pub fn overlaid(&self, other: &Self) -> Self {
        let mut tops: Vec<(f64, u64)> = self.tops().chain(other.tops()).collect();
        tops.sort_by(|a, b| a.0.total_cmp(&b.0));
        let same_edge = tops.chunk_by(|a, b| a.0 == b.0);
        Self::from_tops(same_edge.map(|same| (same[0].0, same.iter().map(|&(_, count)| count).sum())))
    }

    /// The same values in at most `bins` of about equal shares. None may be outside the range.
    pub fn coarsened(&self, bins: usize) -> Self {
        let total: u64 = self.counts.iter().sum();
        let mut cuts = (1..bins as u64).map(|bin| bin * total / bins as u64).peekable();
        let mut counted = 0;
        let mut kept = 0;
        Self::from_tops(self.tops().filter_map(|(edge, count)| {
            counted += count;
            let holds_cut = std::iter::from_fn(|| cuts.next_if(|&cut| cut < counted)).count() > 0;
            (kept == 0 || holds_cut || counted == total)
                .then(|| (edge, counted - std::mem::replace(&mut kept, counted)))
        }))
    }

    /// Each bin that has values: its upper edge and its count.
    fn tops(&self) -> impl Iterator<Item = (f64, u64)> {
        self.edges.iter().copied().zip(self.counts.iter().copied().skip(1)).filter(|&(_, count)| count > 0)
    }

    fn from_tops(tops: impl Iterator<Item = (f64, u64)>) -> Self {
        let (edges, counts): (Vec<f64>, Vec<u64>) = tops.unzip();
        if edges.is_empty() {
            return Self::with_bins_for(&[], 0.0, 0.0, 1);
        }
        Self { edges, counts: [&[0], &counts[..], &[0]].concat() }
    }

    /// The histogram with these `edges` and `counts`, if it has a count for each bin.
    pub(crate) fn from_parts(edges: Vec<f64>, counts: Vec<u64>) -> Option<Self> {
        (counts.len() == edges.len() + 2).then_some(Self { edges, counts })
    }

    /// An empty histogram on the same bins.
    pub fn blank(&self) -> Self {
        Self { edges: self.edges.clone(), counts: vec![0; self.edges.len() + 2] }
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

    fn histogram(values: &[f64], bins: usize) -> Histogram {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let mut histogram = Histogram::with_bins_for(&sorted, sorted[0], sorted[sorted.len() - 1], bins);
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
        let estimate = overlaid.coarsened(20);
        let mut exact = estimate.blank();
        exact.add(&parts.concat());
        assert_eq!((estimate.edges.len(), exact.outside(), estimate.counts[1]), (12, 0, exact.counts[1]));
        assert!(estimate.counts.iter().zip(&exact.counts).all(|(a, b)| a.abs_diff(*b) <= 100), "{estimate:?}");
    }
}
