//! The mathematics of fitstore: from a spec and rows to a fit, and from a fit and rows to features.
//!
//! Nothing here touches a network or a store. Each module imports only from those listed before it.

pub mod error;
#[cfg(feature = "tonic")]
mod status;

pub mod cancel;
pub mod digest;
pub mod format;
pub mod limits;
pub mod memory;

pub mod frame;

pub mod stats;

pub mod steps;

pub mod pipeline;
pub mod starter;
