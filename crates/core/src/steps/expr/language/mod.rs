//! From SQL to a program: parsing, finding each column's type, and compiling.

mod casts;
mod compile;
mod dialect;
mod emitter;
mod fault;
mod functions;
mod inference;
mod parse;
mod terms;
mod tokens;
mod types;

pub(super) use compile::compile;
pub(super) use fault::{Checked, Fault};
pub(super) use inference::{Reading, infer};
pub(super) use parse::parse;
pub(super) use terms::Mention;
