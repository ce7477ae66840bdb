//! Gives each column its usual steps, and then adds what pays on held-out rows.
//!
//! Two models judge, since they want different things. A linear one needs shapes and combinations
//! spelled out. Trees find those, and need what no split can give: counts, means and differences.

mod bars;
mod basis;
mod dates;
mod ideas;
mod linear;
mod material;
mod rounds;
mod summaries;
mod trees;
mod windows;

pub(super) use rounds::search;
pub(super) use windows::Replay;
