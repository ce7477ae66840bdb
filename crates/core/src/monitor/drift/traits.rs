//! Compares a column of text, or of times.

use super::column::ColumnDrift;
use super::ordered::{compare_ordered, pair};
use crate::frame::ValueType;
use crate::stats::{Bin, Comparison, Counts, Divergence, Look, TextTraits, TimeTraits};

/// Times are plausible from this many years before those of training,
const YEARS_BEFORE: usize = 1;
/// until this many after them. Further out lie placeholders such as 1970 and 2099.
const YEARS_AFTER: usize = 25;
/// Hours of the day are compared in blocks of this many.
const BLOCK_HOURS: usize = 4;

pub(super) fn texts(name: &str, sizes: Bin, training: &TextTraits, split: &TextTraits) -> ColumnDrift {
    let compare = |training: &Counts, split: &Counts, look| {
        compare_ordered(&pair(&training.by_code, &split.by_code), sizes, look)
    };
    let divergence = compare(&training.lengths, &split.lengths, Look::First)
        .or_worse(compare(&training.words, &split.words, Look::Further))
        .or_worse(compare(&training.bytes, &split.bytes, Look::Further));
    let missing = sizes - Bin(training.lengths.total(), split.lengths.total());
    ColumnDrift::new(name, ValueType::Text, divergence, missing.shares(sizes))
}

/// A time always moves forward, so only what should stay is compared: whether it is there, whether
/// its year is plausible, and its hour of the day.
pub(super) fn times(name: &str, sizes: Bin, training: &TimeTraits, split: &TimeTraits) -> ColumnDrift {
    let years = pair(&training.years.by_code, &split.years.by_code);
    let present: Bin = years.iter().copied().sum();
    let plausible = year_at(&years, 0.01).saturating_sub(YEARS_BEFORE)..=year_at(&years, 0.99) + YEARS_AFTER;
    let within: Bin = years.iter().enumerate().filter(|(year, _)| plausible.contains(year)).map(|(_, &bin)| bin).sum();
    let mut comparison = Comparison::new(sizes);
    [sizes - present, present - within, within].into_iter().for_each(|bin| comparison.push(bin));
    let mut divergence = comparison.divergence(Look::First);
    if spans_days(training) && spans_days(split) {
        divergence = divergence.or_worse(of_hours(training, split, present).of_part(present, sizes));
    }
    ColumnDrift {
        outside: Some((present - within).shares(sizes).1),
        ..ColumnDrift::new(name, ValueType::Time, divergence, (sizes - present).shares(sizes))
    }
}

/// The year that this `share` of the training rows reaches, so that a few placeholders there do not count.
fn year_at(years: &[Bin], share: f64) -> usize {
    let rank = share * years.iter().map(|year| year.0).sum::<u64>() as f64;
    let mut rows = 0;
    let reaches = |year: &Bin| {
        rows += year.0;
        rows as f64 > rank
    };
    years.iter().position(reaches).unwrap_or(0)
}

/// Whether no day of the week has over a third of the rows. An hour's traffic has all its times in that hour.
fn spans_days(traits: &TimeTraits) -> bool {
    let rows = traits.hours.total();
    rows > 0 && traits.hours.by_code.chunks(24).all(|day| 3 * day.iter().sum::<u64>() <= rows)
}

/// Daylight saving moves a clock by an hour, so this is the least divergence over where the blocks
/// start, and over an hour either way.
fn of_hours(training: &TimeTraits, split: &TimeTraits, sizes: Bin) -> Divergence {
    let before = training.by_hour_of_day();
    let after = split.by_hour_of_day();
    let compare = |start: usize, lag: usize| {
        let block = |first: usize| {
            (first..first + BLOCK_HOURS).map(|hour| Bin(before[hour % 24], after[(hour + lag) % 24])).sum()
        };
        let mut comparison = Comparison::new(sizes);
        comparison.push_ordered((start..24).step_by(BLOCK_HOURS).map(block));
        comparison.divergence(Look::Further)
    };
    let all = (0..BLOCK_HOURS).flat_map(|start| [0, 1, 23].map(|lag| compare(start, lag)));
    all.min_by(|a, b| a.psi.total_cmp(&b.psi)).unwrap_or_default()
}
