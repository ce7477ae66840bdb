//! The use cases, each a method of the type that proves admission to it.

mod aliases;
mod audit;
mod compare;
mod describe;
mod fit;
mod fleet;
mod keep;
mod probes;
mod signature;
mod statistics;
mod store;
mod transform;
mod update;
mod versions;

pub use aliases::ResolvedMove;
pub use audit::{Hit, Hits, Verification};
pub use compare::Differences;
pub use describe::{Description, Listing, Substance};
pub use fit::{FitOrder, Fitting};
pub use keep::{Keeping, Kept};
pub use signature::VersionSignature;
pub use statistics::{Drifted, ObserveOrder, ResmoothOrder, Resmoothed};
pub use store::Repaired;
pub use transform::{TransformOrder, Transforming};
pub use update::{UpdateOrder, Updating};
