//! Accumulate and merge, and the one way that they are driven.

use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::exchange::Exchange;
use super::moments::Moments;
use crate::error::Result;
use crate::frame::Code;

/// One block of training rows. Parts that the reader did not ask for are empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rows<'a> {
    /// The position of the block's first row among all rows.
    pub first: usize,
    /// The number columns being read.
    pub numbers: &'a [Cow<'a, [f64]>],
    /// The category column being read.
    pub codes: &'a [Code],
    /// The target: its value, 0 or 1 if binary, the class's index if multiclass.
    pub labels: &'a [f64],
    /// Each row's fold.
    pub folds: &'a [u8],
}

/// What a step needs to know of the rows that it has seen.
///
/// Merging the summaries of consecutive runs of rows gives the summary of them all, up to
/// rounding, and merging an empty summary changes nothing.
pub trait Summary: Send + Serialize + DeserializeOwned {
    /// Takes in a block. An error names its row by position in the block.
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()>;

    /// Takes in the summary of the rows that follow.
    fn merge(&mut self, later: Self);

    /// As [`merge`](Self::merge), where `later`'s code `i` is `codes[i]` here. Any summary that
    /// is indexed by code must implement it.
    fn merge_recoded(&mut self, later: Self, _codes: &[Code]) {
        self.merge(later);
    }

    /// Completes an empty summary without reading rows, if it can: because it needs nothing of
    /// them, or only their `moments` and those are known.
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

    fn merge_recoded(&mut self, later: Self, codes: &[Code]) {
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

    fn merge_recoded(&mut self, later: Self, codes: &[Code]) {
        self.iter_mut().zip(later).for_each(|(summary, later)| summary.merge_recoded(later, codes));
    }

    fn deduce(&mut self, moments: Option<Moments>) -> bool {
        self.as_mut().is_none_or(|summary| summary.deduce(moments))
    }
}

/// How a summary meets those of the processes that have the rest of the rows.
#[derive(Debug)]
pub struct Sharing<'a> {
    /// Where they meet.
    pub exchange: &'a Exchange,
    /// This summary's key there.
    pub key: &'a str,
    /// For each part, what its codes are here. Empty if all share one dictionary.
    pub recodings: &'a [Vec<Code>],
}

/// Rows cut into fixed blocks, which can be read in any order.
pub trait Scan: Sync {
    /// Set if other processes have the rest of the rows. An error if they cannot yet be summarised.
    fn sharing(&self) -> Result<Option<Sharing<'_>>>;

    /// The moments of the number column being read, if they are known without reading it.
    fn moments(&self) -> Option<Moments>;

    /// How many blocks there are.
    fn blocks(&self) -> usize;

    /// How many blocks share one summary, if a summary takes `bytes` to make and merge.
    fn run_length(&self, bytes: usize) -> usize;

    /// Shows each of `blocks` to `visit`, in order.
    fn visit(&self, blocks: Range<usize>, visit: &mut dyn FnMut(&Rows<'_>) -> Result<()>) -> Result<()>;
}

/// Summarises `scan` on every core.
///
/// The tree of merges depends on the rows alone, so the result has the same bits on any number
/// of threads.
pub fn summarise<S: Summary>(scan: &dyn Scan, bytes: usize, start: impl Fn() -> S + Sync) -> Result<S> {
    fn halve<S: Summary>(
        scan: &dyn Scan,
        blocks: Range<usize>,
        run: usize,
        start: &(impl Fn() -> S + Sync),
    ) -> Result<S> {
        if blocks.len() <= run {
            let mut summary = start();
            scan.visit(blocks, &mut |rows| summary.accumulate(rows).map_err(|e| e.after_rows(rows.first)))?;
            return Ok(summary);
        }
        let middle = blocks.start.midpoint(blocks.end);
        let (earlier, later) = rayon::join(
            || halve(scan, blocks.start..middle, run, start),
            || halve(scan, middle..blocks.end, run, start),
        );
        let mut summary = earlier?;
        summary.merge(later?);
        Ok(summary)
    }
    if let mut summary = start()
        && summary.deduce(scan.moments())
    {
        return Ok(summary);
    }
    let from_rows = || halve(scan, 0..scan.blocks(), scan.run_length(bytes), &start);
    let Some(Sharing { exchange, key, recodings }) = scan.sharing()? else { return from_rows() };
    let mut recodings = recodings.iter();
    exchange.resolve(key, from_rows, |summary, part| {
        match recodings.next() {
            Some(codes) => summary.merge_recoded(part, codes),
            None => summary.merge(part),
        }
        Ok(())
    })
}
