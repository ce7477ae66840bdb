//! The audit log: one numbered record for every answered transform.
//!
//! Records are appended to segment files, each with one `write`, so a record outlives `kill -9`
//! as soon as [`Journal::append`] returns. A thread syncs them to disk behind that. A closed
//! segment is packed, and gets an index that can always be built again.
//!
//! The journal should hold every number below its [`mark`], less the [`gaps`] that it has
//! accounted for. Any other number that is not found is damage, whatever happened to the files.

mod block;
mod builder;
mod check;
mod clock;
mod forwarding;
mod gaps;
mod index;
mod mark;
mod numbers;
mod outline;
mod record;
mod retention;
mod search;
mod segment;
mod segments;
mod stored;
mod writer;

pub(super) use builder::Builder;
pub use check::Soundness;
pub use clock::SteadyClock;
pub(super) use forwarding::RunStart;
pub use forwarding::{Delivery, Outbox};
pub(super) use gaps::{Cause, Gap};
pub(super) use mark::write_mark;
pub use numbers::FIRST_NUMBER;
pub use outline::Answerer;
pub use record::{Entities, Origin, Record, Run, fingerprint_batch, fingerprint_rows};
pub use retention::Retention;
pub use search::{Filter, Page};
pub use segments::Journal;
