//! The link between a type that computes and the tagged message that is stored for it.
//!
//! Prost leaves out a field that equals its default, and −0.0 equals 0.0. So a lone float in a
//! message is always `required` or `optional`, which keeps its bits.

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};

/// A type with a stored form. The type may change freely. Its message only gains fields.
pub trait Stored: Sized {
    /// The stored form.
    type Message: prost::Message + Default;

    /// Its message, which is the same whenever the value is.
    fn to_message(&self) -> Self::Message;

    /// The value, unless it could not be used without a panic. An imported message may hold anything.
    fn from_message(message: Self::Message) -> Option<Self>;
}

/// Reads a field that may be absent. The outer `None` means that it is damaged.
pub fn optional<T: Stored>(message: Option<T::Message>) -> Option<Option<T>> {
    message.map_or(Some(None), |message| T::from_message(message).map(Some))
}

/// Reads a repeated field.
pub fn repeated<T: Stored>(messages: Vec<T::Message>) -> Option<Vec<T>> {
    messages.into_iter().map(T::from_message).collect()
}

/// Floats as a `bytes` field. On the wire that is a packed `repeated double`, but it is read in one
/// sweep and one allocation, where prost would grow a list by copying.
pub fn pack_floats(values: &[f64]) -> Bytes {
    values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>().into()
}

/// Reads what [`pack_floats`] wrote.
pub fn unpack_floats(bytes: &[u8]) -> Option<Vec<f64>> {
    let (floats, rest) = bytes.as_chunks();
    rest.is_empty().then(|| floats.iter().copied().map(f64::from_le_bytes).collect())
}

/// Integers as a `bytes` field. On the wire that is a packed `repeated uint64`, but no list of
/// them is ever held, which would be several times as large.
pub fn pack_integers(values: impl Iterator<Item = u64>) -> Bytes {
    let mut bytes = Vec::with_capacity(values.size_hint().0);
    values.for_each(|value| encode_varint(value, &mut bytes));
    bytes.into()
}

/// Reads what [`pack_integers`] wrote. A damaged integer is `None`.
pub fn unpack_integers(mut bytes: &[u8]) -> impl Iterator<Item = Option<u64>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| decode_varint(&mut bytes).ok()))
}
