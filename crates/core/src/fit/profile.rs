//! Records the distribution of the training rows, which later splits are compared with.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::scan::{Shown, TableScan};
use super::settings::Settings;
use super::table::Table;
use crate::error::{Result, first_error};
use crate::frame::{Dictionary, ValueType};
use crate::stats::{
    CategoryProfile, Counts, Distribution, Histogram, Moments, NumberProfile, Outcome, Rows, Sample, Summary,
    TargetProfile, TargetType, summarise, summarise_here,
};
use crate::transform::{Evaluator, ValueId};

/// A histogram has at most this many bins, of about equal shares of the training rows.
const BINS: usize = 20;
/// Partitions could agree on bins only by reading their rows twice. So each counts on this many of
/// its own, and the counts on the final ones are estimates, good to about 0.1% of the values.
const FINE_BINS: usize = 2048;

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
        let target = match outcome {
            Some(outcome) => self.target(outcome)?.map(Some),
            None => Some(None),
        };
        let rows = self.evaluator.source.all_rows as u64;
        let parts = numbers.zip(categories).zip(target);
        Ok(parts.map(|((numbers, categories), target)| Distribution { rows, numbers, categories, target }))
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
        let shown = Shown { labels: true, ..Shown::default() };
        if outcome.kind == TargetType::Continuous {
            let scan = self.scan(Shown { labels_as_column: true, ..shown }, "target".into());
            return Ok(self.numbers(&scan)?.map(TargetProfile::Numbers));
        }
        let start = || Classes(Counts::new(outcome.response_names().map_or(2, <[_]>::len)));
        let classes = summarise(&self.scan(shown, "classes".into()), 0, start)?;
        Ok(classes.map(|Classes(counts)| TargetProfile::Classes(counts)))
    }

    fn numbers(&self, scan: &TableScan<'_>) -> Result<Option<NumberProfile>> {
        let of_these_rows = |bins: usize| {
            let moments = summarise_here(scan, 0, Moments::default)?;
            let sample = summarise_here(scan, 0, || Sample::new((2 * bins).max(1024), moments.count))?;
            let blank = Histogram::with_bins_for(&sample.into_sorted(), moments.min, moments.max, bins);
            Ok(NumberProfile { moments, histogram: summarise_here(scan, 0, || blank.clone())? })
        };
        let Some(exchange) = &self.evaluator.source.exchange else { return of_these_rows(BINS).map(Some) };
        let merge = |ours: &mut NumberProfile, theirs: NumberProfile| {
            ours.moments.merge(theirs.moments);
            ours.histogram = ours.histogram.overlaid(&theirs.histogram);
            if ours.histogram.edges().len() > 8 * FINE_BINS {
                ours.histogram = ours.histogram.coarsened(4 * FINE_BINS);
            }
            Ok(())
        };
        let fine = exchange.resolve(&scan.key, || of_these_rows(FINE_BINS), merge)?;
        Ok(fine.map(|fine| NumberProfile { histogram: fine.histogram.coarsened(BINS), ..fine }))
    }

    fn scan<'s>(&'s self, shown: Shown<'s>, key: String) -> TableScan<'s> {
        TableScan { evaluator: self.evaluator, settings: self.settings, shown, key }
    }
}

/// Counts by label.
#[derive(Serialize, Deserialize)]
struct Classes(Counts);

impl Summary for Classes {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.0.add(rows.labels.iter().map(|&label| label as u32));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
    }
}
