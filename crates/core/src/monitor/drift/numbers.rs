//! Compares a column of numbers.

use super::column::ColumnDrift;
use super::ordered::{compare_ordered, pair};
use super::tail::is_dominant;
use crate::frame::ValueType;
use crate::stats::{Bin, Divergence, Look, NumberProfile};

/// The bin of the least training value.
const LEAST: usize = 1;

pub(super) fn numbers(name: &str, sizes: Bin, training: &NumberProfile, split: &NumberProfile) -> ColumnDrift {
    let before = training.moments;
    let after = split.moments;
    let present = Bin(before.count, after.count);
    let bins = pair(training.histogram.counts(), split.histogram.counts());
    let mut divergence = compare_ordered(&bins, sizes, Look::First);

    let means = (present.smaller() > 0).then_some((before.mean, after.mean));
    if means.is_some() {
        // The moments tell what moved within a bin, and a fit of format 1 has wide ones.
        divergence = divergence.or_worse(Divergence::of_moments(before, after).of_part(present, sizes));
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
        ..ColumnDrift::new(name, ValueType::Number, divergence, (sizes - present).shares(sizes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Histogram, Moments};

    /// The PSI on the bins that a fit of format 1 has: its range, cut at every twentieth of its rows.
    fn psi_in_format_1(mut training: Vec<f64>, split: Vec<f64>) -> f64 {
        training.sort_by(f64::total_cmp);
        let mut edges: Vec<f64> =
            (0..=20).map(|at| training[(at * training.len() / 20).min(training.len() - 1)]).collect();
        edges.dedup();
        let blank = Histogram::from_parts(edges.clone(), vec![0; edges.len() + 2]).unwrap();
        let profile = |values: &[f64]| {
            let mut profile = NumberProfile { moments: Moments::default(), histogram: blank.clone() };
            profile.add(values);
            profile
        };
        let sizes = Bin(training.len() as u64, split.len() as u64);
        numbers("x", sizes, &profile(&training), &profile(&split)).divergence.psi
    }

    #[test]
    fn the_moments_show_what_the_bins_of_format_1_hide() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut draw = |rows: usize, one_in: u8, amount: fn(f64) -> f64| -> Vec<f64> {
            (0..rows).map(|_| if rng.u8(..one_in) == 0 { amount(-(1.0 - rng.f64()).ln()) } else { 0.0 }).collect()
        };
        assert!(psi_in_format_1(draw(2000, 2, |_| 100.0), draw(2000, 2, |_| 1.0)) > 1.0);
        assert!(psi_in_format_1(draw(2000, 30, |_| 100.0), draw(2000, 30, |_| 1.0)) > 1.0);
        assert!(psi_in_format_1(draw(2000, 25, |x| 100.0 * x), draw(2000, 25, |x| x)) > 0.25);

        let amounts: [fn(f64) -> f64; 3] = [|_| 0.1, |x| x, f64::exp];
        let mut alarms = 0;
        for trial in 0..900 {
            let amount = amounts[trial % 3];
            let one_in = [2, 10, 30, 100][trial % 4];
            let rows = [30, 100, 300, 1000, 2000];
            let training = draw(rows[trial % 5], one_in, amount);
            alarms += usize::from(psi_in_format_1(training, draw(rows[trial / 5 % 5], one_in, amount)) > 0.1);
        }
        assert!(alarms < 5, "{alarms}");
    }
}
