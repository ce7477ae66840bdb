//! Makes a child version with newer history. It reads only the new rows, and learns nothing else again.

mod reach;
mod updated;
mod updater;

pub use reach::UpdateRules;
pub use updated::Updated;
pub use updater::Updater;
