//! Compares a column of categories.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::column::{CategoryMove, ColumnDrift};
use super::tail::{is_dominant, is_tail};
use crate::frame::{Code, MISSING, ValueType};
use crate::stats::{Bin, Comparison, Counts, Divergence, Look, clumping};

/// How many of a column's categories are reported as having moved most.
const MOVES: usize = 5;

pub(super) fn categories(name: &str, training: &Counts, split: &Counts, key: impl Fn(Code) -> String) -> ColumnDrift {
    let sizes = Bin(training.total(), split.total());
    let bin_of = |code| Bin(training.of(code), split.of(code));
    let codes = 0..training.by_code.len().max(split.by_code.len()) as Code;
    let bins = || codes.clone().map(bin_of);
    let unnamed = Bin(0, split.beyond);

    let mut divergence = compare(bins(), unnamed, sizes, Look::First);
    let tail = || bins().filter(|&bin| !is_dominant(bin, sizes));
    let rows: Bin = tail().chain([unnamed]).sum();
    if is_tail(rows, sizes) {
        divergence = divergence.or_worse(compare(tail(), unnamed, rows, Look::Further).of_part(rows, sizes));
    }

    let mut moves: Vec<(f64, Code)> = Vec::new();
    for code in codes.clone() {
        let (from, to) = bin_of(code).shares(sizes);
        let change = (to - from).abs();
        if change > moves.get(MOVES - 1).map_or(0.0, |least| least.0) {
            moves.insert(moves.partition_point(|larger| larger.0 >= change), (change, code));
            moves.truncate(MOVES);
        }
    }
    let describe =
        |(_, code)| CategoryMove { category: key(code), rows: bin_of(code), shares: bin_of(code).shares(sizes) };
    ColumnDrift {
        unseen: Some(bins().map(novel).chain([unnamed]).sum::<Bin>().shares(sizes)),
        moves: moves.into_iter().map(describe).collect(),
        ..ColumnDrift::new(name, ValueType::Category, divergence, bin_of(MISSING).shares(sizes))
    }
}

/// The rows of a category that count as new. Training has none, so each of its rows is judged
/// against the others alone: a category seen once counts as new. That is Good and Turing's estimate
/// of how many rows of a fresh sample would be unseen, and it keeps a long tail from looking like drift.
fn novel(bin: Bin) -> Bin {
    Bin(u64::from(bin.0 == 1), if bin.0 == 0 { bin.1 } else { 0 })
}

/// Compares samples of these `sizes`, which have a bin for each category and some `unnamed` new rows.
///
/// At first, large categories are bins of their own, and the rest are rare or new. That cannot see
/// rows move among the rare ones, so those are then put in tiers by size, and tested for [`clumping`].
fn compare(bins: impl Iterator<Item = Bin>, unnamed: Bin, sizes: Bin, look: Look) -> Divergence {
    let mut coarse = Comparison::new(sizes);
    let mut large = Bin::default();
    let mut large_bins = 0.0;
    let mut new = unnamed;
    let mut seen_twice = 0.0;
    let mut tiers: BTreeMap<u32, Bin> = BTreeMap::new();
    let mut alike: HashMap<Bin, u64> = HashMap::new();
    for bin in bins.filter(|&bin| bin != Bin::default()) {
        *alike.entry(bin).or_default() += 1;
        if coarse.is_large(bin) {
            coarse.push(bin);
            large += bin;
            large_bins += 1.0;
        } else {
            new += novel(bin);
            seen_twice += f64::from(bin.0 == 2);
            *tiers.entry(tier(bin)).or_default() += bin - novel(bin);
        }
    }
    let rare: Bin = tiers.values().copied().sum();
    if coarse.is_large(new) && !coarse.is_large(rare) {
        // Where nearly every row is new, a handful that are not is luck.
        coarse.push([rare, new].into_iter().sum());
    } else {
        coarse.push(rare);
        coarse.push(new);
    }

    let mut tiered = Comparison::new(sizes);
    tiered.push_ordered([new].into_iter().chain(tiers.into_values()).chain([large]));
    // A category's rows move between bins together. Good and Turing's estimate varies as N₁ + 2·N₂
    // does, where Nₖ categories are seen k times, and that is one of the coarse degrees of freedom.
    let coarse_dispersion = 1.0 + (2.0 * seen_twice / (new.0 + 1) as f64).min(2.0) / (large_bins + 1.0);
    let tiered_dispersion = 1.0 + sizes.1 as f64 / (sizes.0 + sizes.1) as f64;
    let alike: Vec<(Bin, u64)> = alike.into_iter().collect();
    (coarse.dispersed_divergence(look, coarse_dispersion))
        .or_worse(tiered.dispersed_divergence(Look::Further, tiered_dispersion))
        .or_worse(clumping(&alike, sizes))
}

/// There are two tiers for each doubling of a category's rows in both samples together.
fn tier(bin: Bin) -> u32 {
    u128::from(bin.0 + bin.1).pow(2).ilog2()
}
