//! The summary: each distinct string's n-grams, and its label sums in each fold.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::grams::{Bucket, Grams};
use crate::error::Result;
use crate::frame::{Code, Column, Dictionary};
use crate::stats::{FoldSums, Outcome, Rows, Summary};

/// The most that the strings which are learned from may take.
const BUDGET: usize = 64 << 20;
/// What a string takes beside its buckets and sums: its entry, its place in the index, its allocation.
const STRING_BYTES: usize = 96;
/// The code of all the strings that are beyond the budget. Their rows still count in the mean.
const LEFT_OUT: Code = 0;

/// The distinct strings of a column.
///
/// Beyond a budget it keeps those with the lowest hashes. That is a fair sample, and the same one
/// however the rows are ordered or split.
#[derive(Debug, Serialize, Deserialize)]
pub struct Corpus {
    /// By code.
    strings: Vec<Hashed>,
    sums: FoldSums,
    /// The lowest hash that has been left out.
    cutoff: u64,
    /// Each string's code, by its hash. It does not travel, and is made again when it is needed.
    #[serde(skip)]
    index: HashMap<u64, Code>,
    bytes: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Hashed {
    hash: u64,
    buckets: Box<[Bucket]>,
}

impl Corpus {
    /// No strings yet.
    pub(super) fn new(outcome: &Outcome, folds: usize) -> Self {
        Self::with_sums(FoldSums::new(outcome, 1, folds), u64::MAX)
    }

    fn with_sums(sums: FoldSums, cutoff: u64) -> Self {
        Self { strings: vec![Hashed::default()], sums, cutoff, index: HashMap::new(), bytes: 0 }
    }

    /// The most memory that it takes for so many `rows`, with so many `grams` in all.
    pub(super) fn bytes_for(&self, rows: usize, grams: usize) -> usize {
        // Its lists grow by doubling, and trimming copies what it keeps.
        2 * BUDGET.min(rows.saturating_mul(self.cost(0)).saturating_add(grams.saturating_mul(size_of::<Bucket>())))
    }

    /// The label sums by code, which cover every row.
    pub(super) fn sums(&self) -> &FoldSums {
        &self.sums
    }

    /// The buckets of the string with this `code`.
    pub(super) fn buckets(&self, code: Code) -> &[Bucket] {
        &self.strings[code as usize].buckets
    }

    /// The codes of the strings within the budget, by rising hash, and the lowest hash of the others.
    pub(super) fn within_budget(&self) -> (Vec<Code>, u64) {
        let hash = |code: &Code| self.strings[*code as usize].hash;
        let mut codes: Vec<Code> = (1..self.strings.len() as Code).filter(|code| hash(code) < self.cutoff).collect();
        codes.sort_unstable_by_key(hash);
        let mut bytes = 0;
        let count = codes.iter().position(|&code| {
            bytes += self.cost(self.buckets(code).len());
            bytes > BUDGET
        });
        let cutoff = count.map_or(self.cutoff, |count| hash(&codes[count]));
        codes.truncate(count.unwrap_or(usize::MAX));
        (codes, cutoff)
    }

    fn cost(&self, buckets: usize) -> usize {
        STRING_BYTES + self.sums.category_bytes() + buckets * size_of::<Bucket>()
    }

    /// The code of the string with this `hash`, which is added if it is new.
    fn code(&mut self, hash: u64, buckets: impl FnOnce() -> Box<[Bucket]>) -> Code {
        if hash >= self.cutoff {
            return LEFT_OUT;
        }
        if self.index.is_empty() {
            self.index.extend(self.strings.iter().map(|string| string.hash).zip(0..).skip(1));
        }
        let next = self.strings.len() as Code;
        let code = *self.index.entry(hash).or_insert(next);
        if code == next {
            let buckets = buckets();
            self.bytes += self.cost(buckets.len());
            self.strings.push(Hashed { hash, buckets });
        }
        code
    }

    fn absorb(&mut self, other: Self) {
        let strings = other.strings.into_iter().skip(1).map(|string| self.code(string.hash, || string.buckets));
        let codes: Vec<Code> = std::iter::once(LEFT_OUT).chain(strings).collect();
        self.sums.grow(self.strings.len());
        self.sums.merge_recoded(other.sums, &[&codes]);
    }

    /// Lets go of the strings beyond the budget, once there are enough of them to repay the work.
    fn trim(&mut self) {
        if self.bytes > BUDGET + BUDGET / 8 {
            let (_, cutoff) = self.within_budget();
            let whole = std::mem::replace(self, Self::with_sums(self.sums.blank(1), cutoff));
            self.absorb(whole);
        }
    }
}

impl Summary for Corpus {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let mut grams = Grams::default();
        // Missing has the lowest hash, so that it is always learned.
        let hash = |cell: Option<&str>| cell.map_or(0, |text| XxHash3_64::oneshot(text.as_bytes()));
        let cells = rows.columns[0].texts().iter();
        let codes: Vec<Code> = cells.map(|cell| self.code(hash(cell), || grams.of(cell).into())).collect();
        self.sums.grow(self.strings.len());
        let unnamed = Dictionary::default();
        self.sums.accumulate(&Rows { columns: &[Column::Categories(codes.into(), &unnamed, None)], ..*rows })?;
        self.trim();
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.cutoff = self.cutoff.min(later.cutoff);
        self.absorb(later);
        self.trim();
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;
    use std::ops::Range;

    use super::*;
    use crate::stats::TargetType;

    /// With 100 folds a string's sums take over 2 KiB, so that few strings fill the budget.
    fn corpus(numbers: Range<u32>) -> Corpus {
        let mut corpus =
            Corpus::new(&Outcome { kind: TargetType::Continuous, classes: Vec::new(), is_weighted: false }, 100);
        let cells: Vec<String> = numbers.map(|number| number.to_string()).collect();
        for cells in cells.chunks(1000) {
            let columns = [Column::Texts(Cow::Owned(cells.iter().map(|cell| Some(&cell[..])).collect()))];
            let rows = Rows { columns: &columns, labels: &[1.0; 1000], folds: &[0; 1000], ..Rows::default() };
            corpus.accumulate(&rows).unwrap();
        }
        corpus
    }

    #[test]
    fn strings_beyond_the_budget_are_sampled_alike_however_the_rows_are_split() {
        let kept = |corpus: &Corpus| -> Vec<u64> {
            corpus.within_budget().0.into_iter().map(|code| corpus.strings[code as usize].hash).collect()
        };
        let whole = corpus(0..36_000);
        let mut merged = corpus(32_000..36_000);
        merged.merge(corpus(0..32_000));
        assert!((20_000..30_000).contains(&kept(&whole).len()) && whole.strings.len() < 32_000);
        assert!(kept(&merged) == kept(&whole));
        assert_eq!(merged.sums.by_category().total().get(0).unwrap().count(), 36_000.0);
    }
}
