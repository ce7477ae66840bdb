//! Fitting rows that are spread over many processes, in rounds.
//!
//! ```text
//! Progress ─▶ each partition: summarise ─▶ Partial ─▶ merge, as a tree ─▶ advance ─▶ Progress or Fit
//! ```

mod partial;
mod progress;

pub use partial::{Partial, Tally};
pub use progress::{Advanced, Progress};
