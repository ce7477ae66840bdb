//! Arrow IPC streams inside messages.

mod ipc;
mod sizes;

pub use ipc::{decode_arrow, encode_arrow};
