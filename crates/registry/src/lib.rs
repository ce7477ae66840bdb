//! What fitstore keeps: versions, aliases, splits and the journal, in an embedded store.
//!
//! Nothing here touches a network. Each module imports only from those listed before it, and a
//! [`Registry`] holds one of each part. `docs/store.md` describes the files.

pub mod supervise;

pub mod store;

mod budget;
mod keys;

pub mod versions;

pub mod splits;

pub mod report;
pub mod serving;

pub mod fleet;

pub mod upkeep;

mod registry;

pub use budget::Budget;
pub use registry::Registry;
