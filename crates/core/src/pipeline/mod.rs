//! From a spec and rows to a fit, and from a fit and rows to features.
//!
//! ```text
//! Spec ─▶ Blueprint ─▶ Fitter ─▶ Trained ─▶ Fit ─▶ Plan ─▶ Features
//!         checked       takes     training   immutable,  compiled
//!         and wired     batches   features   stored      for serving
//! ```

mod blueprint;
mod diff;
mod distributed;
mod distribution;
mod drift;
mod driver;
mod evaluate;
mod explain;
mod fit;
mod fitter;
mod folds;
mod graph;
mod labels;
mod observe;
mod plan;
mod profile;
mod resmooth;
mod scan;
mod settings;
mod spec;
mod spill;
mod survey;
mod table;
mod trained;

pub use blueprint::Blueprint;
pub use diff::{Change, Diff, EncodingMove, FeatureChange, diff};
pub use distributed::{Advanced, Partial, Progress, Tally};
pub use distribution::{CategoryProfile, Distribution, NumberProfile, TargetProfile};
pub use drift::{CategoryMove, ColumnDrift, drift};
pub use evaluate::PARALLEL_CELLS;
pub use explain::{FeatureTrace, StepTrace};
pub use fit::{Descent, Fit, Learned};
pub use fitter::Fitter;
pub use folds::ROW_HASH;
pub use observe::{Observation, Observer};
pub use plan::{Inputs, Plan, Transformed};
pub use resmooth::Resmoothing;
pub use settings::Settings;
pub use spec::Spec;
pub use trained::Trained;
