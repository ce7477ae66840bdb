//! One number at two widths: the float32 1.1 becomes 1.100000023841858 on its way through a program that has
//! only float64.

/// Beyond this a float64 does not hold every integer.
pub(super) const LAST_EXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// The number that `x` printed as before it was widened, or `x` if it was not.
pub(super) fn shortest(x: f64) -> f64 {
    let narrow = x as f32;
    // This spares nearly every other number the printing.
    let is_near = (f64::from(narrow) - x).abs() <= 1e-14 * x.abs();
    if is_near && widened(narrow).any(|wide| wide == x) {
        fast_float2::parse(zmij::Buffer::new().format(narrow)).unwrap_or(x)
    } else {
        x
    }
}

/// What `narrow` becomes: exactly, and in a workbook, whose writers keep 16 digits or 15.
pub(super) fn widened(narrow: f32) -> impl Iterator<Item = f64> {
    let wide = f64::from(narrow);
    let rounded = move |decimals: usize| fast_float2::parse(format!("{wide:.decimals$e}")).ok();
    std::iter::once(wide).chain([15, 14].into_iter().filter_map(rounded))
}
