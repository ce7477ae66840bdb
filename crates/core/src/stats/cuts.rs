//! Chooses where a column's histogram is cut.

/// A value is common if it has this share of the rows that more common ones leave. At most this many are.
const COMMON_ONE_IN: u64 = 20;
/// The outermost bins are cut again at these quantiles, in thousandths: a long tail has room to move within one.
const TAILS: [u64; 4] = [10, 25, 975, 990];
/// The most that rounding to float32 moves a value, as a share of it.
pub(super) const NARROWING: f64 = f32::EPSILON as f64 / 2.0;

/// Distinct values, ascending, and how many rows have each.
#[derive(Debug, Clone)]
pub struct Tallies(Vec<(f64, u64)>);

/// Where the edge for a value lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edges {
    /// On it, so that the bin can stand for the value when it is cut again.
    Exact,
    /// Just beyond it, so that a value has one bin whether or not it has been through float32.
    Lenient,
}

impl FromIterator<(f64, u64)> for Tallies {
    fn from_iter<I: IntoIterator<Item = (f64, u64)>>(counts: I) -> Self {
        // Adding zero gives −0.0 the bits of 0.0.
        let mut counts: Vec<_> = counts.into_iter().map(|(value, count)| (value + 0.0, count)).collect();
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let tally = |same: &[(f64, u64)]| (same[0].0, same.iter().map(|&(_, count)| count).sum());
        Self(counts.chunk_by(|a, b| a.0 == b.0).map(tally).collect())
    }
}

impl Tallies {
    /// Each value, and its rows.
    pub fn iter(&self) -> impl Iterator<Item = (f64, u64)> + Clone {
        self.0.iter().copied()
    }

    /// All the rows.
    pub fn rows(&self) -> u64 {
        self.iter().map(|(_, count)| count).sum()
    }

    /// The edges of a histogram from `min` to `max`.
    ///
    /// Each common value gets a bin of its own, so that the gaps between them are watched too. The
    /// other values are cut into `bins` at their own quantiles, however few of the rows they are.
    pub(super) fn edges(&self, [min, max]: [f64; 2], bins: usize, style: Edges) -> Vec<f64> {
        let slack = |value: f64| if style == Edges::Lenient { self.slack(value) } else { 0.0 };
        let common = self.common();
        let rest = Self(self.iter().filter(|(value, _)| !common.contains(value)).collect());
        let range = min - slack(min)..=max + slack(max);
        let above = common.iter().copied().chain(rest.quantiles(bins as u64)).map(|value| value + slack(value));
        let below = common.iter().map(|&value| (value - slack(value)).next_down());
        let inner = above.chain(below).filter(|edge| range.contains(edge));
        let mut edges: Vec<f64> = inner.chain([*range.start(), *range.end()]).map(|edge| edge + 0.0).collect();
        edges.sort_unstable_by(f64::total_cmp);
        edges.dedup();
        edges
    }

    fn common(&self) -> Vec<f64> {
        let mut repeated: Vec<(f64, u64)> = self.iter().filter(|&(_, count)| count > 1).collect();
        repeated.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let mut left = self.rows();
        let is_common = |&(_, count): &(f64, u64)| {
            let among = left;
            left -= count;
            count * COMMON_ONE_IN >= among
        };
        repeated.into_iter().take(COMMON_ONE_IN as usize).take_while(is_common).map(|(value, _)| value).collect()
    }

    fn quantiles(&self, bins: u64) -> Vec<f64> {
        let mut rows = 0;
        let ends: Vec<u64> = self
            .iter()
            .map(|(_, count)| {
                rows += count;
                rows
            })
            .collect();
        let ranks = (1..bins).map(|bin| bin * rows / bins).chain(TAILS.map(|share| share * rows / 1000));
        ranks.filter_map(|rank| Some(self.0.get(ends.partition_point(|&end| end <= rank))?.0)).collect()
    }

    /// How far float32 could move `value`. None is allowed for where the column tells closer values apart.
    fn slack(&self, value: f64) -> f64 {
        let slack = value.abs() * NARROWING;
        let near = &self.0[self.0.partition_point(|&(other, _)| other < value - 2.0 * slack)..];
        let is_crowded = near.iter().take(2).any(|&(other, _)| other != value && other <= value + 2.0 * slack);
        if value.fract() == 0.0 || is_crowded { 0.0 } else { slack }
    }
}
