//! How many rows and labels each period has.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::timeline::{Cutoff, Period, Timeline};
use crate::error::{Reason, Result};

/// The periods that have rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PeriodCensus(pub BTreeMap<Period, PeriodCount>);

/// The rows of one period.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeriodCount {
    /// How many there are.
    pub rows: u64,
    /// How many have a label.
    pub labels: u64,
    /// The position of the first among all rows, unless they came in partitions.
    pub first_row: Option<usize>,
}

impl PeriodCensus {
    /// Counts rows in these `periods`, which follow so many `earlier` ones. A missing label is NaN,
    /// and there may be no `labels` at all.
    pub fn add(&mut self, earlier: usize, periods: &[Period], labels: &[f64]) {
        let mut row = 0;
        for run in periods.chunk_by(|a, b| a == b) {
            let count = self.0.entry(run[0]).or_default();
            count.first_row.get_or_insert(earlier + row);
            count.rows += run.len() as u64;
            count.labels += labels.iter().skip(row).take(run.len()).filter(|label| !label.is_nan()).count() as u64;
            row += run.len();
        }
    }

    /// Takes in the census of another partition.
    pub fn merge(&mut self, other: &Self) {
        for (&period, more) in &other.0 {
            let count = self.0.entry(period).or_default();
            *count = PeriodCount { rows: count.rows + more.rows, labels: count.labels + more.labels, first_row: None };
        }
    }

    /// The first period that has rows.
    pub fn first(&self) -> Option<Period> {
        self.0.keys().next().copied()
    }

    /// The last period that has rows.
    pub fn last(&self) -> Option<Period> {
        self.0.keys().next_back().copied()
    }

    /// Where these rows end, if there are any or the caller says.
    pub fn end(&self, timeline: &Timeline, cutoff: Cutoff) -> Result<Option<Period>> {
        if let Some(until) = cutoff.until {
            return Ok(Some(timeline.floor(until)));
        }
        self.refuse_strays(timeline)?;
        Ok(self.last().map(|last| timeline.floor(cutoff.now).min(last + 1)))
    }

    /// A few periods after a long gap are more likely a wrong date than a pause, and would leave every window empty.
    fn refuse_strays(&self, timeline: &Timeline) -> Result<()> {
        let latest = || self.0.iter().rev();
        let mut steps = latest().zip(latest().skip(1)).take(timeline.hold.max(1) as usize);
        let gap = steps.find(|((later, _), (earlier, _))| *later - *earlier - 1 > timeline.hold);
        let Some(((&stray, count), (&last, _))) = gap else { return Ok(()) };
        let error = Reason::InvalidValue
            .because(format_args!("follows {} empty periods at the end of the rows", stray - last - 1))
            .with_value(timeline.name(stray))
            .remedy(format_args!(
                "Correct it, or say where the rows end with `--until`, such as {}",
                timeline.name(last + 1)
            ));
        Err(count.first_row.into_iter().fold(error, |error, row| error.at_row(row)))
    }
}
