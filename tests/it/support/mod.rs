//! What the tests share: small tables, fits in memory, and the real binary in a sandbox.

mod calls;
mod raw;
mod sandbox;
mod tables;

pub use calls::*;
pub use raw::*;
pub use sandbox::*;
pub use tables::*;
