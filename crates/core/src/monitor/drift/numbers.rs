//! Compares a column of numbers.

use super::column::ColumnDrift;
use super::tail::{is_dominant, is_tail};
use crate::frame::ValueType;
use crate::stats::{Bin, Comparison, Divergence, Look, NumberProfile};

/// The bin of the least training value.
const LEAST: usize = 1;

pub(super) fn numbers(name: &str, sizes: Bin, training: &NumberProfile, split: &NumberProfile) -> ColumnDrift {
    let before = training.moments;
    let after = split.moments;
    let present = Bin(before.count, after.count);
    let missing = Bin(sizes.0 - present.0, sizes.1 - present.1);
    let bins: Vec<Bin> =
        training.histogram.counts().iter().zip(split.histogram.counts()).map(|(&a, &b)| Bin(a, b)).collect();
    let mut comparison = Comparison::new(sizes);
    comparison.push(missing);
    comparison.push_ordered(bins.iter().copied());
    let mut divergence = comparison.divergence(Look::First);

    let means = (present.smaller() > 0).then_some((before.mean, after.mean));
    if means.is_some() {
        // The moments tell what moved within a bin, and a fit of format 1 has wide ones.
        divergence = divergence.or_worse(Divergence::of_moments(before, after).of_part(present, sizes));
        divergence = divergence.or_worse(of_tail(&bins, present, sizes));
        if bins.get(LEAST).is_some_and(|&least| is_dominant(least, present)) && before.min <= after.min {
            let before = before.above_least(bins[LEAST].0);
            let after = after.above_least(bins[LEAST].1);
            let above = Divergence::of_moments(before, after);
            divergence = divergence.or_worse(above.of_part(Bin(before.count, after.count), sizes));
        }
    }
    ColumnDrift {
        means,
        mean_shift: means.filter(|_| !before.is_constant()).map(|(from, to)| (to - from) / before.deviation),
        outside: Some(split.histogram.outside() as f64 / sizes.1 as f64),
        ..ColumnDrift::new(name, ValueType::Number, divergence, missing.shares(sizes))
    }
}

/// Compares the values in `bins` that are not dominant, if most rows are missing or have a dominant one.
fn of_tail(bins: &[Bin], present: Bin, sizes: Bin) -> Divergence {
    let tail = || bins.iter().copied().filter(|&bin| !is_dominant(bin, present));
    let rows: Bin = tail().sum();
    if !is_tail(rows, sizes) {
        return Divergence::default();
    }
    let mut comparison = Comparison::new(rows);
    comparison.push_ordered(tail());
    comparison.divergence(Look::Further).of_part(rows, sizes)
}
