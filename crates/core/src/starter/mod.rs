//! Proposes a spec for some rows. This is the one place that guesses what a column is, and its
//! guesses go to the user to edit, never into a fit. `docs/init.md` says how it decides.
//!
//! ```text
//! rows ─▶ columns ─────────────▶ holdout ─▶ screening ─▶ search ─▶ draft
//!         surveyed and sampled   folds,     codes,       what      commented
//!                                the latest leaks        pays      TOML
//! ```

mod columns;
mod draft;
mod holdout;
mod log;
mod proposal;
mod quoting;
mod screening;
mod search;

pub use columns::MARKERS;
pub use log::Timing;
pub use proposal::Starter;
