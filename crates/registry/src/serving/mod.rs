//! Answering transforms, each with its journal record, and verifying those records afterwards.

mod session;
mod verify;

pub use session::{Call, Served, Session, local_caller};
pub use verify::{Verdict, Verifier};
