//! Turns cells into numbers, categories and times, the same way for every input format.
//!
//! Every door (protobuf, Arrow, CSV, Parquet) produces an Arrow batch, and only this module
//! reads its cells. A missing number is NaN. A category is a code in a [`Dictionary`].

mod categories;
mod cells;
mod columns;
mod dictionary;
mod features;
mod key_index;
mod keys;
mod missing;
mod numbers;
mod sweeps;
mod text;
mod times;

pub use categories::{Coder, read_categories};
pub use cells::{cell_text, in_utc};
pub use columns::{ColumnSet, ValueType, header, loose_name};
pub use dictionary::{Code, Dictionary, MISSING, UNSEEN};
pub use features::{FeatureNames, Features};
pub use keys::Keys;
pub use missing::Missing;
pub use numbers::{parse_number, read_numbers};
pub use sweeps::{add_scaled, count_where, dot, map_each};
pub use text::{Category, canonical, sort_categories};
pub use times::{Time, TimeReader, parse_instant};
