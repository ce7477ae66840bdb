//! Columns whose cells are of several types, as a column of Python objects can be.
//!
//! They come as sparse unions. Each cell becomes the text that it would be read as in a column of its
//! own type, so no client needs to know how a category is spelled.

use std::sync::Arc;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeBinaryArray, LargeStringArray, RecordBatch, UnionArray};
use arrow_schema::{DataType, Field, Schema, UnionMode};
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::frame::{Dictionary, Missing, cell_text, read_categories};
use fitstore_core::limits;

/// How many rows are spelled before their text is counted.
const RUN: usize = 4096;

/// How much of one message has been spelled, over all its batches.
#[derive(Default)]
pub(super) struct Spelled {
    /// Those of every type of every mixed column.
    cells: usize,
    bytes: usize,
}

/// `batch` with each mixed column as text.
pub(super) fn spell_mixed(batch: RecordBatch, so_far: &mut Spelled) -> Result<RecordBatch> {
    let mixed = batch.columns().iter().filter(|column| is_mixed(column.data_type()));
    let Some(types) = mixed.map(|column| column.as_union().fields().len()).reduce(usize::saturating_add) else {
        return Ok(batch);
    };
    so_far.cells += types * batch.num_rows();
    // Compression can put seconds of this work in a request that looked light enough for an async thread.
    let is_light = so_far.cells <= RUN;
    let mut spell = || spell_columns(&batch, &mut so_far.bytes);
    if is_light { spell() } else { tokio::task::block_in_place(spell) }
}

fn spell_columns(batch: &RecordBatch, bytes: &mut usize) -> Result<RecordBatch> {
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let column = if is_mixed(column.data_type()) { spell(column.as_union(), bytes)? } else { column.clone() };
        fields.push(Field::new(field.name(), column.data_type().clone(), true));
        columns.push(column);
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).context(Reason::InvalidData, "bad batch")
}

/// Any other union is left as it is, and is refused if a step reads it.
fn is_mixed(kind: &DataType) -> bool {
    let DataType::Union(fields, UnionMode::Sparse) = kind else { return false };
    let mut kinds = fields.iter().map(|(_, field)| field.data_type());
    kinds.all(|kind| is_text(kind) || kind.is_primitive() || matches!(kind, DataType::Null | DataType::Boolean))
}

fn is_text(kind: &DataType) -> bool {
    matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Binary | DataType::LargeBinary)
}

fn spell(column: &UnionArray, bytes: &mut usize) -> Result<ArrayRef> {
    let mut cells = LargeBinaryBuilder::new();
    for first in (0..column.len()).step_by(RUN) {
        let run = column.slice(first, RUN.min(column.len() - first));
        let mut children: [Option<LargeBinaryArray>; 128] = std::array::from_fn(|_| None);
        for (row, &kind) in run.type_ids().iter().enumerate() {
            let texts = match &mut children[kind as usize] {
                Some(texts) => texts,
                unspelled => unspelled.insert(spell_one_type(run.child(kind))?),
            };
            let text = texts.is_valid(row).then(|| texts.value(row));
            *bytes += size_of::<i64>() + text.map_or(0, <[u8]>::len);
            cells.append_option(text);
        }
        let remedy = "That counts columns of mixed types as text. Stream smaller batches";
        limits::MESSAGE_BYTES.check(*bytes).map_err(|error| error.remedy(remedy))?;
    }
    // Bytes that are not UTF-8 are an error only if a step reads them.
    let cells = cells.finish();
    Ok(match LargeStringArray::try_from_binary(cells.clone()) {
        Ok(texts) => Arc::new(texts),
        Err(_) => Arc::new(cells),
    })
}

fn spell_one_type(cells: &dyn Array) -> Result<LargeBinaryArray> {
    if is_text(cells.data_type()) {
        let bytes = arrow_cast::cast(cells, &DataType::LargeBinary).context(Reason::InvalidData, "bad text")?;
        return Ok(bytes.as_binary().clone());
    }
    // A float too large to be a category may still be read as a number, or not at all.
    let alone =
        |row| categories(&cells.slice(row, 1)).map_or_else(|_| Some(cell_text(cells, row)), |mut one| one.remove(0));
    let texts = categories(cells).unwrap_or_else(|_| (0..cells.len()).map(alone).collect());
    Ok(texts.into_iter().collect())
}

fn categories(cells: &dyn Array) -> Result<Vec<Option<String>>> {
    let mut dictionary = Dictionary::default();
    let codes = read_categories(cells, &Missing::default(), &mut &mut dictionary)?;
    Ok(codes.into_iter().map(|code| dictionary.key(code).map(str::to_owned)).collect())
}

#[cfg(test)]
mod tests {
    use arrow_array::{BooleanArray, Float64Array, StringArray};
    use arrow_schema::UnionFields;

    use super::*;

    fn mixed(kinds: Vec<i8>, children: Vec<ArrayRef>) -> RecordBatch {
        let fields = children.iter().map(|child| Field::new("", child.data_type().clone(), true));
        let column = UnionArray::try_new(UnionFields::from_fields(fields), kinds.into(), None, children).unwrap();
        RecordBatch::try_from_iter([("k", Arc::new(column) as ArrayRef)]).unwrap()
    }

    #[test]
    fn each_cell_is_spelled_as_in_a_column_of_its_own_type() {
        let floats = Float64Array::from(vec![7.0, 0.0, 1e300, f64::NAN, 0.0]);
        let texts = StringArray::from(vec![None, Some("007"), None, None, None]);
        let truths = BooleanArray::from(vec![true; 5]);
        let batch = mixed(vec![0, 1, 0, 0, 2], vec![Arc::new(floats), Arc::new(texts), Arc::new(truths)]);
        let spelled = spell_mixed(batch, &mut Spelled::default()).unwrap();
        let cells: Vec<_> = spelled.column(0).as_string::<i64>().iter().map(Option::unwrap_or_default).collect();
        assert_eq!(cells, ["7", "007", "1e300", "", "true"]);
    }

    #[test]
    fn the_text_counts_against_the_size_of_a_message() {
        let batch = mixed(vec![0; 3], vec![Arc::new(BooleanArray::from(vec![true; 3]))]);
        let mut so_far = Spelled { cells: 0, bytes: limits::MESSAGE_BYTES.most - 40 };
        assert!(spell_mixed(batch.clone(), &mut so_far).is_ok());
        assert_eq!(spell_mixed(batch, &mut so_far).unwrap_err().reason(), Reason::LimitExceeded);
    }
}
