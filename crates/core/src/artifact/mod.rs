//! The bytes of a fit, a split and an export: the stored schema, and the reader of format 1.
//!
//! ```text
//! format 2 bytes ◀─▶ messages ◀─▶ the types that compute
//! format 1 bytes ───────▲
//! ```
//!
//! A fit's digest is the hash of its bytes as they were first written. They are never encoded again.

mod distribution;
mod envelope;
mod export;
mod fit;
mod format1;
mod lineage;
mod loading;
mod requirements;
mod root;
mod schema;
mod sealed;

pub use export::Export;
pub use lineage::Lineage;
pub use loading::PartCache;
pub use root::{Succession, bundle, parts_of};
pub use sealed::Artifact;
