//! The three messages that carry rows, with their protobuf coding written by hand.
//!
//! Generated code would allocate a `String` for every cell and move doubles one at a time, which
//! takes several times as long as the transform itself. These read and write the same bytes.

use bytes::{Buf, BufMut, Bytes};
use fitstore_core::limits;
use prost::encoding::{
    self as coding, DecodeContext, WireType, decode_varint, encode_key, encode_varint, encoded_len_varint,
};
use prost::{DecodeError, Message};

/// `fitstore.v1.Batch`: either plain columns or Arrow bytes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    /// Plain columns, all of one length.
    pub columns: Vec<Column>,
    /// An Arrow IPC stream.
    pub arrow_ipc: Bytes,
}

/// `fitstore.v1.Column`: a name and one of four lists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// Floats.
    pub doubles: Vec<f64>,
    /// Integers.
    pub integers: Vec<i64>,
    /// Text.
    pub strings: PackedTexts,
    /// Booleans.
    pub booleans: Vec<bool>,
    /// The positions, from 0, of rows that are missing.
    pub missing_rows: Vec<u32>,
}

/// A `repeated string` in one buffer. It is checked for UTF-8 when it becomes an Arrow array.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PackedTexts {
    pub(super) bytes: Vec<u8>,
    pub(super) ends: Vec<i32>,
    /// How many bytes its cells take in a message.
    encoded_len: usize,
}

/// `fitstore.v1.Features`: a batch's features, in the form that the batch had.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Features {
    /// The features' names.
    pub names: Vec<String>,
    /// How many rows there are.
    pub rows: u64,
    /// The matrix, one row after another.
    pub values: Vec<f64>,
    /// An Arrow IPC stream.
    pub arrow_ipc: Bytes,
}

impl PackedTexts {
    /// Adds a cell.
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len() as i32);
        self.encoded_len += delimited_len(text.len());
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end as usize)..end as usize]))
    }
}

impl<T: AsRef<str>> FromIterator<T> for PackedTexts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut all = Self::default();
        texts.into_iter().for_each(|text| all.push(text.as_ref().as_bytes()));
        all
    }
}

/// The key of `Column.strings`: field 4, length-delimited.
const STRINGS_KEY: u8 = 4 << 3 | WireType::LengthDelimited as u8;

/// The length-delimited value at the start of `bytes`, and how many bytes it takes in all.
#[inline(always)]
fn delimited(bytes: &[u8]) -> Option<(usize, &[u8])> {
    if let [length @ ..0x80, rest @ ..] = bytes {
        return rest.get(..usize::from(*length)).map(|value| (1 + value.len(), value));
    }
    let mut rest = bytes;
    let length = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
    rest.get(..length).map(|value| (bytes.len() - rest.len() + length, value))
}

/// Every field here has a number below 16, so its key is one byte.
#[inline]
fn delimited_len(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

/// Writes a bytes, string or packed field, unless it is empty.
fn encode_bytes(tag: u32, bytes: &[u8], buf: &mut impl BufMut) {
    if !bytes.is_empty() {
        encode_key(tag, WireType::LengthDelimited, buf);
        encode_varint(bytes.len() as u64, buf);
        buf.put_slice(bytes);
    }
}

fn bytes_len(bytes: &[u8]) -> usize {
    if bytes.is_empty() { 0 } else { delimited_len(bytes.len()) }
}

fn merge_doubles(
    wire_type: WireType,
    values: &mut Vec<f64>,
    buf: &mut impl Buf,
    context: DecodeContext,
) -> Result<(), DecodeError> {
    match delimited(buf.chunk()).map(|(length, bytes)| (length, bytes.as_chunks())) {
        Some((length, (doubles, []))) if wire_type == WireType::LengthDelimited => {
            values.extend(doubles.iter().map(|&double| f64::from_le_bytes(double)));
            buf.advance(length);
            Ok(())
        }
        _ => coding::double::merge_repeated(wire_type, values, buf, context),
    }
}

impl Message for Batch {
    fn encode_raw(&self, buf: &mut impl BufMut) {
        coding::message::encode_repeated(1, &self.columns, buf);
        encode_bytes(2, &self.arrow_ipc, buf);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        match tag {
            // One column over the limit is enough to be refused, so the rest need no memory.
            1 if self.columns.len() <= limits::COLUMNS.most => match delimited(buf.chunk()) {
                Some((length, bytes)) if wire_type == WireType::LengthDelimited => {
                    self.columns.push(Column::read(bytes, context)?);
                    buf.advance(length);
                    Ok(())
                }
                _ => coding::message::merge_repeated(wire_type, &mut self.columns, buf, context),
            },
            2 => coding::bytes::merge(wire_type, &mut self.arrow_ipc, buf, context),
            _ => coding::skip_field(wire_type, tag, buf, context),
        }
    }

    fn encoded_len(&self) -> usize {
        coding::message::encoded_len_repeated(1, &self.columns) + bytes_len(&self.arrow_ipc)
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

impl Column {
    /// Decodes a whole column, taking its text cells without the usual work for each field.
    fn read(mut bytes: &[u8], context: DecodeContext) -> Result<Self, DecodeError> {
        let mut column = Self::default();
        while let [key, rest @ ..] = bytes {
            if let Some((length, text)) = (*key == STRINGS_KEY).then(|| delimited(rest)).flatten() {
                if column.strings.ends.is_empty() {
                    column.strings.bytes.reserve(rest.len());
                    column.strings.ends.reserve(2 + rest.len() / (length + 1).max(4));
                }
                column.strings.push(text);
                bytes = &rest[length..];
            } else {
                let (tag, wire_type) = coding::decode_key(&mut bytes)?;
                column.merge_field(tag, wire_type, &mut bytes, context.clone())?;
            }
        }
        Ok(column)
    }
}

impl Message for Column {
    fn encode_raw(&self, buf: &mut impl BufMut) {
        encode_bytes(1, self.name.as_bytes(), buf);
        encode_bytes(2, bytemuck::cast_slice(&self.doubles), buf);
        coding::int64::encode_packed(3, &self.integers, buf);
        let mut strings = Vec::with_capacity(self.strings.encoded_len);
        for text in self.strings.iter() {
            strings.push(STRINGS_KEY);
            encode_varint(text.len() as u64, &mut strings);
            strings.extend_from_slice(text);
        }
        buf.put_slice(&strings);
        coding::bool::encode_packed(5, &self.booleans, buf);
        coding::uint32::encode_packed(6, &self.missing_rows, buf);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        match tag {
            1 => coding::string::merge(wire_type, &mut self.name, buf, context),
            2 => merge_doubles(wire_type, &mut self.doubles, buf, context),
            3 => coding::int64::merge_repeated(wire_type, &mut self.integers, buf, context),
            4 => {
                let mut text = Vec::new();
                coding::bytes::merge(wire_type, &mut text, buf, context).map(|()| self.strings.push(&text))
            }
            5 => coding::bool::merge_repeated(wire_type, &mut self.booleans, buf, context),
            6 => coding::uint32::merge_repeated(wire_type, &mut self.missing_rows, buf, context),
            _ => coding::skip_field(wire_type, tag, buf, context),
        }
    }

    fn encoded_len(&self) -> usize {
        bytes_len(self.name.as_bytes())
            + bytes_len(bytemuck::cast_slice(&self.doubles))
            + coding::int64::encoded_len_packed(3, &self.integers)
            + self.strings.encoded_len
            + coding::bool::encoded_len_packed(5, &self.booleans)
            + coding::uint32::encoded_len_packed(6, &self.missing_rows)
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

impl Message for Features {
    fn encode_raw(&self, buf: &mut impl BufMut) {
        coding::string::encode_repeated(1, &self.names, buf);
        coding::uint64::encode(2, &self.rows, buf);
        encode_bytes(3, bytemuck::cast_slice(&self.values), buf);
        encode_bytes(4, &self.arrow_ipc, buf);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        match tag {
            1 => coding::string::merge_repeated(wire_type, &mut self.names, buf, context),
            2 => coding::uint64::merge(wire_type, &mut self.rows, buf, context),
            3 => merge_doubles(wire_type, &mut self.values, buf, context),
            4 => coding::bytes::merge(wire_type, &mut self.arrow_ipc, buf, context),
            _ => coding::skip_field(wire_type, tag, buf, context),
        }
    }

    fn encoded_len(&self) -> usize {
        coding::string::encoded_len_repeated(1, &self.names)
            + coding::uint64::encoded_len(2, &self.rows)
            + bytes_len(bytemuck::cast_slice(&self.values))
            + bytes_len(&self.arrow_ipc)
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}
