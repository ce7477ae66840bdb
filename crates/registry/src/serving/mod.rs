//! Answering transforms, each with its journal record, and verifying those records afterwards.

mod recomputation;
mod session;
mod verify;

pub use recomputation::Verdict;
pub use session::{Call, Served, Session, local_caller};
pub use verify::Verifier;
