//! Rows in and features out, in either of the API's two forms.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use fitstore_core::error::{Context, Reason, Result};
use fitstore_core::frame::Features;
use fitstore_core::limits;

use super::arrow::{decode_arrow, encode_arrow};
use super::pb;
use crate::service::EncodedRows;

/// The form that a batch came in, and that its features go back in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BatchForm {
    Plain,
    Arrow,
}

impl pb::Batch {
    /// An Arrow batch.
    pub fn arrow(batch: &RecordBatch) -> Result<Self> {
        Ok(Self { columns: Vec::new(), arrow_ipc: encode_arrow(batch)? })
    }

    /// Plain columns of a `batch` that has only floats, integers and text.
    pub(super) fn plain(batch: &RecordBatch) -> Self {
        let column = |(field, array): (&FieldRef, &ArrayRef)| {
            let missing_rows = (0..array.len() as u32).filter(|&row| array.is_null(row as usize)).collect();
            let mut column = pb::Column { name: field.name().clone(), missing_rows, ..pb::Column::default() };
            match array.data_type() {
                DataType::Float64 => column.doubles = array.as_primitive::<Float64Type>().values().to_vec(),
                DataType::Int64 => column.integers = array.as_primitive::<Int64Type>().values().to_vec(),
                _ => {
                    array.as_string::<i32>().iter().for_each(|text| column.strings.push(text.unwrap_or("").as_bytes()))
                }
            }
            column
        };
        Self {
            columns: batch.schema_ref().fields().iter().zip(batch.columns()).map(column).collect(),
            ..Self::default()
        }
    }

    pub(super) fn form(&self) -> BatchForm {
        if self.arrow_ipc.is_empty() { BatchForm::Plain } else { BatchForm::Arrow }
    }

    /// Its rows.
    pub fn into_rows(self) -> Result<RecordBatch> {
        limits::COLUMNS.check(self.columns.len())?;
        match (self.form(), self.columns.is_empty()) {
            (BatchForm::Arrow, true) => decode_arrow(self.arrow_ipc),
            (BatchForm::Arrow, false) => {
                Err(Reason::InvalidRequest.because("a batch has `columns` or `arrow_ipc`, not both"))
            }
            (BatchForm::Plain, _) => {
                let decode = |mut column: pb::Column| {
                    let name = std::mem::take(&mut column.name);
                    column.into_array().map_err(|error| error.in_column(&name)).map(|array| (name, array))
                };
                to_batch(self.columns.into_iter().map(decode).collect::<Result<_>>()?)
            }
        }
    }
}

impl EncodedRows for pb::Batch {
    /// This makes no pass over the cells.
    fn weight(&self) -> usize {
        let cells = |column: &pb::Column| column.lengths().iter().sum::<usize>() + column.missing_rows.len();
        self.arrow_ipc.len()
            + self.columns.iter().map(|column| 8 * cells(column) + column.strings.bytes.len()).sum::<usize>()
    }

    fn decode(self) -> Result<RecordBatch> {
        self.into_rows()
    }
}

/// A batch of these named columns, which must be equally long.
pub(super) fn to_batch(columns: Vec<(String, ArrayRef)>) -> Result<RecordBatch> {
    let Some((first, rows)) = columns.first().map(|(name, array)| (name, array.len())) else {
        return Err(Reason::InvalidRequest.because("the batch has no columns"));
    };
    if let Some((name, array)) = columns.iter().find(|(_, array)| array.len() != rows) {
        return Err(Reason::InvalidRequest
            .because(format_args!("it has {} rows, and {first:?} has {rows}", array.len()))
            .in_column(name)
            .remedy("Give every column a value for each row, with a placeholder where it is missing"));
    }
    let field = |(name, array): (String, ArrayRef)| (Field::new(name, array.data_type().clone(), true), array);
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().map(field).unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).context(Reason::InvalidRequest, "bad batch")
}

impl pb::PackedTexts {
    pub(super) fn into_array(mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        self.ends.insert(0, 0);
        let array = StringArray::try_new(OffsetBuffer::new(self.ends.into()), self.bytes.into(), nulls);
        Ok(Arc::new(array.context(Reason::InvalidValue, "its text is not UTF-8")?))
    }
}

impl pb::Column {
    fn lengths(&self) -> [usize; 4] {
        [self.doubles.len(), self.integers.len(), self.strings.ends.len(), self.booleans.len()]
    }

    fn into_array(self) -> Result<ArrayRef> {
        match self.lengths() {
            [0, 0, 0, 0] => {
                self.nulls(self.missing_rows.len()).map(|_| Arc::new(NullArray::new(self.missing_rows.len())) as _)
            }
            [rows, 0, 0, 0] => {
                self.nulls(rows).map(|nulls| Arc::new(Float64Array::new(self.doubles.into(), nulls)) as _)
            }
            [0, rows, 0, 0] => {
                self.nulls(rows).map(|nulls| Arc::new(Int64Array::new(self.integers.into(), nulls)) as _)
            }
            [0, 0, rows, 0] => self.nulls(rows).and_then(|nulls| self.strings.into_array(nulls)),
            [0, 0, 0, rows] => {
                self.nulls(rows).map(|nulls| Arc::new(BooleanArray::new(self.booleans.into(), nulls)) as _)
            }
            _ => Err(Reason::InvalidRequest
                .because("it fills more than one of `doubles`, `integers`, `strings` and `booleans`")),
        }
    }

    fn nulls(&self, rows: usize) -> Result<Option<NullBuffer>> {
        if self.missing_rows.is_empty() {
            return Ok(None);
        }
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        for &row in &self.missing_rows {
            if row as usize >= rows {
                return Err(Reason::InvalidRequest
                    .because(format_args!("`missing_rows` holds {row}, and the column has {rows} rows"))
                    .remedy("Positions count from 0, and the list of values holds a placeholder at each"));
            }
            valid.set_bit(row as usize, false);
        }
        Ok(Some(valid.finish().into()))
    }
}

impl pb::Features {
    pub(super) fn new(features: &Features, form: BatchForm) -> Result<Self> {
        let named =
            Self { names: features.names().iter().cloned().collect(), rows: features.rows() as u64, ..Self::default() };
        Ok(match form {
            BatchForm::Plain => Self { values: features.row_major(), ..named },
            BatchForm::Arrow => Self { arrow_ipc: encode_arrow(&features.to_batch())?, ..named },
        })
    }
}
