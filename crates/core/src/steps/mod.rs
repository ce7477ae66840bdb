//! The kinds of step, one file or folder each, and what they have in common.
//!
//! To add one, implement [`Step`] in a file of its own, [`register!`] it there, and declare the
//! file below. The `Step` message in `proto/` needs any options that it lacks.

mod context;
mod encoder;
mod kind;
mod map;
mod refusals;
mod state;
mod step;
mod tabulation;
mod wiring;

pub mod aggregate;
pub mod bins;
pub mod clip;
pub mod cross;
pub mod date;
pub mod drop;
pub mod expr;
pub mod frequency;
pub mod impute;
pub mod lasso;
pub mod log1p;
pub mod lookup;
pub mod minmax;
pub mod onehot;
pub mod ordinal;
pub mod passthrough;
pub mod robust;
pub mod standard;
pub mod target_encoding;
pub mod text;
pub mod windows;

pub use context::{NodeContext, Sequence};
pub use encoder::{Encoder, Encoding};
#[doc(hidden)]
pub use inventory::submit;
pub use kind::{AnyStep, Kind, NodeFit, parse_options};
pub use map::Map;
pub use state::{Flow, Kernel, State};
pub use step::{Columns, Meaning, Step, Takes};
pub use tabulation::{TableColumn, Tabulation};
pub use wiring::{Form, Needs, Order, Port, Scope, Signature, Wiring};

pub use crate::register;
