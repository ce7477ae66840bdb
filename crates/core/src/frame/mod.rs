//! Turns cells into numbers, categories, text and times, the same way for every input format.
//!
//! Every door (protobuf, Arrow, CSV, Parquet) produces an Arrow batch, and only this module
//! reads its cells. A missing number is NaN. A category is a code in a [`Dictionary`].

mod bytes;
mod categories;
mod cells;
mod code;
mod coder;
mod column;
mod dictionary;
mod extensions;
mod features;
mod key_index;
mod keys;
mod meaning;
mod missing;
mod mixed;
mod names;
mod numbers;
mod order;
mod pattern;
mod periods;
mod repeats;
mod respeller;
mod rules;
mod sorting;
mod spelling;
mod stored_keys;
mod sweeps;
mod texts;
mod time;
mod time_format;
mod times;
mod typed;
mod value_type;
mod widths;

pub use bytes::spell_bytes;
pub use categories::{CategoryReader, Coded, LaterKeys, read_categories};
pub use cells::{cell_text, in_utc};
pub use code::{Code, MISSING, UNSEEN};
pub use coder::{Coder, key_among};
pub use column::{Column, ColumnMut};
pub use dictionary::Dictionary;
pub use features::{FeatureNames, Features};
pub use keys::Keys;
pub(crate) use meaning::spells_missing;
pub use missing::Missing;
pub use names::{ColumnSet, header, loose_name};
pub use numbers::{parse_number, read_numbers};
pub use order::{OrderKey, OrderReader, earlier_by};
pub use respeller::Respeller;
pub(crate) use respeller::{has_only_truths, several_spellings};
pub use rules::CellRules;
pub use sorting::sort_categories;
pub use spelling::{Category, canonical};
pub(crate) use stored_keys::KeysMessage;
pub use sweeps::{add_scaled, count_where, dot, map_each};
pub use texts::{Texts, read_texts, refuse_typed_numbers};
pub use time::{Time, parse_instant};
pub use time_format::{DateOrder, TimeFormat};
pub(crate) use times::read_time;
pub use times::read_times;
pub use value_type::{PerType, ValueType};
