//! The reader of format 1, which is frozen: users hold these bytes, and nothing writes them any more.
//!
//! Format 1 is positional, in postcard's encoding. Each function here spells out one of its layouts,
//! field by field, and gives the message that means the same. It knows no type that computes, so no
//! change to those can reach it. `None` means that the bytes are damaged.

mod cursor;
mod distribution;
mod export;
mod fit;
mod states;

pub(super) use distribution::split;
pub(super) use export::{export, label};
pub(super) use fit::fit;
