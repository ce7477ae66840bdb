//! What a fit with `[time]` makes of its rows' periods: where it ends, which labels it knows, and its folds.

use std::ops::Range;

use crate::error::{Reason, Result};
use crate::spec::Blueprint;
use crate::stats::{Horizon, Period, PeriodCensus};
use crate::steps::windows::History;
use crate::transform::Fit;

#[derive(Debug)]
pub(super) struct Calendar {
    pub census: PeriodCensus,
    pub horizon: Horizon,
    /// The periods whose windows are full and whose labels are known. It may be empty.
    pub mature: Range<Period>,
    /// How many rows have a label that is known.
    pub labels: u64,
    /// The first period of each fold but the first.
    fold_starts: Vec<Period>,
}

impl Calendar {
    /// That of rows with this `census`, of which there is at least one.
    pub fn new(blueprint: &Blueprint, census: PeriodCensus) -> Result<Self> {
        let time = blueprint.spec.time.as_ref().expect("only a spec with a time has periods");
        let end = census.end(&time.timeline, blueprint.cutoff).map_err(|error| error.in_column(&time.column))?;
        let (first, rows_until) = census.first().zip(end).expect("there are rows");
        blueprint.cutoff.refuse_far_future(&time.timeline, census.last().unwrap_or(first))?;
        let horizon = Horizon { rows_until, labels_until: rows_until - time.timeline.label_delay };
        let start = first + blueprint.needs.iter().filter_map(|needs| needs.lookback).max().unwrap_or(0);
        let labels = census.0.range(..horizon.labels_until).map(|(_, count)| count.labels).sum();
        let mut calendar =
            Self { census, horizon, labels, mature: start..horizon.labels_until.max(start), fold_starts: Vec::new() };
        if labels == 0 && blueprint.needs.iter().any(|needs| needs.labels) {
            return Err(Reason::CannotFit
                .because(format_args!(
                    "no row before {} has a label, and later ones are not yet known",
                    time.timeline.name(horizon.labels_until)
                ))
                .remedy("Fit on rows that go further back, or check `label_delay`"));
        }
        if blueprint.folds_by_time() {
            calendar.cut_folds(blueprint.spec.folds.count)?;
        }
        Ok(calendar)
    }

    /// `fit`, which has just been fitted, with its windows' sums as a history.
    pub fn add_history(&self, fit: &Fit) -> Result<Fit> {
        let timeline = fit.spec.timeline().expect("only a spec with a time has periods");
        let summaries: Vec<_> =
            fit.graph.tracked().into_iter().filter_map(|(.., windows)| windows.training_sums()).collect();
        let mut history = History::new(timeline, self.horizon, fit.graph.tracks());
        history.fill(&summaries, &self.census, &|input, code| fit.dictionaries[input].key(code).unwrap_or_default())?;
        Ok(fit.with_history(history))
    }

    /// Refuses a step that learns from the mature rows alone, if none has a label.
    pub fn require_mature_labels(&self) -> Result<()> {
        if self.census.0.range(self.mature.clone()).any(|(_, count)| count.labels > 0) {
            return Ok(());
        }
        Err(Reason::CannotFit
            .because("it learns from rows that have both full windows and a known label, and there are none")
            .remedy("Fit on rows that go further back, or shorten the longest window"))
    }

    pub fn fold_of(&self, period: Period) -> u8 {
        self.fold_starts.partition_point(|&start| start <= period) as u8
    }

    /// Cuts the mature periods, or else all that have labels, into blocks with about as many labels each.
    fn cut_folds(&mut self, count: usize) -> Result<()> {
        let labelled = |periods: Range<Period>| -> Vec<(Period, u64)> {
            let counts = self.census.0.range(periods).map(|(&period, count)| (period, count.labels));
            counts.filter(|&(_, labels)| labels > 0).collect()
        };
        let periods = Some(labelled(self.mature.clone())).filter(|periods| periods.len() >= count);
        let periods = periods.unwrap_or_else(|| labelled(Period::MIN..self.horizon.labels_until));
        let total: u64 = periods.iter().map(|&(_, labels)| labels).sum();
        let mut earlier = 0;
        for (period, labels) in periods {
            let folds = self.fold_starts.len() + 1;
            if earlier > 0 && folds < count && (2 * earlier + labels) * count as u64 >= 2 * total * folds as u64 {
                self.fold_starts.push(period);
            }
            earlier += labels;
        }
        if self.fold_starts.is_empty() {
            return Err(Reason::CannotFit
                .because("all the known labels are in one period, and folds are blocks of periods")
                .remedy("Fit on a longer time, shorten `every`, or give [folds] a `column` or `group`"));
        }
        Ok(())
    }
}
