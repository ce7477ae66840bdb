//! Each use case, once, and the admission in front of it. Nothing here knows a protocol.
//!
//! A door, such as gRPC or a command, has no registry. It asks the [`Gate`] for a [`Ticket`], which
//! makes it [`Admitted`] to one use case, and each use case is a method of that type or of its
//! [`Work`]. So none can run for a caller who lacks its role, or when the server has no room for it.

mod admission;
mod admitted;
mod cases;
mod health;
mod owner;
mod payload;
mod resources;
mod table;
mod threads;

pub use admission::*;
pub use admitted::{Admitted, Work};
pub use cases::*;
pub use health::{Health, Probe};
pub use owner::Owner;
pub use payload::EncodedRows;
pub use table::{Cost, Purpose, Role, UseCase, to};
