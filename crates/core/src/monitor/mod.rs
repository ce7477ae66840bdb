//! What happens to a fit afterwards: recording the distributions of other rows, drift, comparing
//! two fits, and re-smoothing.

mod diff;
mod drift;
mod encoded;
mod live;
mod meaning;
mod observe;
mod partitions;
mod resmooth;
mod skill;
mod traffic;
mod windows;

pub use diff::{Change, Diff, EncodingMove, FeatureChange, diff};
pub use drift::{CategoryMove, ColumnDrift, drift};
pub use meaning::Redefinition;
pub use observe::{Observation, Observer};
pub use resmooth::{Resmoothing, TRAFFIC};
pub use skill::{EncodingSkill, skills};
