//! What the tests share: small tables, fits in memory, and the real binary in a sandbox.

mod acknowledged;
mod calls;
mod disk;
mod fleet;
mod raw;
mod sandbox;
mod tables;

pub use acknowledged::*;
pub use calls::*;
pub use disk::*;
pub use fleet::*;
pub use raw::*;
pub use sandbox::*;
pub use tables::*;
