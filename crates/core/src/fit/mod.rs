//! From a blueprint and rows to a fit: reading the rows, dealing folds, spilling, and driving the
//! steps pass by pass. [`rounds`] does the same for rows that are spread over many processes.

mod builder;
mod calendar;
mod driver;
mod fitter;
mod folds;
mod labels;
mod made;
mod ordering;
mod profile;
pub mod rounds;
mod scan;
mod settings;
mod spill;
mod survey;
mod table;
mod training_set;

pub use fitter::Fitter;
pub use folds::ROW_HASH;
pub(crate) use labels::{LabelReader, leave_out_unlabelled, read_weights, read_weights_of};
pub(crate) use scan::BLOCK_ROWS;
pub use settings::Settings;
pub(crate) use spill::{Evictable, Spill, SpillColumn};
pub use training_set::TrainingSet;
