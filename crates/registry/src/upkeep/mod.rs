//! Looking after a store: checking it, repairing it, and a server's chores.

mod check;
mod housekeeping;
mod repair;

pub use check::{Findings, check};
pub use housekeeping::Housekeeper;
pub use repair::{Past, repair};
