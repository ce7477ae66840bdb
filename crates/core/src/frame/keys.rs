//! A list of categories' text, without the means to look one up.

use std::fmt;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::code::{Code, UNSEEN};
use super::key_index::{KeyIndex, SHORT};
use crate::error::Result;
use crate::limits;

/// Distinct categories by code, the blank one first, without an allocation for each. This is a
/// third of a [`Dictionary`](super::Dictionary)'s memory.
#[derive(Debug, Clone)]
pub struct Keys {
    text: String,
    bounds: Vec<usize>,
}

impl Default for Keys {
    fn default() -> Self {
        Self { text: String::new(), bounds: vec![0, 0] }
    }
}

impl Keys {
    /// The keys that rising `bounds`, from 0, mark out in `text`, if they do and the first is blank.
    pub(crate) fn from_bounds(text: String, bounds: Vec<usize>) -> Option<Self> {
        let is_sound = bounds.get(1) == Some(&0) && bounds.iter().all(|&end| text.is_char_boundary(end));
        is_sound.then_some(Self { text, bounds })
    }

    /// The length of each key.
    pub(crate) fn lengths(&self) -> impl ExactSizeIterator<Item = usize> {
        self.bounds.windows(2).map(|bounds| bounds[1] - bounds[0])
    }

    /// Every key's text, one after another.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// How many codes there are, the blank one included.
    #[inline]
    pub fn size(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.bounds[..])
    }

    /// Roughly the size of its stored form.
    pub fn stored_bytes(&self) -> usize {
        self.text.len() + self.size()
    }

    /// The category with this code, if there is one.
    #[inline]
    pub fn get(&self, code: Code) -> Option<&str> {
        let code = code as usize;
        Some(&self.text[*self.bounds.get(code)?..*self.bounds.get(code + 1)?])
    }

    /// Every category, in the order of their codes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.bounds.windows(2).map(|bounds| &self.text[bounds[0]..bounds[1]])
    }

    /// Adds a `key` that it lacks, and gives its code.
    #[inline]
    pub fn push(&mut self, key: &str) -> Result<Code> {
        let code = self.size();
        limits::CATEGORIES.check(code)?;
        self.text.push_str(key);
        self.bounds.push(self.text.len());
        Ok(code as Code)
    }

    /// The code that each of these has in `other`, or [`UNSEEN`]. Only the shorter list is indexed.
    pub fn codes_in(&self, other: &Self) -> Vec<Code> {
        if other.size() <= self.size() {
            let index = other.index(other.size());
            return self.iter().map(|key| other.find(&index, key).unwrap_or(UNSEEN)).collect();
        }
        let index = self.index(self.size());
        let mut codes = vec![UNSEEN; self.size()];
        for (key, theirs) in other.iter().zip(0..) {
            if let Some(ours) = self.find(&index, key) {
                codes[ours as usize] = theirs;
            }
        }
        codes
    }

    /// The memory that [`codes_in`](Self::codes_in) takes.
    pub fn matching_bytes(&self, other: &Self) -> usize {
        KeyIndex::bytes_for(self.size().min(other.size())) + self.size() * size_of::<Code>()
    }

    /// An index of these, with `room` for so many in all.
    pub(super) fn index(&self, room: usize) -> KeyIndex {
        let mut index = KeyIndex::with_room(room);
        self.iter().zip(0..).for_each(|(key, code)| index.insert(key.as_bytes(), code));
        index
    }

    /// The code of `key`, through an `index` of these.
    #[inline(always)]
    pub(super) fn find(&self, index: &KeyIndex, key: &str) -> Option<Code> {
        index.find(index.tag(key.as_bytes(), key.len()), |code| key.len() <= SHORT || self.get(code) == Some(key))
    }
}

/// Written as all the text, and each key's length. The journal keeps entities so, which fixes this layout.
impl Serialize for Keys {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Lengths<'a>(&'a Keys);
        impl Serialize for Lengths<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0.lengths().map(|length| length as u32))
            }
        }
        (&self.text, Lengths(self)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (text, KeyBounds(bounds)) = <(String, KeyBounds)>::deserialize(deserializer)?;
        Self::from_bounds(text, bounds).ok_or_else(|| de::Error::custom("a dictionary's lengths do not match its text"))
    }
}

/// The stored lengths, added up as they are read.
struct KeyBounds(Vec<usize>);

impl<'de> Deserialize<'de> for KeyBounds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(vec![0]))
    }
}

impl<'de> Visitor<'de> for KeyBounds {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the lengths of categories")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut lengths: A) -> Result<Self, A::Error> {
        // Postcard gives no hint that is more than the bytes left, so damage cannot inflate this.
        self.0.reserve_exact(lengths.size_hint().unwrap_or(0));
        let mut end = 0;
        while let Some(length) = lengths.next_element::<u32>()? {
            end += length as usize;
            self.0.push(end);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_matched_whichever_list_is_longer() {
        let list = |words: &str| {
            let mut keys = Keys::default();
            words.split(' ').for_each(|word| _ = keys.push(word).unwrap());
            keys
        };
        let short = list("a-long-category b");
        let long = list("c b a-long-category-too a-long-category");
        assert_eq!(short.codes_in(&long), [0, 4, 2]);
        assert_eq!(long.codes_in(&short), [0, UNSEEN, 2, UNSEEN, 1]);
    }
}
