//! Spells bytes of a fixed width, which are ids, hashes or codes.

use std::borrow::Cow;

use arrow_array::{FixedSizeBinaryArray, LargeStringArray};
use data_encoding::HEXLOWER;
use uuid::Uuid;

/// Each cell as its text if it is printable. Otherwise sixteen bytes are a UUID, and others are hexadecimal.
pub fn spell_bytes(cells: &FixedSizeBinaryArray) -> LargeStringArray {
    fn spell(bytes: &[u8]) -> Cow<'_, str> {
        match str::from_utf8(bytes) {
            Ok(text) if !text.contains(char::is_control) => text.into(),
            _ if bytes.len() == size_of::<Uuid>() => uuid_text(bytes).into(),
            _ => HEXLOWER.encode(bytes).into(),
        }
    }
    cells.iter().map(|bytes| bytes.map(spell)).collect()
}

/// Sixteen `bytes` as a UUID is written.
pub(super) fn uuid_text(bytes: &[u8]) -> String {
    Uuid::from_slice(bytes).unwrap_or_default().to_string()
}
