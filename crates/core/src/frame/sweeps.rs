//! Loops over a column of numbers, on the widest vector instructions that the processor has.
//!
//! Rust never fuses or reorders float arithmetic, so every width gives the same bits.

use multiversion::multiversion;

/// Replaces each of `values` with what `map` makes of it.
#[multiversion(targets = "simd")]
pub fn map_each(values: &mut [f64], map: impl Fn(f64) -> f64) {
    values.iter_mut().for_each(|x| *x = map(*x));
}

/// How many of `values` pass `test`. With no early exit, it is also the quick way to ask if any does.
#[multiversion(targets = "simd")]
pub fn count_where(values: &[f64], test: impl Fn(f64) -> bool) -> u64 {
    values.iter().map(|&x| u64::from(test(x))).sum()
}

/// Adds `weight` times each of `more` to `sums`.
#[multiversion(targets = "simd")]
pub fn add_scaled(sums: &mut [f64], weight: f64, more: &[f64]) {
    sums.iter_mut().zip(more).for_each(|(sum, x)| *sum += weight * x);
}

/// The sum of the products, in lanes whose order does not depend on the processor.
#[multiversion(targets = "simd")]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    const LANES: usize = 16;
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let add =
        |sums: [f64; LANES], (a, b): (&[f64; LANES], &[f64; LANES])| std::array::from_fn(|at| sums[at] + a[at] * b[at]);
    let rest = left_rest.iter().zip(right_rest).map(|(a, b)| a * b);
    left.iter().zip(right).fold([0.0; LANES], add).into_iter().chain(rest).sum()
}
