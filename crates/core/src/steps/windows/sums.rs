//! The summary: a cell for each key in each period.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::measure::Measure;
use crate::error::Result;
use crate::frame::Code;
use crate::stats::{Period, Rows, Summary, Timeline};

/// Rows wait to be added up until there are this many, and as many as their periods have cells already. So rows
/// in time order wait briefly, and in any order each is sorted only a few times.
const WAITING_ROWS: usize = 1 << 18;

/// Some keys' cells.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sums {
    pub(super) codes: Vec<Code>,
    pub(super) cells: Vec<f64>,
    /// The cell of all the keys together.
    pub(super) total: Vec<f64>,
}

/// The cells of every period that has rows. The columns are a key, a time and perhaps a value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PeriodSums {
    measure: Measure,
    /// Only a summary that reads rows needs it, and that one has not travelled.
    #[serde(skip)]
    timeline: Option<Timeline>,
    /// In each, the codes rise. A key has a cell even if its rows added nothing, since they need features.
    settled: BTreeMap<Period, Arc<Sums>>,
    /// Cells that are still to be added to those, in order.
    waiting: BTreeMap<Period, Sums>,
    settled_cells: usize,
    waiting_cells: usize,
}

impl Sums {
    pub(super) fn iter(&self, measure: Measure) -> impl Iterator<Item = (Code, &[f64])> {
        self.codes.iter().copied().zip(self.cells.chunks_exact(measure.width()))
    }

    pub(super) fn push(&mut self, code: Code, cell: &[f64]) {
        self.codes.push(code);
        self.cells.extend_from_slice(cell);
    }

    fn append(&mut self, later: &Self, recode: impl Fn(Code) -> Code) {
        self.codes.extend(later.codes.iter().map(|&code| recode(code)));
        self.cells.extend_from_slice(&later.cells);
    }

    /// One cell for each code, in their order. A code's cells are added in the order that they came.
    pub(super) fn settled(&self, measure: Measure) -> Self {
        let width = measure.width();
        let mut order: Vec<u64> = self.codes.iter().zip(0..).map(|(&code, at)| u64::from(code) << 32 | at).collect();
        order.sort_unstable();
        let by_code = || order.chunk_by(|a, b| a >> 32 == b >> 32);
        let codes: Vec<Code> = by_code().map(|run| (run[0] >> 32) as Code).collect();
        let mut cells = vec![0.0; codes.len() * width];
        for (run, whole) in by_code().zip(cells.chunks_exact_mut(width)) {
            run.iter().for_each(|&at| measure.absorb(whole, &self.cells[at as u32 as usize * width..][..width]));
        }
        let mut total = vec![0.0; width];
        measure.absorb(&mut total, &cells);
        Self { codes, cells, total }
    }
}

impl PeriodSums {
    /// Of no rows.
    pub fn new(measure: Measure, timeline: Timeline) -> Self {
        let timeline = Some(timeline);
        Self {
            measure,
            timeline,
            settled: BTreeMap::new(),
            waiting: BTreeMap::new(),
            settled_cells: 0,
            waiting_cells: 0,
        }
    }

    /// The sums of each period, once it has [settled](Summary::settle).
    pub fn by_period(&self) -> &BTreeMap<Period, Arc<Sums>> {
        &self.settled
    }

    /// Roughly the memory that it holds, and takes to settle.
    pub fn bytes(&self) -> usize {
        (self.settled_cells + 2 * self.waiting_cells) * (size_of::<Code>() + self.measure.width() * size_of::<f64>())
    }

    fn take_in(&mut self, later: Self, recode: impl Fn(Code) -> Code + Copy) {
        for (period, sums) in later.settled.iter().map(|(period, sums)| (period, &**sums)).chain(&later.waiting) {
            self.waiting.entry(*period).or_default().append(sums, recode);
        }
        self.wait_with(later.settled_cells + later.waiting_cells);
    }

    fn wait_with(&mut self, cells: usize) {
        self.waiting_cells += cells;
        let disturbed =
            || self.waiting.keys().filter_map(|period| self.settled.get(period)).map(|sums| sums.codes.len());
        if self.waiting_cells > WAITING_ROWS && self.waiting_cells > disturbed().sum() {
            self.settle();
        }
    }
}

impl Summary for PeriodSums {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let width = self.measure.width();
        let periods = self.timeline.expect("it was made here").periods(rows.columns[1].times())?;
        let mut cells = Vec::with_capacity(periods.len() * width);
        self.measure.of_rows(rows, &mut cells);
        let mut first = 0;
        for run in periods.chunk_by(|a, b| a == b) {
            let waiting = self.waiting.entry(run[0]).or_default();
            waiting.codes.extend_from_slice(&rows.columns[0].codes()[first..][..run.len()]);
            waiting.cells.extend_from_slice(&cells[first * width..][..run.len() * width]);
            first += run.len();
        }
        self.wait_with(periods.len());
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.take_in(later, |code| code);
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        self.take_in(later, |code| codes[0][code as usize]);
    }

    fn settle(&mut self) {
        let settle = |(period, mut waiting): (Period, Sums)| {
            if let Some(earlier) = self.settled.get(&period) {
                let later = std::mem::replace(&mut waiting, Sums::clone(earlier));
                waiting.append(&later, |code| code);
            }
            (period, Arc::new(waiting.settled(self.measure)))
        };
        let settled: Vec<_> = std::mem::take(&mut self.waiting).into_par_iter().map(settle).collect();
        self.settled.extend(settled);
        self.settled_cells = self.settled.values().map(|sums| sums.codes.len()).sum();
        self.waiting_cells = 0;
    }
}
