//! A durable, ordered map from text keys to bytes, which can be proved whole and built again.
//!
//! A commit is acknowledged once both copies of the [`ledger`] have it. Look-ups go to sled, whose
//! files are never synced and never trusted: see [`map`]. Values over 4 KB are [`objects`], and the
//! other two hold only their digests.

mod commits;
mod entries;
mod json;
mod ledger;
mod map;
mod objects;
mod salvage;
mod writer;

pub use commits::{Catalog, Edit};
pub(super) use commits::{create, has_ledger};
pub(super) use entries::{Entries, Value};
pub(super) use map::read_unproven;
pub(super) use salvage::salvage;
