//! Arithmetic and logic. Missing is NaN, and a truth is 1 or 0.

use std::sync::LazyLock;

/// `x`, or missing if it is infinite.
#[inline(always)]
pub fn finite(x: f64) -> f64 {
    if x.is_finite() { x } else { f64::NAN }
}

/// `holds` as a truth, which is missing if `x` or `y` is.
#[inline(always)]
pub fn truth(x: f64, y: f64, holds: bool) -> f64 {
    if x.is_nan() | y.is_nan() { f64::NAN } else { f64::from(holds) }
}

#[inline(always)]
pub fn and(x: f64, y: f64) -> f64 {
    if (x == 0.0) | (y == 0.0) { 0.0 } else { x * y }
}

#[inline(always)]
pub fn or(x: f64, y: f64) -> f64 {
    if (x == 1.0) | (y == 1.0) { 1.0 } else { x + y }
}

#[inline(always)]
pub fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

/// What is left of `x`, with its sign.
#[inline(always)]
pub fn remainder(x: f64, y: f64) -> f64 {
    match (x as i32, y as i32) {
        // Both ways are exact, and this one is several times as quick.
        (whole, divisor @ 1..) if f64::from(whole) == x && f64::from(divisor) == y => {
            f64::from(whole % divisor).copysign(x)
        }
        _ => libm::fmod(x, y),
    }
}

#[inline(always)]
pub fn pow(x: f64, y: f64) -> f64 {
    match y {
        2.0 => finite(x * x),
        // C gives 1 for a missing number to the power of 0, and for 1 to a missing power.
        _ if x.is_nan() || y.is_nan() => f64::NAN,
        _ => finite(libm::pow(x, y)),
    }
}

/// The powers of ten that are finite, each correctly rounded.
pub static TENS: LazyLock<[f64; 309]> =
    LazyLock::new(|| std::array::from_fn(|power| format!("1e{power}").parse().expect("it spells a number")));

/// `x` to so many `digits` after the point, with halves away from zero. As DuckDB does, it scales,
/// rounds and scales back, and then 2.675 gives 2.67: the float is a little under the half.
#[inline(always)]
pub fn round(x: f64, digits: f64, tens: &[f64]) -> f64 {
    let digits = digits.round_ties_even();
    let scale = tens.get(digits.abs() as usize).copied().unwrap_or(f64::INFINITY);
    let (rounded, on_overflow) =
        if digits < 0.0 { ((x / scale).round() * scale, 0.0) } else { (round_product(x, scale) / scale, x) };
    match rounded {
        _ if x.is_nan() || digits.is_nan() => f64::NAN,
        _ if rounded.is_finite() => rounded,
        _ => on_overflow,
    }
}

/// `x * scale` as an integer. A product that only its own rounding made a half goes towards zero.
#[inline(always)]
fn round_product(x: f64, scale: f64) -> f64 {
    const LAST_EXACT_SCALE: f64 = 1e22;
    let product = x * scale;
    let rounded = product.round();
    // What the product lost is a float itself, so this is exact on every machine.
    let is_under = || libm::fma(x.abs(), scale, -product.abs()) < 0.0;
    if (rounded - product).abs() == 0.5 && scale <= LAST_EXACT_SCALE && is_under() { product.trunc() } else { rounded }
}

/// The integer nearest to `x`, with halves to the even side, unless it is outside `-bound..bound`.
#[inline(always)]
pub fn to_integer(x: f64, bound: f64) -> f64 {
    let whole = x.round_ties_even() + 0.0;
    if (-bound..bound).contains(&whole) { whole } else { f64::NAN }
}
