//! Writes rows as delimited text, Parquet or Arrow.

mod conform;
mod csv;
mod output;
mod parquet;
mod replacement;
mod spool;
mod stdout;

pub use output::Output;
pub use replacement::Replacement;
pub use spool::Spool;
pub use stdout::Stdout;
