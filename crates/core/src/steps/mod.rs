//! The kinds of step, one file each.
//!
//! To add one, implement [`Step`] in a file of its own, list it below, and give the `Step`
//! message in `proto/` any options that it lacks.

mod fitted;
mod step;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use fitted::{Combiner, Encoder, Fitted, Map, Selector, Shape, TrainingEncoder};
pub use step::{AnyStep, Context, Finished, Needs, Order, Sequence, Step};

use crate::error::{Reason, Result};

macro_rules! kinds {
    ($($name:ident::$options:ident),* $(,)?) => {
        $(pub mod $name;)*

        /// A step's kind, with the options of that kind.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Kind {
            $(
                #[doc = concat!("`kind = \"", stringify!($name), "\"`.")]
                $options($name::$options),
            )*
        }

        impl Kind {
            /// The name of every kind.
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// Reads the `options` of the kind called `name`.
            pub fn parse(name: &str, options: Value) -> Result<Self> {
                match name {
                    $(stringify!($name) => parse_options(options).map(Self::$options),)*
                    _ => Err(Reason::InvalidSpec
                        .because("is not a kind of step")
                        .with_value(name)
                        .remedy(format_args!("Use one of {}", Self::NAMES.join(", ")))),
                }
            }

            /// The kind's name.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$options(_) => stringify!($name),)*
                }
            }

            /// The step that it describes.
            pub fn step(&self) -> &dyn AnyStep {
                match self {
                    $(Self::$options(step) => step,)*
                }
            }
        }
    };
}

kinds! {
    bins::Bins,
    clip::Clip,
    cross::Cross,
    frequency::Frequency,
    impute::Impute,
    lasso::Lasso,
    log1p::Log1p,
    minmax::MinMax,
    onehot::OneHot,
    ordinal::Ordinal,
    passthrough::Passthrough,
    robust::Robust,
    standard::Standard,
    target::Target,
}

/// Reads a part of a spec, naming the option at fault.
pub fn parse_options<T: DeserializeOwned>(options: Value) -> Result<T> {
    serde_path_to_error::deserialize(options).map_err(|error| {
        let problem = error.inner().to_string().replace("field", "option");
        match error.path().to_string() {
            path if path == "." || problem.starts_with("unknown option") => Reason::InvalidSpec.because(problem),
            path => Reason::InvalidSpec.because(format_args!("`{path}`: {problem}")),
        }
    })
}
