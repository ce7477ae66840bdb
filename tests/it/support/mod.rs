//! What the tests share: small tables, fits in memory, and the real binary in a sandbox.

mod acknowledged;
mod calls;
mod disk;
mod fleet;
mod paths;
mod raw;
mod sandbox;
#[path = "../../../crates/core/tests/it/support/subjects.rs"]
mod subjects;
#[allow(dead_code, reason = "the tests of the core use the rest")]
#[path = "../../../crates/core/tests/it/support/tables.rs"]
mod tables;
mod workbook;

pub use acknowledged::*;
pub use calls::*;
pub use disk::*;
pub use fleet::*;
pub use paths::*;
pub use raw::*;
pub use sandbox::*;
pub use subjects::*;
pub use tables::*;
pub use workbook::*;
