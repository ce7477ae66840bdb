//! Decides which columns a spec reads, and which whole numbers are codes.

mod leaks;
mod screen;
mod spellings;
mod twins;

pub(super) use screen::{Strength, screen};
pub(super) use spellings::{Spelling, settle_spellings};
pub(super) use twins::leave_out_twins;
