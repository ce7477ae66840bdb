//! Splits: the recorded distributions of training, of named sets of rows, and of traffic.

mod named;
mod observing;
mod resmoothing;
mod stored;
mod traffic;

pub use named::{SplitRecord, Splits, TRAFFIC, TRAIN};
pub use observing::{Existing, Observed};
pub(crate) use stored::read_distribution;
pub use traffic::Traffic;
pub(crate) use traffic::hour;
