//! `target`: mean target encoding, (S + m·p) / (n + m).
//!
//! Serving always uses all training rows. The scheme decides what the training rows get.

mod encoding;
mod expanding;
mod kfold;
mod options;
mod resmooth;
mod skill;
mod smoothing;
mod stored;

pub use encoding::TargetEncoding;
pub use options::Target;
pub use resmooth::{Evidence, Method, SplitColumn};
pub use smoothing::Smoothing;
pub(super) use smoothing::{grid, least_error, shrink};
pub use stored::TargetMessage;
