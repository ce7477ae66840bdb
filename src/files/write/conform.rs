//! Gives later batches the types of the first.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, SchemaRef};

/// `columns` with the types of `schema`. The parts of a directory need not agree on them.
pub(super) fn conform(columns: &[ArrayRef], schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = columns.iter().zip(schema.fields()).map(|(column, field)| {
        cast_exactly(column, field.data_type()).ok_or_else(|| {
            let name = field.name();
            let first = field.data_type();
            let now = column.data_type();
            ArrowError::CastError(format!(
                "the column {name:?} is {first} in the first part and {now} in a later one. Give the parts one type"
            ))
        })
    });
    RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)
}

/// `column` as `kind`, unless that would change a value, as it would `"007"` to 7.
fn cast_exactly(column: &ArrayRef, kind: &DataType) -> Option<ArrayRef> {
    let cast = |array: &ArrayRef, kind: &DataType| {
        cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    };
    let own = match column.data_type() {
        DataType::Dictionary(_, values) => values,
        DataType::RunEndEncoded(_, values) => values.data_type(),
        own => own,
    };
    let converted = cast(column, kind)?;
    (own == kind || *own == DataType::Null || cast(&converted, own)? == cast(column, own)?).then_some(converted)
}
