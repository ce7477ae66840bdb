//! Specs: reading one, and checking and wiring its steps.

mod ancestry;
mod blueprint;
mod readers;
mod syntax;
mod time;
mod time_formats;
mod written;

pub use blueprint::Blueprint;
pub(crate) use blueprint::{Task, Wire};
pub use time_formats::TimeFormats;
pub use written::Spec;
pub(crate) use written::{FoldsSpec, TargetSpec, Unseen};
