//! What the catalog holds under a key, and the sum that proves that it holds everything.

use std::collections::BTreeMap;

use bytes::Bytes;
use fitstore_core::digest::Digest;
use twox_hash::XxHash3_64;

/// The first byte of a value. The value itself follows, or the digest of its object.
const INLINE: u8 = b'=';
const IN_OBJECT: u8 = b'@';

/// A whole catalog in memory.
pub(in crate::store) type Entries = BTreeMap<String, Value>;

/// A value as the ledger and sled keep it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::store) struct Value(pub Bytes);

impl Value {
    pub fn inline(bytes: &[u8]) -> Self {
        Self([&[INLINE], bytes].concat().into())
    }

    pub fn in_object(digest: Digest) -> Self {
        Self([&[IN_OBJECT], digest.hex().as_bytes()].concat().into())
    }

    /// The digest of its object, if it has one.
    pub fn object(&self) -> Option<Digest> {
        str::from_utf8(self.0.strip_prefix(&[IN_OBJECT])?).ok()?.parse().ok()
    }

    /// Its bytes, if it has no object.
    pub fn bytes(&self) -> &[u8] {
        self.0.strip_prefix(&[INLINE]).unwrap_or_default()
    }
}

/// Totals over a catalog's entries. They do not depend on order, so each commit can move them on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Totals {
    /// The sum of every entry's hash.
    pub sum: u64,
    /// The length of every key and value.
    pub bytes: u64,
}

impl Totals {
    pub fn of(entries: &Entries) -> Self {
        entries.iter().fold(Self::default(), |totals, (key, value)| totals.with(key, value))
    }

    pub fn with(self, key: &str, value: &Value) -> Self {
        Self { sum: self.sum.wrapping_add(hash(key, value)), bytes: self.bytes + (key.len() + value.0.len()) as u64 }
    }

    pub fn without(self, key: &str, value: &Value) -> Self {
        let bytes = self.bytes.saturating_sub((key.len() + value.0.len()) as u64);
        Self { sum: self.sum.wrapping_sub(hash(key, value)), bytes }
    }
}

fn hash(key: &str, value: &Value) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(key.as_bytes()), &value.0)
}

/// One key set or removed.
#[derive(Clone, prost::Message)]
pub(super) struct KeyChange {
    #[prost(string, tag = "1")]
    pub key: String,
    /// A [`Value`], unless the key is removed.
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub value: Option<Bytes>,
}

impl KeyChange {
    pub fn apply_to(&self, entries: &mut Entries) {
        match &self.value {
            Some(value) => entries.insert(self.key.clone(), Value(value.clone())),
            None => entries.remove(&self.key),
        };
    }
}
