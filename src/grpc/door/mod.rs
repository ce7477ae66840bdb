//! Takes a request from HTTP/2 through the gate to its handler, and the reply back.

mod bodies;
mod deadline;
mod front;
mod messages;
mod outcome;
mod rpcs;

pub use front::Door;
pub(super) use front::answer_in_process;
