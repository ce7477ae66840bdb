//! Everything on disk: the catalog, the ledger that guards it, and the journal.
//!
//! This module knows keys and bytes. What they mean is the registry's business.

mod backup;
mod catalog;
mod directory;
mod disk;
mod format1;
mod frame;
mod identity;
pub mod journal;
mod lock;
mod open;

pub use backup::{Entry, Restore, back_up};
pub use catalog::{Catalog, Edit};
pub use directory::{Directory, SocketPath};
pub use lock::Lock;
pub use open::{Store, salvage};
