//! Compares counts on bins whose neighbours can be joined.

use super::tail::{is_dominant, is_tail};
use crate::stats::{Bin, Comparison, Divergence, Look};

/// Each bin's count in training and in the split.
pub(super) fn pair(training: &[u64], split: &[u64]) -> Vec<Bin> {
    training.iter().zip(split).map(|(&before, &after)| Bin(before, after)).collect()
}

/// Compares samples of these `sizes`. The rows that `bins` lack are missing. If most rows are, or
/// are in dominant bins, the others are also compared by themselves.
pub(super) fn compare_ordered(bins: &[Bin], sizes: Bin, look: Look) -> Divergence {
    let present: Bin = bins.iter().copied().sum();
    let mut whole = Comparison::new(sizes);
    whole.push(sizes - present);
    whole.push_ordered(bins.iter().copied());

    // A value may dominate the rows that are present, and yet be rare among them all.
    let of_tail = |among: Bin| {
        let tail = || bins.iter().copied().filter(|&bin| !is_dominant(bin, among));
        let rows: Bin = tail().sum();
        is_tail(rows, sizes).then(|| {
            let mut part = Comparison::of_few(rows);
            part.push_ordered(tail());
            part.divergence(Look::Further).of_part(rows, sizes)
        })
    };
    [sizes, present].into_iter().filter_map(of_tail).fold(whole.divergence(look), Divergence::or_worse)
}
