//! The mathematics of fitstore: from a spec and rows to a fit, and from a fit and rows to features.
//!
//! ```text
//! Spec ─▶ Blueprint ─▶ Fitter ─▶ Fit ─▶ Plan ─▶ Features
//!         checked      takes     │      compiled
//!         and wired    batches   └─▶ Artifact: its bytes and digest
//! ```
//!
//! Nothing here touches a network or a store. Each module imports only from those listed before it.
//! `docs/core.md` explains how they work together, and the words that they use.

pub mod error;
#[cfg(feature = "tonic")]
mod status;

pub mod cancel;
pub mod digest;
pub mod format;
pub mod limits;
pub mod memory;
pub mod stored;

pub mod frame;

pub mod stats;

pub mod steps;

pub mod spec;

pub mod transform;

pub mod fit;

pub mod artifact;

pub mod monitor;

pub mod update;

pub mod starter;
