//! What the tests share.

mod csv;
mod subjects;
mod tables;

pub use csv::*;
pub use subjects::*;
pub use tables::*;
