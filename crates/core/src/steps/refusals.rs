//! The checks and errors that several steps share.

use crate::error::{Error, Reason, Result};

/// Refuses the options unless `holds`.
pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Reason::InvalidSpec.because(rule)) }
}

/// Refuses a pair of quantiles that is out of order or range.
pub(super) fn require_quantiles([low, high]: [f64; 2]) -> Result<()> {
    require(0.0 <= low && low < high && high <= 1.0, "`quantiles` must be two rising shares from 0 to 1")
}

/// The error for a column with nothing to learn from.
pub(super) fn no_values() -> Error {
    Reason::CannotFit
        .because("every training value is missing")
        .remedy("Leave the column out, or fill it first with `impute` and `strategy = \"constant\"`")
}

/// Refuses weights that leave nothing to learn from outside one of so many `folds` that have any.
pub(super) fn require_weighted_folds(folds: usize) -> Result<()> {
    if folds >= 2 {
        return Ok(());
    }
    Err(Reason::CannotFit
        .because("all the rows whose weight is above 0 fall in one fold, and at least two are needed")
        .remedy("Fit on more rows, or check `target.weight` and [folds]"))
}

/// Refuses statistics that have overflowed, so that fitted state is always finite.
pub(super) fn require_finite(holds: bool) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Reason::CannotFit.because("the values are so large that their statistics overflow").remedy("Use larger units"))
}
