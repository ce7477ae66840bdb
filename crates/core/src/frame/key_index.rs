//! The hash table under a dictionary.
//!
//! Looking up categories is most of a transform's work, and most of that is waiting for memory.
//! A general table takes two dependent loads and several branches for each key. Here a key of up
//! to eight bytes lies in its slot, so a run of keys can be probed with one load each and no
//! branch, and the processor overlaps their waits.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::code::{Code, UNSEEN};

/// Keys this long or shorter are their own word. Longer ones are hashed to one.
pub(super) const SHORT: usize = size_of::<u64>();

/// What stands for a key in the table. For a short key it is the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag {
    word: u64,
    length: u32,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    word: u64,
    length: u32,
    code: Code,
}

const EMPTY: Slot = Slot { word: 0, length: u32::MAX, code: UNSEEN };

/// Open addressing with linear probing. Keys that come first, which tend to be the common ones,
/// get the slots that they hash to.
#[derive(Debug, Clone)]
pub(super) struct KeyIndex {
    slots: Vec<Slot>,
    /// Random for each table, so that callers cannot choose keys that collide.
    hasher: RandomState,
}

/// Small tables are kept sparser, which costs nothing.
fn slots_for(keys: usize) -> usize {
    (2 * keys + 2).max((8 * keys).min(4096))
}

impl KeyIndex {
    /// An empty table with room for `keys`.
    pub fn with_room(keys: usize) -> Self {
        Self { slots: vec![EMPTY; slots_for(keys)], hasher: RandomState::default() }
    }

    /// The memory of a table with room for `keys`.
    pub fn bytes_for(keys: usize) -> usize {
        slots_for(keys) * size_of::<Slot>()
    }

    /// Whether it can hold so many `keys` and stay quick.
    pub fn has_room(&self, keys: usize) -> bool {
        3 * keys < 2 * self.slots.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// The tag of the first `length` of `bytes`. It is quickest when more bytes follow.
    #[inline(always)]
    pub fn tag(&self, bytes: &[u8], length: usize) -> Tag {
        let word = match bytes.first_chunk() {
            _ if length > SHORT => self.hasher.hash_one(&bytes[..length]),
            Some(&first) => u64::from_le_bytes(first) & u64::MAX.unbounded_shr(64 - 8 * length as u32),
            None => bytes[..length].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        Tag { word, length: length as u32 }
    }

    /// For each of `tags`, appends its code if that is in its home slot or the next, and otherwise
    /// [`UNSEEN`]. Hashing all before loading any lets many more loads wait together.
    #[inline(always)]
    pub fn guess(&self, tags: &[Tag], codes: &mut Vec<Code>) {
        let first = codes.len();
        codes.extend(tags.iter().map(|&tag| self.home(tag) as u32));
        for (code, tag) in codes[first..].iter_mut().zip(tags) {
            let pick = |otherwise, slot: &Slot| {
                std::hint::select_unpredictable(
                    (slot.word == tag.word) & (slot.length == tag.length),
                    slot.code,
                    otherwise,
                )
            };
            *code = self.slots[*code as usize..][..2].iter().fold(UNSEEN, pick);
        }
    }

    /// The first code with this `tag` that `is_key` accepts.
    #[inline(always)]
    pub fn find(&self, tag: Tag, is_key: impl Fn(Code) -> bool) -> Option<Code> {
        let mut at = self.home(tag);
        while let slot = self.slots[at]
            && slot.code != UNSEEN
        {
            if (slot.word, slot.length) == (tag.word, tag.length) && is_key(slot.code) {
                return Some(slot.code);
            }
            at = self.after(at);
        }
        None
    }

    /// Adds a key that it lacks and has room for.
    pub fn insert(&mut self, key: &[u8], code: Code) {
        let tag = self.tag(key, key.len());
        let mut at = self.home(tag);
        while self.slots[at].code != UNSEEN {
            at = self.after(at);
        }
        self.slots[at] = Slot { word: tag.word, length: tag.length, code };
    }

    #[inline(always)]
    fn home(&self, tag: Tag) -> usize {
        // The multiplication spreads every bit of the hash into the high ones, which choose the slot.
        let hash = self.hasher.hash_one(tag.word ^ u64::from(tag.length) << 56).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        // The last slot is no key's home, so every home has a next.
        (((hash >> 32) * (self.slots.len() as u64 - 1)) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, at: usize) -> usize {
        if at + 1 == self.slots.len() { 0 } else { at + 1 }
    }
}
