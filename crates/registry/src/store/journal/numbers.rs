//! Sets of record numbers.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The number of a journal's first record.
pub const FIRST_NUMBER: u64 = 1;

/// Record numbers, as ranges that rise and do not touch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct NumberSet(Vec<Range<u64>>);

impl NumberSet {
    pub fn add(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let first = self.0.partition_point(|known| known.end < range.start);
        let end = self.0.partition_point(|known| known.start <= range.end);
        let touched = &self.0[first..end];
        let joined = touched.iter().fold(range, |all, known| all.start.min(known.start)..all.end.max(known.end));
        self.0.splice(first..end, [joined]);
    }

    /// The parts of `range` that are not among these.
    pub fn lacking(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let starts = std::iter::once(0).chain(self.0.iter().map(|known| known.end));
        let ends = self.0.iter().map(|known| known.start).chain([u64::MAX]);
        starts
            .zip(ends)
            .map(move |(start, end)| start.max(range.start)..end.min(range.end))
            .filter(|part| !part.is_empty())
    }

    /// From the lowest to the highest.
    pub fn span(&self) -> Option<Range<u64>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }
}

impl FromIterator<Range<u64>> for NumberSet {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(ranges: T) -> Self {
        let mut numbers = Self::default();
        ranges.into_iter().for_each(|range| numbers.add(range));
        numbers
    }
}

/// Shows a range as "record 7" or "records 7 to 9".
pub(super) struct Records<'a>(pub &'a Range<u64>);

impl fmt::Display for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.end - 1 {
            last if last == self.0.start => write!(f, "record {last}"),
            last => write!(f, "records {} to {last}", self.0.start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_join_in_any_order_and_leave_the_rest_lacking() {
        let numbers: NumberSet = [8..9, 2..4, 12..15, 4..5, 7..7, 9..13].into_iter().collect();
        assert_eq!(numbers.ranges(), [2..5, 8..15]);
        assert_eq!(Vec::from_iter(numbers.lacking(1..20)), [1..2, 5..8, 15..20]);
        assert_eq!(numbers.lacking(9..15).count(), 0);
    }
}
