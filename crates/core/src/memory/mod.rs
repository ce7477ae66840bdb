//! The memory that all the heavy work of a process shares.
//!
//! ```text
//! Pool ─▶ Job ─▶ Lease
//! `--memory`   one call's work   one thing that it holds, until that is dropped
//! ```
//!
//! Work takes a lease before it allocates. Taking one may wait, so it is never done on one of
//! rayon's threads, nor under a lock that another job may need in order to finish.

mod accounts;
mod job;
mod pool;

pub use job::{Job, Lease, Leased};
pub use pool::{Pool, Pressure};
