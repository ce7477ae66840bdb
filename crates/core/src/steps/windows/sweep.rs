//! The training rows' windows. They are computed once for each key and period, and key by key, so that
//! a window's cells lie side by side.

use std::sync::Arc;

use rayon::prelude::*;

use super::measure::Measure;
use super::rule::Rule;
use super::slider::{Series, Slider};
use super::sums::{PeriodSums, Sums};
use crate::error::{Reason, Result};
use crate::frame::{Code, ColumnMut};
use crate::stats::{Horizon, Period, Rows, Timeline};
use crate::steps::state::Kernel;
use crate::steps::target_encoding::{grid, least_error, shrink};

/// About how many cells are turned round at a time, so that they stay in the second-level cache.
const CHUNK_CELLS: usize = 1 << 14;

/// Every cell of a summary, ready to be visited.
pub(super) struct Sweep<'a> {
    rule: &'a Rule,
    measure: Measure,
    timeline: Timeline,
    periods: Vec<Period>,
    sums: Vec<&'a Arc<Sums>>,
    /// Where the windows of each period's rows end.
    ends: Vec<Period>,
    /// For each period, the windows of all the keys together.
    all: Vec<Vec<f64>>,
    /// The first code of each chunk of keys, and the end of the last.
    chunks: Vec<Code>,
}

/// One key in one period.
struct Visit<'a> {
    /// The period's place among all, and the key's among those that the chunk has in it.
    period: usize,
    place: usize,
    cell: &'a [f64],
    windows: &'a [f64],
}

impl<'a> Sweep<'a> {
    pub fn new(rule: &'a Rule, summary: &'a PeriodSums, timeline: Timeline, horizon: Horizon) -> Self {
        let measure = rule.formula.measure();
        let (periods, sums): (Vec<Period>, Vec<&Arc<Sums>>) = summary.by_period().iter().unzip();
        let ends: Vec<Period> = periods.iter().map(|&period| rule.end(period, &timeline, horizon).0).collect();
        let totals: Vec<f64> = sums.iter().flat_map(|sums| &sums.total).copied().collect();
        let mut slider = Slider::new(measure, &rule.spans);
        let all = ends
            .iter()
            .map(|&end| slider.advance(Series { periods: &periods, cells: &totals }, end).to_vec())
            .collect();

        let keys = sums.iter().filter_map(|sums| sums.codes.last()).max().map_or(0, |&last| last as usize + 1);
        let mut cells_by_key = vec![0; keys];
        sums.iter().flat_map(|sums| &sums.codes).for_each(|&code| cells_by_key[code as usize] += 1);
        // Every chunk looks at every period, so it must have many more cells than there are periods.
        let most = CHUNK_CELLS.max(16 * periods.len());
        let mut chunks = vec![0];
        let mut cells = 0;
        for (more, next) in cells_by_key.into_iter().zip(1..) {
            cells += more;
            if cells >= most || next as usize == keys {
                chunks.push(next);
                cells = 0;
            }
        }
        Self { rule, measure, timeline, periods, sums, ends, all, chunks }
    }

    /// For each window, the m whose training features have the least squared error.
    pub fn best_m(&self, row_weight: f64) -> Vec<f64> {
        let width = self.measure.width();
        let candidates: Vec<f64> = grid().map(|m| m * row_weight).collect();
        let none = || vec![vec![0.0; candidates.len()]; self.rule.spans.len()];
        // Rows of one cell share their feature, so only the distance from their mean depends on m.
        let errors_in = |chunk| {
            let mut errors = none();
            self.visit(chunk, |Visit { period, cell, windows, .. }| {
                let pairs = windows.chunks_exact(width).zip(self.all[period].chunks_exact(width));
                for ((window, all), errors) in
                    pairs.zip(&mut errors).filter(|((window, _), _)| cell[0] * window[0] > 0.0)
                {
                    for response in 0..width - 1 {
                        let mean = cell[1 + response] / cell[0];
                        let prior = self.rule.formula.prior(all, response);
                        for (error, &m) in errors.iter_mut().zip(&candidates) {
                            let distance = shrink(window[0], window[1 + response], m, prior) - mean;
                            *error += cell[0] * distance * distance;
                        }
                    }
                }
            });
            errors
        };
        let by_chunk: Vec<_> = (0..self.chunks.len() - 1).into_par_iter().map(errors_in).collect();
        let best = |window: usize| {
            let error = |(at, &m): (usize, &f64)| (m, by_chunk.iter().map(|errors| errors[window][at]).sum());
            least_error(&candidates.iter().enumerate().map(error).collect::<Vec<_>>())
        };
        (0..self.rule.spans.len()).map(best).collect()
    }

    /// The outputs of every key in every period that it has a row in.
    pub fn features(&self) -> SweptRows {
        let outputs = self.rule.outputs();
        let mut values: Vec<Vec<f64>> = self.sums.iter().map(|sums| vec![0.0; sums.codes.len() * outputs]).collect();
        let mut shares: Vec<Vec<&mut [f64]>> = self.chunks[1..].iter().map(|_| Vec::new()).collect();
        for (sums, values) in self.sums.iter().zip(&mut values) {
            let mut rest = &mut values[..];
            for (chunk, share) in shares.iter_mut().enumerate() {
                share.extend(rest.split_off_mut(..self.places(chunk, sums).len() * outputs));
            }
        }
        shares.into_par_iter().enumerate().for_each(|(chunk, mut share)| {
            self.visit(chunk, |Visit { period, place, windows, .. }| {
                self.rule.write(windows, &self.all[period], &mut share[period][place * outputs..][..outputs]);
            });
        });
        let tables = self.sums.par_iter().zip(values).map(|(sums, values)| PeriodTable::new(sums, values));
        SweptRows { timeline: self.timeline, periods: self.periods.clone(), tables: tables.collect() }
    }

    /// Where a chunk's keys are among those of one period.
    fn places(&self, chunk: usize, sums: &Sums) -> std::ops::Range<usize> {
        let place = |first: Code| sums.codes.partition_point(|&code| code < first);
        place(self.chunks[chunk])..place(self.chunks[chunk + 1])
    }

    /// Sorts one chunk's cells by key, and slides the windows along each key's.
    fn visit(&self, chunk: usize, mut visit: impl FnMut(Visit<'_>)) {
        let width = self.measure.width();
        let first = self.chunks[chunk];
        let places: Vec<_> = self.sums.iter().map(|sums| self.places(chunk, sums)).collect();
        let mut ends = vec![0; (self.chunks[chunk + 1] - first) as usize];
        for (sums, places) in self.sums.iter().zip(&places) {
            sums.codes[places.clone()].iter().for_each(|&code| ends[(code - first) as usize] += 1);
        }
        let mut count = 0;
        ends.iter_mut().for_each(|end| count += std::mem::replace(end, count));

        let mut periods = vec![0; count];
        let mut homes = vec![(0u32, 0u32); count];
        let mut cells = vec![0.0; count * width];
        for ((sums, places), period) in self.sums.iter().zip(places).zip(0..) {
            for (at, place) in places.zip(0..) {
                let end = &mut ends[(sums.codes[at] - first) as usize];
                periods[*end] = self.periods[period as usize];
                homes[*end] = (period, place);
                cells[*end * width..][..width]
                    .iter_mut()
                    .zip(&sums.cells[at * width..])
                    .for_each(|(to, from)| *to = *from);
                *end += 1;
            }
        }

        let mut slider = Slider::new(self.measure, &self.rule.spans);
        let mut start = 0;
        for end in ends {
            let series = Series { periods: &periods[start..end], cells: &cells[start * width..end * width] };
            slider.reset();
            for (&(period, place), cell) in homes[start..end].iter().zip(series.cells.chunks_exact(width)) {
                let windows = slider.advance(series, self.ends[period as usize]);
                visit(Visit { period: period as usize, place: place as usize, cell, windows });
            }
            start = end;
        }
    }
}

/// The kernel of the training rows, which finds each one's outputs by its period and key.
pub(super) struct SweptRows {
    timeline: Timeline,
    periods: Vec<Period>,
    tables: Vec<PeriodTable>,
}

/// The outputs of one period's keys.
struct PeriodTable {
    sums: Arc<Sums>,
    /// Where the codes that share their bits above `shift` start. About two do.
    starts: Vec<u32>,
    shift: u32,
    values: Vec<f64>,
}

impl PeriodTable {
    fn new(sums: &Arc<Sums>, values: Vec<f64>) -> Self {
        let codes = &sums.codes;
        let last = codes.last().map_or(0, |&last| last as usize);
        let shift = (2 * (last + 1) / codes.len().max(1)).max(1).ilog2();
        let mut starts = vec![0; (last >> shift) + 2];
        codes.iter().for_each(|&code| starts[(code as usize >> shift) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        Self { sums: sums.clone(), starts, shift, values }
    }

    #[inline]
    fn place(&self, code: Code) -> Option<usize> {
        let &[start, end] = self.starts.get((code >> self.shift) as usize..)?.first_chunk()?;
        Some(start as usize + self.sums.codes[start as usize..end as usize].binary_search(&code).ok()?)
    }
}

impl Kernel for SweptRows {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let width = outputs.len();
        let mut table = (Period::MIN, None);
        let mut found = Vec::with_capacity(rows.columns[0].codes().len());
        for (period, &code) in self.timeline.periods(rows.columns[1].times())?.into_iter().zip(rows.columns[0].codes())
        {
            if period != table.0 {
                table = (period, self.periods.binary_search(&period).ok().map(|at| &self.tables[at]));
            }
            let values = table.1.and_then(|table| Some(&table.values[table.place(code)? * width..][..width]));
            found.push(
                values.ok_or_else(|| Reason::InvalidData.because("the rows changed between two passes of the fit"))?,
            );
        }
        for (place, output) in outputs.iter_mut().enumerate() {
            output.numbers().iter_mut().zip(&found).for_each(|(number, values)| *number = values[place]);
        }
        Ok(())
    }
}
