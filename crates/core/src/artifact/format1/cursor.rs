//! The primitives of format 1.

use bytes::Bytes;
use prost::encoding::decode_varint;

use crate::artifact::envelope::Contiguous;

/// The bytes that have yet to be read.
pub(super) struct Unread<B>(pub B);

impl<B: Contiguous> Unread<B> {
    /// An unsigned integer of any width, a length, or the index of an enum's variant.
    pub fn integer(&mut self) -> Option<u64> {
        decode_varint(&mut self.0).ok()
    }

    pub fn index(&mut self) -> Option<u32> {
        self.integer()?.try_into().ok()
    }

    pub fn flag(&mut self) -> Option<bool> {
        self.0.try_get_u8().ok().filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }

    pub fn float(&mut self) -> Option<f64> {
        self.0.try_get_f64_le().ok()
    }

    pub fn raw(&mut self, count: usize) -> Option<Bytes> {
        (count <= self.0.remaining()).then(|| self.0.copy_to_bytes(count))
    }

    pub fn digest(&mut self) -> Option<Bytes> {
        self.raw(32)
    }

    pub fn bytes(&mut self) -> Option<Bytes> {
        let count = self.length()?;
        self.raw(count)
    }

    pub fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.into()).ok()
    }

    /// A list of floats, whose items are already packed.
    pub fn packed_floats(&mut self) -> Option<Bytes> {
        let count = self.length()?;
        self.raw(count * size_of::<f64>())
    }

    /// A list whose items are each so many integers, which are already packed.
    pub fn packed_integers(&mut self, each: usize) -> Option<Bytes> {
        let Some(last) = (self.length()? * each).checked_sub(1) else { return Some(Bytes::new()) };
        let (end, _) = self.0.chunk().iter().enumerate().filter(|&(_, byte)| byte & 0x80 == 0).nth(last)?;
        self.raw(end + 1)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.length()?).map(|_| item(self)).collect()
    }

    pub fn optional<T>(&mut self, item: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.flag()? { item(self).map(Some) } else { Some(None) }
    }

    /// Every item takes a byte at least, so damage cannot make a list larger than the bytes are.
    fn length(&mut self) -> Option<usize> {
        let length = usize::try_from(self.integer()?).ok()?;
        (length <= self.0.remaining()).then_some(length)
    }
}
