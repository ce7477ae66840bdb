//! Accepts connections, and takes each to the door.

mod accept;
mod lobby;
mod open_files;
mod peer;
mod pulse;
mod stream;
mod visit;

pub(super) use accept::Listeners;
pub(super) use lobby::{LOBBY, bind, next};
pub(super) use open_files::Allowance;
pub(super) use peer::Owners;
pub(super) use pulse::WorkerPulse;
pub(super) use visit::Reception;
