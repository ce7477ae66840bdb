//! Tells a table's rows from what people put around them, the same way in text and in a sheet.

mod header;
mod numbers;
mod repeats;
mod totals;
mod units;

pub(super) use header::{DEEPEST, Header, Line, find_header, name_columns};
pub(super) use numbers::read_number;
pub(super) use repeats::KnownHeader;
pub(super) use totals::{RECENT_ROWS, Sums, TableEnd, TextRow, refuse_inner_totals};
pub(super) use units::pass_units;
