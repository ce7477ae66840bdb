//! Columns whose cells are of several types, as a column of Python objects can be.
//!
//! They come as sparse unions. Each cell is read as it would be in a column of its own type, so no
//! client needs to know how a category is spelled.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, UInt64Array};
use arrow_schema::{DataType, UnionMode};

use super::repeats::among_rows;
use crate::error::{Context, Reason, Result};

/// Whether a column of this type is mixed. In any other union a few bytes could stand for much text.
pub(super) fn is_mixed(kind: &DataType) -> bool {
    use DataType::{Binary, Boolean, LargeBinary, LargeUtf8, Null, Union, Utf8};

    let is_flat = |kind: &DataType| {
        kind.is_primitive() || matches!(kind, Null | Boolean | Utf8 | LargeUtf8 | Binary | LargeBinary)
    };
    matches!(kind, Union(fields, UnionMode::Sparse) if fields.iter().all(|(_, field)| is_flat(field.data_type())))
}

/// The column that holds the cell in this `row` of `array`, which is `array` unless that is mixed.
pub(super) fn holder_of(array: &dyn Array, row: usize) -> &dyn Array {
    match array.as_union_opt().filter(|_| is_mixed(array.data_type())) {
        Some(union) => union.child(union.type_id(row)),
        None => array,
    }
}

/// A mixed `array` as a `LargeStringArray`. `spell` makes one of the cells of each type.
pub(super) fn spell_mixed(array: &dyn Array, spell: impl Fn(&dyn Array) -> Result<ArrayRef>) -> Result<ArrayRef> {
    let union = array.as_union();
    let mut rows_by_type = vec![Vec::new(); i8::MAX as usize + 1];
    union.type_ids().iter().enumerate().for_each(|(row, &kind)| rows_by_type[kind as usize].push(row));
    let spell_type = |(rows, kind): (&Vec<usize>, i8)| {
        if rows.is_empty() {
            return Ok(None);
        }
        let wanted = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
        let cells =
            arrow_select::take::take(union.child(kind), &wanted, None).context(Reason::InvalidData, "bad union")?;
        spell(&cells).map(Some).map_err(|error| among_rows(error, rows))
    };
    let spelled = rows_by_type.iter().zip(0..=i8::MAX).map(spell_type).collect::<Result<Vec<_>>>()?;
    let mut texts: Vec<_> = spelled.iter().map(|texts| Some(texts.as_ref()?.as_string::<i64>().iter())).collect();
    let next_of_type = |&kind: &i8| texts[kind as usize].as_mut()?.next()?;
    Ok(Arc::new(union.type_ids().iter().map(next_of_type).collect::<LargeStringArray>()))
}
