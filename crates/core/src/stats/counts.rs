//! How many rows each category has.

use std::fmt;

use serde::de::{self, DeserializeSeed, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;
use crate::frame::{Code, Dictionary, MISSING, sort_categories};
use crate::limits;

/// Row counts by code.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counts {
    /// The count of each code.
    pub by_code: Vec<u64>,
    /// The rows whose code is past the end of those.
    pub beyond: u64,
}

impl Counts {
    /// Zero for each of `size` codes.
    pub fn new(size: usize) -> Self {
        Self { by_code: vec![0; size], beyond: 0 }
    }

    /// The memory that it takes to count the categories of `dictionary`, and to keep a number for each.
    pub fn bytes_for(dictionary: &Dictionary) -> usize {
        dictionary.size() * 2 * size_of::<u64>()
    }

    /// The count of one code; zero past the end.
    pub fn of(&self, code: Code) -> u64 {
        self.by_code.get(code as usize).copied().unwrap_or(0)
    }

    /// All the rows counted.
    pub fn total(&self) -> u64 {
        self.by_code.iter().sum::<u64>() + self.beyond
    }

    /// The codes that have rows, with their counts.
    pub fn present(&self) -> impl Iterator<Item = (Code, u64)> {
        (0..).zip(self.by_code.iter().copied()).filter(|&(_, count)| count > 0)
    }

    /// The codes that have rows, without missing, in the order of their categories.
    pub fn sorted(&self, dictionary: &Dictionary) -> Vec<Code> {
        let mut codes: Vec<Code> = self.present().map(|(code, _)| code).filter(|&code| code != MISSING).collect();
        sort_categories(&mut codes, |&code| dictionary.key(code).unwrap_or_default());
        codes
    }

    /// The codes that have rows, each as its gap from the last, with their counts.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (Code, u64)> {
        let mut last = 0;
        self.present().map(move |(code, count)| (code - std::mem::replace(&mut last, code), count))
    }

    /// Counts `codes`.
    pub fn add(&mut self, codes: impl IntoIterator<Item = Code>) {
        for code in codes {
            *self.by_code.get_mut(code as usize).unwrap_or(&mut self.beyond) += 1;
        }
    }
}

impl Summary for Counts {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.add(rows.columns[0].codes().iter().copied());
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.by_code.iter_mut().zip(later.by_code).for_each(|(count, more)| *count += more);
        self.beyond += later.beyond;
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        codes[0].iter().zip(later.by_code).for_each(|(&code, more)| self.by_code[code as usize] += more);
        self.beyond += later.beyond;
    }
}

/// It travels as its size, its [`CountGaps`] and `beyond`, since one partition has few of the codes.
impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.by_code.len(), CountGaps(self), self.beyond).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(3, Self::default())
    }
}

impl<'de> Visitor<'de> for Counts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("counts by category")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut parts: A) -> Result<Self, A::Error> {
        let short = || de::Error::custom("the counts end early");
        let size: usize = parts.next_element()?.ok_or_else(short)?;
        limits::CATEGORIES.check(size.saturating_sub(1)).map_err(de::Error::custom)?;
        self.by_code = vec![0; size];
        parts.next_element_seed(CountGaps(&mut self))?.ok_or_else(short)?;
        self.beyond = parts.next_element()?.ok_or_else(short)?;
        Ok(self)
    }
}

/// Each code that has rows, as its gap from the last and its count. They are written and read in
/// place, since a list of them would be twice the size of the counts.
struct CountGaps<C>(C);

impl Serialize for CountGaps<&Counts> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut gaps = serializer.serialize_seq(Some(self.0.present().count()))?;
        self.0.gaps().try_for_each(|gap| gaps.serialize_element(&gap))?;
        gaps.end()
    }
}

impl<'de> DeserializeSeed<'de> for CountGaps<&mut Counts> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for CountGaps<&mut Counts> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("gaps and counts")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut gaps: A) -> Result<(), A::Error> {
        let mut code = 0;
        while let Some((gap, count)) = gaps.next_element::<(Code, u64)>()? {
            code += gap as usize;
            *self.0.by_code.get_mut(code).ok_or_else(|| de::Error::custom("a count has no category"))? = count;
        }
        Ok(())
    }
}
