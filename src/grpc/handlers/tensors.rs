//! Tensors as columns, and features as tensors.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array, RecordBatch, UInt32Array, UInt64Array,
    make_array,
};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use bytes::Bytes;
use fitstore_core::error::{Context, Error, Reason, Result, some_of};
use fitstore_core::frame::{FeatureNames, Features};
use fitstore_core::transform::Plan;

use super::printed_nulls::restore_nulls;
use crate::grpc::batches::to_batch;
use crate::grpc::oip::InferTensorContents;
use crate::grpc::oip::model_infer_request::{InferInputTensor, InferRequestedOutputTensor};
use crate::grpc::oip::model_infer_response::InferOutputTensor;
use crate::grpc::pb::PackedTexts;
use crate::service::EncodedRows;

/// The output that holds the whole matrix.
pub(super) const MATRIX: &str = "features";

/// A request's inputs.
pub(super) struct Tensors {
    pub inputs: Vec<InferInputTensor>,
    /// Each input's bytes, unless the inputs hold their own contents.
    pub raw: Vec<Bytes>,
    /// The size of the request.
    pub weight: usize,
}

impl EncodedRows for Tensors {
    fn weight(&self) -> usize {
        self.weight
    }

    fn decode(self) -> Result<RecordBatch> {
        to_batch(columns(self.inputs, self.raw)?)
    }

    fn decode_for(self, plan: &Plan) -> Result<RecordBatch> {
        let restore = |(name, array): (String, _)| restore_nulls(plan, &name, array).map(|array| (name, array));
        to_batch(columns(self.inputs, self.raw)?.into_iter().map(restore).collect::<Result<_>>()?)
    }
}

/// Each input as a named column.
fn columns(inputs: Vec<InferInputTensor>, raw: Vec<Bytes>) -> Result<Vec<(String, ArrayRef)>> {
    // MLServer sends an empty `contents` beside raw bytes.
    let has_values = |input: &InferInputTensor| input.contents.as_ref().is_some_and(|it| *it != Default::default());
    if !raw.is_empty() && (raw.len() != inputs.len() || inputs.iter().any(has_values)) {
        return Err(invalid(
            "`raw_input_contents` needs one entry for each input, and no input may then have `contents`",
        ));
    }
    let mut raw = raw.into_iter();
    let column = |InferInputTensor { name, datatype, shape, contents, .. }| {
        let array = match raw.next() {
            Some(bytes) => from_raw(&datatype, bytes),
            None => from_contents(&datatype, contents.unwrap_or_default()),
        };
        let array = array.and_then(|array| match shape[..] {
            [rows] | [rows, 1] if rows == array.len() as i64 => Ok(array),
            _ => Err(invalid(format_args!(
                "it holds {0} values, so its shape must be [{0}] or [{0}, 1], not {shape:?}",
                array.len()
            ))),
        });
        array.map_err(|error| error.in_column(&name)).map(|array| (name, array))
    };
    inputs.into_iter().map(column).collect()
}

fn from_contents(datatype: &str, contents: InferTensorContents) -> Result<ArrayRef> {
    Ok(match datatype {
        "BOOL" => Arc::new(BooleanArray::from(contents.bool_contents)),
        "INT8" | "INT16" | "INT32" => Arc::new(Int32Array::from(contents.int_contents)),
        "INT64" => Arc::new(Int64Array::from(contents.int64_contents)),
        "UINT8" | "UINT16" | "UINT32" => Arc::new(UInt32Array::from(contents.uint_contents)),
        "UINT64" => Arc::new(UInt64Array::from(contents.uint64_contents)),
        "FP32" => Arc::new(Float32Array::from(contents.fp32_contents)),
        "FP64" => Arc::new(Float64Array::from(contents.fp64_contents)),
        "BYTES" => {
            let mut texts = PackedTexts::default();
            contents.bytes_contents.iter().for_each(|text| texts.push(text));
            texts.into_array(None)?
        }
        _ => return Err(unknown(datatype)),
    })
}

fn from_raw(datatype: &str, bytes: Bytes) -> Result<ArrayRef> {
    let kind = match datatype {
        "BOOL" => return Ok(Arc::new(bytes.iter().map(|&byte| Some(byte != 0)).collect::<BooleanArray>())),
        "BYTES" => return from_raw_texts(&bytes),
        "INT8" => DataType::Int8,
        "INT16" => DataType::Int16,
        "INT32" => DataType::Int32,
        "INT64" => DataType::Int64,
        "UINT8" => DataType::UInt8,
        "UINT16" => DataType::UInt16,
        "UINT32" => DataType::UInt32,
        "UINT64" => DataType::UInt64,
        "FP16" => DataType::Float16,
        "FP32" => DataType::Float32,
        "FP64" => DataType::Float64,
        _ => return Err(unknown(datatype)),
    };
    let width = kind.primitive_width().unwrap_or(1);
    if !bytes.len().is_multiple_of(width) {
        return Err(invalid(format_args!("its {} bytes are not a whole number of {datatype} values", bytes.len())));
    }
    let data =
        ArrayData::builder(kind).len(bytes.len() / width).add_buffer(Buffer::from(bytes)).align_buffers(true).build();
    data.map(make_array).context(Reason::InvalidRequest, "bad tensor")
}

/// Each element follows its length, a little-endian `u32`.
fn from_raw_texts(mut bytes: &[u8]) -> Result<ArrayRef> {
    let mut texts = PackedTexts::default();
    while !bytes.is_empty() {
        let split = bytes
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u32::from_le_bytes(*length) as usize));
        let text;
        (text, bytes) = split.ok_or_else(|| invalid("its last BYTES element is cut short"))?;
        texts.push(text);
    }
    texts.into_array(None)
}

/// The feature that each of `outputs` names; `None` for the whole matrix.
pub(super) fn select(names: &FeatureNames, outputs: &[InferRequestedOutputTensor]) -> Result<Vec<Option<usize>>> {
    let mut seen = HashSet::new();
    let places: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    let find = |name: &str| match places.get(name) {
        _ if name == MATRIX => Ok(None),
        Some(&place) => Ok(Some(place)),
        None => Err(invalid(format_args!("is not an output; ask for {MATRIX:?} or any of {}", some_of(names.iter())))
            .with_value(name)),
    };
    let selection = outputs.iter().filter(|output| seen.insert(&output.name)).map(|output| find(&output.name));
    selection.collect()
}

/// The description and the values of one feature, or of the whole matrix.
pub(super) fn encode(features: &Features, feature: Option<usize>) -> (InferOutputTensor, Vec<f64>) {
    let names = features.names();
    let rows = features.rows() as i64;
    let (name, shape, values) = match feature {
        Some(place) => (names.get(place), vec![rows], features.column(place).to_vec()),
        None => (MATRIX, vec![rows, names.count() as i64], features.row_major()),
    };
    (InferOutputTensor { name: name.to_owned(), datatype: "FP64".to_owned(), shape, ..Default::default() }, values)
}

fn unknown(datatype: &str) -> Error {
    invalid("is not a datatype that can be sent this way").with_value(datatype)
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Reason::InvalidRequest.because(problem)
}
