//! Turns cells into numbers, categories, text and times, the same way for every input format.
//!
//! Every door (protobuf, Arrow, CSV, Parquet) produces an Arrow batch, and only this module
//! reads its cells. A missing number is NaN. A category is a code in a [`Dictionary`].

mod categories;
mod cells;
mod code;
mod column;
mod dictionary;
mod features;
mod key_index;
mod keys;
mod missing;
mod names;
mod numbers;
mod order;
mod rules;
mod spelling;
mod sweeps;
mod texts;
mod times;
mod value_type;

pub use categories::{Coder, read_categories};
pub use cells::{cell_text, in_utc};
pub use code::{Code, MISSING, UNSEEN};
pub use column::{Column, ColumnMut};
pub use dictionary::Dictionary;
pub use features::{FeatureNames, Features};
pub use keys::Keys;
pub use missing::Missing;
pub use names::{ColumnSet, header, loose_name};
pub use numbers::{parse_number, read_numbers};
pub use order::{OrderKey, OrderReader};
pub use rules::CellRules;
pub use spelling::{Category, canonical, sort_categories};
pub use sweeps::{add_scaled, count_where, dot, map_each};
pub use texts::{Texts, read_texts};
pub use times::{Time, parse_instant, read_times};
pub use value_type::{PerType, ValueType};
