//! Makes a child version with newer history. It reads only the new rows, and learns nothing else again.

mod reach;
mod updater;

pub use reach::UpdateRules;
pub use updater::{Updated, Updater};
