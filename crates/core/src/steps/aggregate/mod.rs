//! `aggregate`: a statistic of one column over the rows that have the same key.
//!
//! Serving uses all training rows, and a training row gets the statistic of the other folds.
//! Leaving out only the row itself would give its own value away.

mod groups;
mod options;
mod statistic;
mod tables;

pub use options::Aggregate;
pub(super) use statistic::{Statistic, Totals};
