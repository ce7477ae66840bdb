//! A feature-store sidecar. It fits feature transformers once, keeps each fit as an immutable
//! version, serves the same values to any language over gRPC, and can say afterwards which
//! version produced a feature.
//!
//! The product is the `fitstore` command and its gRPC API; this library is their inside, and
//! changes freely. The mathematics is in `fitstore-core`, and what is kept is in `fitstore-registry`.
//! Each module here imports only from those listed before it. `docs/server.md` follows a call through them.

pub mod files;

pub mod service;

pub mod grpc;

pub mod server;

pub mod cli;
