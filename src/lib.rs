//! A feature-store sidecar. It fits feature transformers once, keeps each fit as an immutable
//! version, serves the same values to any language over gRPC, and can say afterwards which
//! version produced a feature.
//!
//! The product is the `fitstore` command and its gRPC API; this library is their inside, and
//! changes freely. Each module imports only from those listed before it, so tonic, tokio and sled
//! stay out of the mathematics. `docs/architecture.md` shows how a batch flows through them.

pub use fitstore_core::{cancel, digest, error, format, frame, limits, memory, stats};

/// The names that the program gives to the core's specs, fits and plans.
pub mod pipeline {
    pub use fitstore_core::fit::rounds::Partial;
    pub use fitstore_core::fit::{Fitter, Settings, TrainingSet as Trained};
    pub use fitstore_core::monitor::*;
    pub use fitstore_core::spec::{Blueprint, Spec};
    pub use fitstore_core::stats::Distribution;
    pub use fitstore_core::transform::{NodeView as Learned, *};
}

/// The starter spec.
pub mod starter {
    pub use fitstore_core::spec::Starter;
}

/// The kinds of step.
pub mod steps {
    pub use fitstore_core::steps::{target_encoding as target, *};
}

pub mod supervise;

pub mod store;

pub mod registry;

pub mod report;

pub mod files;

pub mod service;

pub mod grpc;

pub mod server;

pub mod cli;
