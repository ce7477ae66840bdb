//! The stored form of a list of categories.

use bytes::Bytes;

use super::keys::Keys;
use crate::stored::{Stored, pack_integers, unpack_integers};

/// Categories, in the order of their codes.
#[derive(Clone, PartialEq, prost::Message)]
pub struct KeysMessage {
    /// All their text.
    #[prost(bytes = "bytes", tag = 1)]
    pub text: Bytes,
    /// Packed integers: the length of each, the blank one first.
    #[prost(bytes = "bytes", tag = 2)]
    pub lengths: Bytes,
}

impl Stored for Keys {
    type Message = KeysMessage;

    fn to_message(&self) -> KeysMessage {
        KeysMessage {
            text: Bytes::copy_from_slice(self.text().as_bytes()),
            lengths: pack_integers(self.lengths().map(|length| length as u64)),
        }
    }

    fn from_message(KeysMessage { text, lengths }: KeysMessage) -> Option<Self> {
        // Nearly every length takes one byte, and none takes less.
        let mut bounds = Vec::with_capacity(lengths.len() + 1);
        let mut end = 0usize;
        bounds.push(end);
        for length in unpack_integers(&lengths) {
            end = end.checked_add(length? as usize)?;
            bounds.push(end);
        }
        Self::from_bounds(String::from_utf8(text.into()).ok()?, bounds)
    }
}
