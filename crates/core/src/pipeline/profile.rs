//! Records the distribution of the training rows, which later splits are compared with.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::distribution::{CategoryProfile, NumberProfile, TargetProfile};
use super::evaluate::Evaluator;
use super::scan::{Reads, TableScan};
use super::settings::Settings;
use super::table::Table;
use crate::error::{Result, first_error};
use crate::frame::Dictionary;
use crate::stats::{Counts, Histogram, Moments, Outcome, Rows, Sample, Summary, TargetType, summarise};

/// A histogram has at most this many bins, of about equal shares of the training rows.
const BINS: usize = 20;
/// Partitions could agree on bins only by reading their rows twice. So each counts on this many of
/// its own, and the counts on the final ones are estimates, good to about 0.1% of the values.
const FINE_BINS: usize = 2048;

/// Profiles the columns of the training rows.
pub(super) struct Profiler<'a> {
    pub evaluator: Evaluator<'a, Table>,
    pub settings: &'a Settings,
}

impl Profiler<'_> {
    /// Every number input. They are the graph's first number nodes.
    pub fn number_inputs(&self) -> Result<Vec<NumberProfile>> {
        let input = |at| self.numbers(&format!("input {at}"), &Reads { numbers: vec![at], ..Reads::default() });
        first_error((0..self.evaluator.graph.inputs.len()).into_par_iter().map(input).collect())
    }

    /// The category columns that have these `dictionaries`.
    pub fn categories(&self, dictionaries: &[Dictionary]) -> Result<Vec<CategoryProfile>> {
        let column = |(category, size): (usize, usize)| {
            let reads = Reads { category: Some(category), ..Reads::default() };
            let scan = self.scan(&reads, Some(format!("counts of {category}")));
            let mut counts = summarise(&scan, size * size_of::<u64>(), || Counts::new(size))?;
            // A step may have listed more categories since an earlier round counted.
            counts.by_code.resize(size, 0);
            Ok(CategoryProfile::new(counts))
        };
        first_error(dictionaries.par_iter().map(Dictionary::size).enumerate().map(column).collect())
    }

    /// The target.
    pub fn target(&self, outcome: &Outcome) -> Result<TargetProfile> {
        let reads = Reads { labels: true, ..Reads::default() };
        if outcome.kind == TargetType::Continuous {
            return self.numbers("target", &Reads { labels_as_numbers: true, ..reads }).map(TargetProfile::Numbers);
        }
        let start = || Classes(Counts::new(outcome.response_names().map_or(2, <[_]>::len)));
        Ok(TargetProfile::Classes(summarise(&self.scan(&reads, Some("classes".into())), 0, start)?.0))
    }

    fn numbers(&self, key: &str, reads: &Reads) -> Result<NumberProfile> {
        let scan = self.scan(reads, None);
        let of_these_rows = |bins: usize| {
            let moments = summarise(&scan, 0, Moments::default)?;
            let sample = summarise(&scan, 0, || Sample::new((2 * bins).max(1024), moments.count))?;
            let blank = Histogram::with_bins_for(&sample.into_sorted(), moments.min, moments.max, bins);
            Ok(NumberProfile { moments, histogram: summarise(&scan, 0, || blank.clone())? })
        };
        let Some(exchange) = &self.evaluator.source.exchange else { return of_these_rows(BINS) };
        let merge = |ours: &mut NumberProfile, theirs: NumberProfile| {
            ours.moments.merge(theirs.moments);
            ours.histogram = ours.histogram.overlaid(&theirs.histogram);
            if ours.histogram.edges().len() > 8 * FINE_BINS {
                ours.histogram = ours.histogram.coarsened(4 * FINE_BINS);
            }
            Ok(())
        };
        let fine = exchange.resolve(key, || of_these_rows(FINE_BINS), merge)?;
        Ok(NumberProfile { histogram: fine.histogram.coarsened(BINS), ..fine })
    }

    fn scan<'s>(&'s self, reads: &'s Reads, key: Option<String>) -> TableScan<'s> {
        TableScan { evaluator: self.evaluator, settings: self.settings, reads, key }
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
