//! The one way that summaries are driven: over fixed blocks, on every core, and across processes.

use std::ops::Range;

use super::exchange::Exchange;
use super::moments::Moments;
use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;
use crate::frame::Code;

/// Rows cut into fixed blocks, which can be read in any order.
pub trait Scan: Sync {
    /// Whether other processes have more of the rows.
    fn sharing(&self) -> Sharing<'_>;

    /// The moments of the first column, if they are known without reading it.
    fn moments(&self) -> Option<Moments>;

    /// How many blocks there are.
    fn blocks(&self) -> usize;

    /// How many blocks share one summary, if a summary takes `bytes` to make and merge.
    fn run_length(&self, bytes: usize) -> usize;

    /// Shows each of `blocks` to `visit`, in order.
    fn visit(&self, blocks: Range<usize>, visit: &mut dyn FnMut(&Rows<'_>) -> Result<()>) -> Result<()>;
}

/// How a summary meets those of the processes that have the rest of the rows.
#[derive(Debug)]
pub enum Sharing<'a> {
    /// This process has them all.
    Alone,
    /// They cannot meet until a later round.
    NotYet,
    /// They meet in an exchange.
    Through {
        /// The exchange.
        exchange: &'a Exchange,
        /// This summary's key there.
        key: &'a str,
        /// For each part and each column, what the part's codes are here. Empty once all share
        /// their dictionaries.
        recodings: Vec<Vec<&'a [Code]>>,
    },
}

/// The summary of all the rows, or `None` until a later round of a distributed fit.
pub fn summarise<S: Summary>(scan: &dyn Scan, bytes: usize, start: impl Fn() -> S + Sync) -> Result<Option<S>> {
    if let mut summary = start()
        && summary.deduce(scan.moments())
    {
        return Ok(Some(summary));
    }
    let from_rows = || summarise_here(scan, bytes, &start);
    match scan.sharing() {
        Sharing::Alone => from_rows().map(Some),
        Sharing::NotYet => Ok(None),
        Sharing::Through { exchange, key, recodings } => {
            let mut recodings = recodings.iter();
            exchange.resolve(key, from_rows, |summary, part| {
                match recodings.next() {
                    Some(codes) => summary.merge_recoded(part, codes),
                    None => summary.merge(part),
                }
                summary.settle();
                Ok(())
            })
        }
    }
}

/// The summary of this process's rows.
///
/// The tree of merges depends on the rows alone, so the result has the same bits on any number
/// of threads.
pub fn summarise_here<S: Summary>(scan: &dyn Scan, bytes: usize, start: impl Fn() -> S + Sync) -> Result<S> {
    let mut summary = halve(scan, 0..scan.blocks(), scan.run_length(bytes), &start)?;
    summary.settle();
    Ok(summary)
}

fn halve<S: Summary>(scan: &dyn Scan, blocks: Range<usize>, run: usize, start: &(impl Fn() -> S + Sync)) -> Result<S> {
    if blocks.len() <= run {
        let mut summary = start();
        scan.visit(blocks, &mut |rows| summary.accumulate(rows).map_err(|error| error.after_rows(rows.first)))?;
        return Ok(summary);
    }
    let middle = blocks.start.midpoint(blocks.end);
    let (earlier, later) =
        rayon::join(|| halve(scan, blocks.start..middle, run, start), || halve(scan, middle..blocks.end, run, start));
    let mut summary = earlier?;
    summary.merge(later?);
    Ok(summary)
}
