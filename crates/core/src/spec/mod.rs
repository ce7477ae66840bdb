//! Specs: reading one, checking and wiring its steps, and proposing one for some rows.

mod ancestry;
mod blueprint;
mod readers;
mod starter;
mod syntax;
mod time;
mod time_formats;
mod written;

pub use blueprint::Blueprint;
pub(crate) use blueprint::{Task, Wire};
pub use starter::Starter;
pub use time_formats::TimeFormats;
pub use written::Spec;
pub(crate) use written::{FoldsSpec, TargetSpec, Unseen};
