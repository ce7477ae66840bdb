//! Splits: the recorded distributions of training, of named sets of rows, and of traffic.

mod named;
mod observing;
mod resmoothing;
mod stored;
mod traffic;

pub use fitstore_core::monitor::TRAFFIC;
pub use named::{SplitRecord, Splits, TRAIN};
pub use observing::{Existing, Observed};
pub use resmoothing::ChildOrder;
pub(crate) use stored::read_distribution;
pub use traffic::Traffic;
pub(crate) use traffic::hour;
