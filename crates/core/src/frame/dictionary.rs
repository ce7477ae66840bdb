//! A column's categories, numbered in the order that they were first seen.

use arrow_array::OffsetSizeTrait;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::code::{Code, UNSEEN};
use super::key_index::{KeyIndex, SHORT};
use super::keys::Keys;
use crate::error::Result;

/// Maps canonical category text to codes and back, without an allocation for each key.
#[derive(Debug, Clone)]
pub struct Dictionary {
    keys: Keys,
    index: KeyIndex,
}

impl Default for Dictionary {
    fn default() -> Self {
        Keys::default().into()
    }
}

impl From<Keys> for Dictionary {
    fn from(keys: Keys) -> Self {
        Self { index: keys.index(keys.size()), keys }
    }
}

impl Dictionary {
    /// Builds the index again, with room for so many `keys`.
    fn reindex(&mut self, keys: usize) {
        // The old one is freed first, so that the two never take memory together.
        self.index = KeyIndex::with_room(0);
        self.index = self.keys.index(keys);
    }

    /// The dictionary of these canonical `keys`.
    pub fn of<'a>(keys: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut keys = keys.into_iter();
        let mut dictionary = Self::default();
        dictionary.reindex(keys.size_hint().0.max(1));
        keys.try_for_each(|key| dictionary.intern(key).map(drop))?;
        Ok(dictionary)
    }

    /// The memory of one that is made at once from so many `keys`, without their text.
    pub fn bytes_for(keys: usize) -> usize {
        KeyIndex::bytes_for(keys) + keys * size_of::<usize>()
    }

    /// Adds the categories of `other`, and gives the code that each has here.
    pub fn absorb(&mut self, other: &Self) -> Result<Vec<Code>> {
        other.keys().map(|key| self.intern(key)).collect()
    }

    /// How many codes there are, that of missing included.
    pub fn size(&self) -> usize {
        self.keys.size()
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.index.bytes()
    }

    /// Roughly the memory that it may hold once it has read so many more `rows`.
    ///
    /// It is taken to double at most, or every long batch of a few categories would look huge.
    pub fn bytes_after(&self, rows: usize) -> usize {
        let size = self.size() + rows.min(self.size());
        let index = if self.index.has_room(size) { self.index.bytes() } else { KeyIndex::bytes_for(2 * size) };
        self.keys.bytes().div_ceil(self.size()) * size + index
    }

    /// Roughly the size of its stored form.
    pub fn stored_bytes(&self) -> usize {
        self.keys.stored_bytes()
    }

    /// The category with this code, if there is one.
    pub fn key(&self, code: Code) -> Option<&str> {
        self.keys.get(code)
    }

    /// Every category, in the order of their codes.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.keys.iter()
    }

    /// Its categories, without the index.
    pub(crate) fn as_keys(&self) -> &Keys {
        &self.keys
    }

    /// The code of `key`, if it is here exactly as written.
    #[inline(always)]
    pub fn find(&self, key: &str) -> Option<Code> {
        self.keys.find(&self.index, key)
    }

    /// Appends a code for each key that `offsets` mark out in `bytes`. [`UNSEEN`] here means only
    /// that a first look did not find it; any other code is right.
    #[inline]
    pub(super) fn find_most<O: OffsetSizeTrait>(&self, bytes: &[u8], offsets: &[O], codes: &mut Vec<Code>) {
        let first = codes.len();
        let mut longest = 0;
        let spans = || offsets.windows(2).map(|pair| (pair[0].as_usize(), pair[1].as_usize()));
        let tag = |(start, end): (usize, usize)| {
            longest = longest.max(end - start);
            self.index.tag(&bytes[start..], end - start)
        };
        self.index.guess(&spans().map(tag).collect::<Vec<_>>(), codes);
        for (code, (start, end)) in codes[first..].iter_mut().zip(spans()).take_while(|_| longest > SHORT) {
            if self.key(*code).is_some_and(|key| key.as_bytes() != &bytes[start..end]) {
                *code = UNSEEN;
            }
        }
    }

    /// The code of the canonical `key`, which is added if it is new.
    pub fn intern(&mut self, key: &str) -> Result<Code> {
        if let Some(code) = self.find(key) {
            return Ok(code);
        }
        if !self.index.has_room(self.size() + 1) {
            self.reindex(2 * self.size());
        }
        let code = self.keys.push(key)?;
        self.index.insert(key.as_bytes(), code);
        Ok(code)
    }
}

/// Written as its keys. The index is rebuilt on loading.
impl Serialize for Dictionary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.keys.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Dictionary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Keys::deserialize(deserializer).map(Self::from)
    }
}
