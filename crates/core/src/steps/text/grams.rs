//! A string's n-grams: the runs of three and four characters in each of its words, hashed.
//!
//! Stored weights are indexed by these hashes, so any change here needs a new state version.

use std::borrow::Cow;

use crate::frame::{Missing, canonical, parse_number};

/// The hash of an n-gram.
pub(super) type Bucket = u16;

/// How many hashes there are.
pub(super) const BUCKETS: usize = 1 << Bucket::BITS;

/// The only n-gram of a missing cell. No word has it.
const MISSING_GRAM: [char; 3] = [' '; 3];

/// Finds the n-grams of one string after another.
pub(super) struct Grams {
    /// A bit for each bucket, set while it is in `buckets`.
    seen: [u64; BUCKETS / 64],
    buckets: Vec<Bucket>,
    word: Vec<char>,
}

impl Default for Grams {
    fn default() -> Self {
        Self { seen: [0; _], buckets: Vec::with_capacity(128), word: Vec::with_capacity(32) }
    }
}

impl Grams {
    /// The buckets of `cell`, each once. There is at least one.
    pub fn of(&mut self, cell: Option<&str>) -> &[Bucket] {
        self.visit(cell, |_, _| {});
        &self.buckets
    }

    /// Shows `each` those buckets, with the first n-gram that fell into each.
    #[inline]
    pub fn visit(&mut self, cell: Option<&str>, mut each: impl FnMut(Bucket, &[char])) {
        let Self { seen, buckets, word } = self;
        buckets.drain(..).for_each(|bucket| seen[usize::from(bucket / 64)] = 0);
        let mut add = |gram: &[char]| {
            let bucket = hash(gram);
            let bits = &mut seen[usize::from(bucket / 64)];
            if *bits & 1 << (bucket % 64) == 0 {
                *bits |= 1 << (bucket % 64);
                buckets.push(bucket);
                each(bucket, gram);
            }
        };
        let Some(text) = cell.and_then(spelling) else { return add(&MISSING_GRAM) };
        for letters in text.split_whitespace() {
            word.clear();
            word.push(' ');
            match letters.is_ascii() {
                true => word.extend(letters.bytes().map(|byte| char::from(byte.to_ascii_lowercase()))),
                false => word.extend(letters.chars().flat_map(char::to_lowercase)),
            }
            word.push(' ');
            word.windows(3).for_each(&mut add);
            word.windows(4).for_each(&mut add);
        }
    }
}

/// How `explain` shows an n-gram: an underscore marks the edge of its word.
pub(super) fn show(gram: &[char]) -> String {
    match gram == MISSING_GRAM {
        true => "(missing)".to_owned(),
        false => gram.iter().map(|&letter| if letter == ' ' { '_' } else { letter }).collect(),
    }
}

/// The spelling that `text` shares with what a typed reader makes of it, or `None` if that is
/// missing. Such a reader takes `NA` for a null, and `2.50` for a float of either width.
fn spelling(text: &str) -> Option<Cow<'_, str>> {
    match parse_number(text, &Missing::default()) {
        Some(number) if number.is_nan() => None,
        Some(number) if number.is_finite() && text.contains('.') => Some(match number.fract() {
            0.0 => (number + 0.0).to_string().into(),
            _ => (number as f32).to_string().into(),
        }),
        _ => Some(canonical(text)),
    }
}

#[inline]
fn hash(gram: &[char]) -> Bucket {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = gram.iter().fold(1u64, |mixed, &letter| (mixed.rotate_left(26) ^ u64::from(letter)).wrapping_mul(ODD));
    (mixed >> (u64::BITS - Bucket::BITS)) as Bucket
}
