//! Columns whose categories are all written in one way, such as five-digit codes or ISO 8601 times.
//!
//! Two texts that are written in that way mean the same only if they are the same. So an unseen one needs
//! no parsing, which would cost more than the rest of its row.

use super::meaning::Meaning;

/// A way to write codes or instants: as one example is written, but for its digits.
#[derive(Debug)]
pub(super) struct Pattern {
    example: Box<[u8]>,
    /// Where an instant's offset starts, whose digits may not differ.
    offset: usize,
}

impl Pattern {
    /// The pattern of all the `keys`, if they have one.
    pub fn of<'a>(mut keys: impl Iterator<Item = &'a str>) -> Option<Self> {
        const DATE: usize = "2026-03-31".len();
        let example = keys.next()?;
        let offset = match Meaning::of(example)? {
            Meaning::Instant(_) => example[DATE..].find(['+', '-']).map_or(example.len(), |at| DATE + at),
            _ => example.bytes().all(|byte| byte.is_ascii_digit()).then_some(example.len())?,
        };
        Some(Self { example: example.as_bytes().into(), offset }).filter(|pattern| keys.all(|key| pattern.fits(key)))
    }

    #[inline]
    pub fn fits(&self, key: &str) -> bool {
        let key = key.as_bytes();
        let is_alike =
            |(ours, theirs): (&u8, &u8)| (ours == theirs) | (ours.is_ascii_digit() & theirs.is_ascii_digit());
        key.len() == self.example.len()
            && self.example.iter().zip(key).fold(true, |all, pair| all & is_alike(pair))
            && (self.offset == key.len() || key[self.offset..] == self.example[self.offset..])
    }
}
