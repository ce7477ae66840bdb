//! Programs, and the operations that they run over columns.

mod choices;
mod conversions;
mod lanes;
mod like;
mod link;
mod numbers;
mod program;
mod regexes;
mod texts;
mod times;

pub(super) use conversions::spells;
pub(super) use like::check_like;
pub(super) use link::{Instruction, Register};
pub(super) use program::Draft;
pub use program::{Program, ProgramMessage};
