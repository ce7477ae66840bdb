//! Pipelines, their versions and their aliases.
//!
//! All version and alias records are held in an immutable snapshot, which the one writer replaces
//! once its change is on disk. Serving only loads that snapshot, so it waits for no writer.

mod alias;
mod aliasing;
mod cache;
mod deletion;
mod export;
mod numbering;
mod parts;
mod pipeline;
mod reading;
mod reference;
mod retention;
mod snapshot;
mod storing;
mod updating;
mod version;
mod writing;

pub use alias::{AliasAction, AliasMove};
pub use aliasing::FeatureCheck;
pub use deletion::Protection;
pub(crate) use numbering::{Notice, Restored};
pub(crate) use parts::Contents;
pub use pipeline::Pipeline;
pub(crate) use reading::LOADING;
pub use reading::Versions;
pub(crate) use reference::check_digits;
pub use reference::{Reference, check_alias_name, check_name};
pub use storing::Added;
pub use version::{Parent, Predecessor, Usage, Version, VersionRecord, Windows};
pub(crate) use writing::Writing;
