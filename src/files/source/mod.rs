//! What the reader of every format is given, and what it gives.

mod batches;
mod data;
mod directory;
mod options;
mod part;
mod skipped;
mod wanted;

pub use batches::batch_of;
pub(super) use batches::{Batches, batch_rows};
pub use data::Data;
pub use options::{Decimal, FirstRow, LastRow, ReadOptions};
pub(super) use part::{Part, PartReader};
pub use skipped::Skipped;
pub use wanted::Wanted;
