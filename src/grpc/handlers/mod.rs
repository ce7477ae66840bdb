//! A file for each gRPC service, which turns its messages into a use case's arguments and back.

mod audit;
mod exchange;
mod fields;
mod fit;
mod fleet;
mod health;
mod inference;
mod printed_nulls;
mod registry;
mod routes;
mod statistics;
mod tensors;
mod transform;

pub use health::{REASON_KEY, service_name};
pub(super) use routes::{server_routes, store_routes};
