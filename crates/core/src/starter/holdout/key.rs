//! Categories of the sampled rows, for an encoder to read.

use std::borrow::Cow;
use std::hash::Hash;

use hashbrown::HashMap;

use crate::frame::{Code, Column, Dictionary};

/// A category for each row. Only which rows share one matters here, so their names are their codes.
#[derive(Debug)]
pub struct Key {
    codes: Vec<Code>,
    dictionary: Dictionary,
}

impl Key {
    /// A category for each distinct one of `values`.
    pub fn of<T: Hash + Eq>(values: impl Iterator<Item = T>) -> Self {
        let (codes, count) = number(values);
        let mut dictionary = Dictionary::default();
        for code in 1..count {
            dictionary.intern(itoa::Buffer::new().format(code)).expect("a sample has few categories");
        }
        Self { codes, dictionary }
    }

    /// A category for each distinct one of `numbers`.
    pub fn of_numbers(numbers: &[f64]) -> Self {
        Self::of(numbers.iter().map(|x| (x + 0.0).to_bits()))
    }

    /// A category for each pair of its own and `other`'s.
    pub fn cross(&self, other: &Self) -> Self {
        Self::of(self.codes.iter().zip(&other.codes))
    }

    /// How many categories there are.
    pub fn size(&self) -> usize {
        self.dictionary.size()
    }

    /// A 0/1 feature for each category.
    pub fn indicators(&self) -> Vec<Vec<f64>> {
        (0..self.size() as Code).map(|hot| self.codes.iter().map(|&code| f64::from(code == hot)).collect()).collect()
    }

    /// As a step is shown it.
    pub fn column(&self) -> Column<'_> {
        Column::Categories(Cow::Borrowed(&self.codes), &self.dictionary, None)
    }
}

/// Numbers the distinct `values` from 0 as they first appear, and counts them.
pub(super) fn number<T: Hash + Eq>(values: impl Iterator<Item = T>) -> (Vec<Code>, usize) {
    let mut known = HashMap::new();
    let code = |value| {
        let next = known.len() as Code;
        *known.entry(value).or_insert(next)
    };
    (values.map(code).collect(), known.len())
}
