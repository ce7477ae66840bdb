//! Finds the rows that a column's dominant values would hide.

use crate::stats::{Bin, DOMINANT_SHARE};

/// Whether `bin` is a dominant one of both samples, which have these `sizes`.
pub(super) fn is_dominant(bin: Bin, sizes: Bin) -> bool {
    let (p, q) = bin.shares(sizes);
    p >= DOMINANT_SHARE && q >= DOMINANT_SHARE
}

/// Whether so many `rows` are too few of `sizes` for even a large change in them to show, and
/// are in both samples.
pub(super) fn is_tail(rows: Bin, sizes: Bin) -> bool {
    rows.smaller() > 0 && rows.mean_share(sizes) < DOMINANT_SHARE
}
