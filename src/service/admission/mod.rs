//! What every call passes on its way in: who makes it, whether they may, and whether there is room.

mod access;
mod call;
mod capacity;
mod connection;
mod gate;
mod outcomes;
mod room;
mod stopwatch;
mod ticket;

pub(super) use access::NoTokens;
pub use access::{Grant, Tokens};
pub use capacity::Capacity;
pub use connection::{Connection, Peer, PeerKind, ShownCertificate};
pub use gate::Gate;
pub use outcomes::{CallMetrics, Failure};
pub use room::{Presence, Room};
pub use ticket::Ticket;
