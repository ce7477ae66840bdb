//! What each column of a file is, as far as that can be told without the labels.

mod amounts;
mod field;
mod markers;
mod sample;
mod survey;
mod target;
mod time_formats;

pub(super) use field::{FEW, Field, Role};
pub use markers::MARKERS;
pub(super) use sample::Sample;
pub(super) use survey::{Stray, Survey};
pub(super) use target::Labels;
