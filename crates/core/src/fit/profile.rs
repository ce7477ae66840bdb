//! Records the distribution of the training rows, which later splits are compared with.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::scan::{Shown, ShownLabels, TableScan};
use super::settings::Settings;
use super::table::Table;
use crate::error::{Result, first_error};
use crate::frame::{Dictionary, ValueType};
use crate::stats::{
    CategoryProfile, Counts, DOMINANT_SHARE, Distribution, Edges, Histogram, Moments, NumberProfile, Outcome, Rows,
    Sample, Summary, Tallies, TargetProfile, TargetType, summarise, summarise_here,
};
use crate::transform::{Evaluator, ValueId};

/// Beside its common values, a histogram has about this many bins of equal shares.
const BINS: usize = 20;
/// Partitions could agree on bins only by reading their rows twice. So each counts on this many of
/// its own, and the counts on the final ones are estimates, good to about 0.1% of the values.
const FINE_BINS: usize = 2048;
/// A column's tail is sampled by itself if less than this share of the first sample is in it.
const THIN_TAIL: f64 = 0.125;

/// Profiles the columns of the training rows. Each result is `None` until a later round of a
/// distributed fit.
pub(super) struct Profiler<'a> {
    pub evaluator: Evaluator<'a, Table>,
    pub settings: &'a Settings,
}

impl Profiler<'_> {
    /// Every number input.
    pub fn number_inputs(&self) -> Result<Option<Vec<NumberProfile>>> {
        let input = |at| {
            let columns = &[ValueId::Input(ValueType::Number, at)];
            self.numbers(&self.scan(Shown { columns, ..Shown::default() }, format!("input {at}")))
        };
        let inputs = 0..self.evaluator.source.numbers.len();
        Ok(first_error(inputs.into_par_iter().map(input).collect())?.into_iter().collect())
    }

    /// The whole distribution, given that of the `numbers`. Every part is tried even if another
    /// must wait, so that they share a round.
    pub fn distribution(
        &self,
        numbers: Option<Vec<NumberProfile>>,
        outcome: Option<&Outcome>,
    ) -> Result<Option<Distribution>> {
        let categories = self.categories()?;
        let texts = self.traits(ValueType::Text)?;
        let times = self.traits(ValueType::Time)?;
        let target = match outcome {
            Some(outcome) => self.target(outcome)?.map(Some),
            None => Some(None),
        };
        let rows = self.evaluator.source.all_rows as u64;
        let whole = || {
            Some(Distribution {
                rows,
                numbers: numbers?,
                categories: categories?,
                texts: texts?,
                times: times?,
                target: target?,
                windows: Vec::new(),
            })
        };
        Ok(whole())
    }

    /// The traits of every input of this `kind`.
    fn traits<T: Summary + Default>(&self, kind: ValueType) -> Result<Option<Vec<T>>> {
        let input = |at| {
            let columns = &[ValueId::Input(kind, at)];
            summarise(
                &self.scan(Shown { columns, ..Shown::default() }, format!("{} of {at}", kind.plural())),
                0,
                T::default,
            )
        };
        let inputs = 0..self.evaluator.graph.inputs[kind].len();
        Ok(first_error(inputs.into_par_iter().map(input).collect())?.into_iter().collect())
    }

    fn categories(&self) -> Result<Option<Vec<CategoryProfile>>> {
        let input = |(at, dictionary): (usize, &Arc<Dictionary>)| {
            let size = dictionary.size();
            let columns = &[ValueId::Input(ValueType::Category, at)];
            let scan = self.scan(Shown { columns, ..Shown::default() }, format!("counts of {at}"));
            Ok(summarise(&scan, size * size_of::<u64>(), || Counts::new(size))?.map(|mut counts| {
                // A step may have listed more categories since an earlier round counted.
                counts.by_code.resize(size, 0);
                CategoryProfile::new(counts)
            }))
        };
        let inputs = self.evaluator.source.dictionaries.par_iter().enumerate();
        Ok(first_error(inputs.map(input).collect())?.into_iter().collect())
    }

    fn target(&self, outcome: &Outcome) -> Result<Option<TargetProfile>> {
        let shown = Shown { labels: ShownLabels::Bare, ..Shown::default() };
        if outcome.kind == TargetType::Continuous {
            let scan = self.scan(Shown { labels_as_column: true, ..shown }, "target".into());
            return Ok(self.numbers(&scan)?.map(TargetProfile::Numbers));
        }
        let start = || Classes(Counts::new(outcome.response_names().map_or(2, <[_]>::len)));
        let classes = summarise(&self.scan(shown, "classes".into()), 0, start)?;
        Ok(classes.map(|Classes(counts)| TargetProfile::Classes(counts)))
    }

    fn numbers(&self, scan: &TableScan<'_>) -> Result<Option<NumberProfile>> {
        let Some(exchange) = &self.evaluator.source.exchange else {
            return profile_here(scan, BINS, Edges::Lenient).map(Some);
        };
        let merge = |ours: &mut NumberProfile, theirs: NumberProfile| {
            ours.moments.merge(theirs.moments);
            ours.histogram = ours.histogram.overlaid(&theirs.histogram);
            if ours.histogram.edges().len() > 8 * FINE_BINS {
                ours.histogram = ours.histogram.coarsened(ours.moments.range(), 4 * FINE_BINS, Edges::Exact);
            }
            Ok(())
        };
        let fine = exchange.resolve(&scan.key, || profile_here(scan, FINE_BINS, Edges::Exact), merge)?;
        let coarse = |NumberProfile { moments, histogram }| NumberProfile {
            moments,
            histogram: histogram.coarsened(moments.range(), BINS, Edges::Lenient),
        };
        Ok(fine.map(coarse))
    }

    fn scan<'s>(&'s self, shown: Shown<'s>, key: String) -> TableScan<'s> {
        TableScan { evaluator: self.evaluator, settings: self.settings, shown, key }
    }
}

/// The profile of this process's rows, with about so many `bins`.
fn profile_here(scan: &TableScan<'_>, bins: usize, style: Edges) -> Result<NumberProfile> {
    let moments = summarise_here(scan, 0, Moments::default)?;
    let draw = |present: u64, left_out: &[f64]| {
        summarise_here(scan, 0, || Sample::new((2 * bins).max(1024), present, left_out)).map(Sample::into_tallies)
    };
    let count = |sample: &Tallies| {
        let blank = Histogram::with_bins_for(sample, moments.range(), bins, style);
        summarise_here(scan, 0, || blank.clone())
    };
    let sample = draw(moments.count, &[])?;
    let histogram = count(&sample)?;

    let drawn = sample.rows();
    let dominant: Tallies = sample.iter().filter(|&(_, rows)| rows as f64 >= DOMINANT_SHARE * drawn as f64).collect();
    let with_all_rows = || dominant.iter().map(|(value, _)| (value, histogram.counts()[histogram.bin_of(value)]));
    let tail_rows = moments.count.saturating_sub(with_all_rows().map(|(_, rows)| rows).sum());
    let tail_drawn = drawn - dominant.rows();
    if tail_drawn >= tail_rows || tail_drawn as f64 >= THIN_TAIL * drawn as f64 {
        return Ok(NumberProfile { moments, histogram });
    }
    let tail = draw(tail_rows, &dominant.iter().map(|(value, _)| value).collect::<Vec<_>>())?;
    Ok(NumberProfile { moments, histogram: count(&tail.iter().chain(with_all_rows()).collect())? })
}

/// Counts by label.
#[derive(Serialize, Deserialize)]
struct Classes(Counts);

impl Summary for Classes {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.0.add(rows.labels.iter().filter(|label| !label.is_nan()).map(|&label| label as u32));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
    }
}
