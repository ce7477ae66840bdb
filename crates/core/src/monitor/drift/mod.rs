//! Compares a split with training, column by column.
//!
//! Bins alone miss some changes, so a column is looked at in several ways, and the one that shows
//! most gives its figure.

mod categories;
mod column;
mod compare;
mod numbers;
mod ordered;
mod tail;
mod traits;

pub use column::{CategoryMove, ColumnDrift};
pub use compare::drift;
