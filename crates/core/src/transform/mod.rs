//! From a fit and rows to features: the graph, its evaluation, and explaining.
//!
//! ```text
//! batch ─▶ read ─▶ inputs ─▶ routines over the graph's nodes ─▶ features
//!                    ▲  │
//!                    └──┘ made categories
//! ```

mod batch;
mod evaluate;
mod explain;
mod features;
mod fit;
mod graph;
mod learned_table;
mod lexicon;
mod misses;
mod plan;
mod reading;
mod routine;
mod soundness;
mod stages;
mod tracks;

pub use batch::Inputs;
pub(crate) use evaluate::{Evaluator, Source};
pub use explain::{FeatureTrace, StepTrace};
pub use features::PARALLEL_CELLS;
pub(crate) use features::{Schedule, cut};
pub use fit::{Descent, Fit, NodeView, UsedSplit};
pub(crate) use graph::{Graph, Input, NamedValue, Node, ValueId};
pub use learned_table::LearnedTable;
pub(crate) use lexicon::Lexicon;
pub use misses::{Misses, UnseenCount};
pub use plan::{Plan, Transformed};
pub(crate) use routine::Routine;
