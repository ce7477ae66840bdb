//! `lasso`: drops the features whose coefficient is zero at the minimum of RSS/(2n) + alpha·Σ|β|.

mod options;
mod problem;
mod search;
mod selection;
mod solver;
mod step;
mod stored;

pub use options::Lasso;
pub use selection::{PathPoint, Selection};
pub use stored::{CoefficientsMessage, PointMessage, SelectionMessage};
