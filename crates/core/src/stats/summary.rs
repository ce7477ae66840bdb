//! Accumulate and merge: what every summary does, and the ways to put summaries together.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::moments::Moments;
use super::rows::Rows;
use crate::error::Result;
use crate::frame::Code;

/// What a step needs to know of the rows that it has seen.
///
/// Merging the summaries of consecutive runs of rows gives the summary of them all, up to
/// rounding, and merging an empty summary changes nothing. A summary of one column reads the first,
/// and [`OfColumn`] points it at another.
pub trait Summary: Send + Serialize + DeserializeOwned {
    /// Takes in a block. An error names its row by position in the block.
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()>;

    /// Takes in the summary of the rows that follow.
    fn merge(&mut self, later: Self);

    /// As [`merge`](Self::merge), where `later`'s code `i` in column `c` is `codes[c][i]` here. Any
    /// summary that is indexed by code must implement it.
    fn merge_recoded(&mut self, later: Self, _codes: &[&[Code]]) {
        self.merge(later);
    }

    /// Does any work that it has put off. It is called before the summary is finished, or leaves the process.
    fn settle(&mut self) {}

    /// Completes an empty summary without reading rows, if it can: because it needs nothing of
    /// them, or only the `moments` of the first column and those are known.
    fn deduce(&mut self, _moments: Option<Moments>) -> bool {
        false
    }
}

impl Summary for () {
    fn accumulate(&mut self, _: &Rows<'_>) -> Result<()> {
        Ok(())
    }

    fn merge(&mut self, (): Self) {}

    fn deduce(&mut self, _: Option<Moments>) -> bool {
        true
    }
}

impl<A: Summary, B: Summary> Summary for (A, B) {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.0.accumulate(rows)?;
        self.1.accumulate(rows)
    }

    fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
        self.1.merge(later.1);
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        self.0.merge_recoded(later.0, codes);
        self.1.merge_recoded(later.1, codes);
    }

    fn deduce(&mut self, moments: Option<Moments>) -> bool {
        self.0.deduce(moments) && self.1.deduce(moments)
    }
}

/// A summary that only some of a step's options need.
impl<S: Summary> Summary for Option<S> {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.as_mut().map_or(Ok(()), |summary| summary.accumulate(rows))
    }

    fn merge(&mut self, later: Self) {
        self.iter_mut().zip(later).for_each(|(summary, later)| summary.merge(later));
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        self.iter_mut().zip(later).for_each(|(summary, later)| summary.merge_recoded(later, codes));
    }

    fn deduce(&mut self, moments: Option<Moments>) -> bool {
        self.as_mut().is_none_or(|summary| summary.deduce(moments))
    }
}

/// A summary to which the columns start at another place than the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OfColumn<S> {
    /// That place.
    pub place: usize,
    /// The summary.
    pub summary: S,
}

impl<S: Summary> Summary for OfColumn<S> {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.summary.accumulate(&Rows { columns: &rows.columns[self.place..], ..*rows })
    }

    fn merge(&mut self, later: Self) {
        self.summary.merge(later.summary);
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        self.summary.merge_recoded(later.summary, &codes[self.place..]);
    }
}

impl Summary for Moments {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.absorb(Self::of(rows.columns[0].numbers()));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.absorb(later);
    }

    fn deduce(&mut self, moments: Option<Self>) -> bool {
        moments.map(|known| *self = known).is_some()
    }
}
