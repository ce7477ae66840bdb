//! Arrow's extension types, whose stored values are not what they mean.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};

use super::bytes::uuid_text;
use super::cells::cast;
use super::periods::spell_periods;
use super::rules::CellRules;
use crate::error::{Context, Reason, Result};

impl CellRules {
    /// `batch`, with each extension type among the columns at `positions` as the values that it stands for.
    pub fn without_extensions<'a>(self, batch: &'a RecordBatch, positions: &[usize]) -> Result<Cow<'a, RecordBatch>> {
        let fields = batch.schema_ref().fields();
        if self == Self::Canonical || positions.iter().all(|&at| fields[at].metadata().is_empty()) {
            return Ok(Cow::Borrowed(batch));
        }
        let mut fields = fields.to_vec();
        let mut columns = batch.columns().to_vec();
        for &at in positions {
            let name = fields[at].name();
            if let Some(values) = values_of(&fields[at], &columns[at]).map_err(|error| error.in_column(name))? {
                fields[at] = Arc::new(Field::new(name, values.data_type().clone(), true));
                columns[at] = values;
            }
        }
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns);
        batch.map(Cow::Owned).context(Reason::InvalidData, "bad batch")
    }
}

/// `None` if the `stored` values will do.
fn values_of(field: &Field, stored: &dyn Array) -> Result<Option<ArrayRef>> {
    Ok(Some(match (field.extension_type_name(), stored.data_type()) {
        (Some("pandas.period"), DataType::Int64) => {
            Arc::new(spell_periods(stored.as_primitive(), field.extension_type_metadata().unwrap_or_default())?)
        }
        (Some("arrow.uuid"), DataType::FixedSizeBinary(16)) => {
            let texts = stored.as_fixed_size_binary().iter().map(|bytes| bytes.map(uuid_text));
            Arc::new(texts.collect::<LargeStringArray>())
        }
        (Some("arrow.bool8"), DataType::Int8) => cast(stored, &DataType::Boolean)?,
        _ => return Ok(None),
    }))
}
