//! Steps that only the tests have, of shapes that none of the product's has. Each is one file and
//! one line here, and uses nothing but the core's public traits.

mod echo;
mod group_mean;
mod history;
mod mixer;
mod stored;
mod subjects;

pub use mixer::rows_computed;
pub use subjects::{mixer, subjects};
