//! The latest rows of a file that has a time, kept whole: in a sample, every window would be nearly empty.

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::error::{Context, Error, Reason, Result};
use crate::fit::{Fitter, Settings};
use crate::frame::{ColumnSet, Missing, Time, header, read_texts, read_times};
use crate::spec::{Blueprint, Spec};
use crate::stats::{Cutoff, Period, PeriodCensus, Timeline};

/// Beyond half as many cells again, the earliest rows are let go.
const MOST_CELLS: usize = 1 << 24;
/// With rows from fewer days than this, periods are hours.
const FEWEST_DAYS: Period = 28;
const DAILY_WINDOWS: [Period; 4] = [3, 7, 28, 91];
const HOURLY_WINDOWS: [Period; 4] = [3, 12, 48, 168];
/// The search must not depend on when it is run.
const WHOLE: Cutoff = Cutoff { until: None, now: Timestamp::MAX };

/// What the user says of the rows' time.
#[derive(Debug, Clone)]
pub struct Timing {
    /// The column that has it.
    pub column: String,
    /// How long after a row its label is known.
    pub label_delay: Option<String>,
}

/// The rows so far, with their times.
#[derive(Debug)]
pub(super) struct Recorder {
    timing: Timing,
    batches: Vec<(RecordBatch, Vec<Time>)>,
    rows: usize,
    /// The hours of all the rows, and not only of those that are kept.
    hours: PeriodCensus,
    rows_seen: usize,
}

/// The kept rows, and the periods that suit them.
#[derive(Debug)]
pub struct Log {
    pub timing: Timing,
    pub timeline: Timeline,
    /// The lengths of the windows to try.
    pub windows: Vec<Period>,
    batches: Vec<RecordBatch>,
    /// For each row, whether it has a label that is known, and the longest window is full.
    are_judged: Vec<bool>,
}

impl Recorder {
    pub fn new(timing: Timing) -> Result<Self> {
        Timeline::new("1h", timing.label_delay.as_deref(), None)?;
        Ok(Self { timing, batches: Vec::new(), rows: 0, hours: PeriodCensus::default(), rows_seen: 0 })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let position = ColumnSet::locate_one(&self.timing.column, &header(batch)?)?;
        self.timing.column.clone_from(batch.schema_ref().field(position).name());
        let blame = |error: Error| error.in_column(&self.timing.column).after_rows(self.rows_seen);
        let times = read_times(batch.column(position), &Missing::default(), None).map_err(blame)?;
        let hours = Timeline::new("1h", None, None)?.periods(&times).map_err(blame)?;
        self.hours.add(self.rows_seen, &hours, &[]);
        self.rows_seen += batch.num_rows();
        self.rows += batch.num_rows();
        self.batches.push((batch.clone(), times));
        let most = MOST_CELLS / batch.num_columns();
        if self.rows > most + most / 2 { self.keep_latest(most) } else { Ok(()) }
    }

    /// Ends the log, whose labels are in the column `target`.
    pub fn finish(mut self, target: &str) -> Result<Log> {
        self.keep_latest(MOST_CELLS / self.batches.first().map_or(1, |(batch, _)| batch.num_columns()))?;
        let times: Vec<Time> = self.batches.iter().flat_map(|(_, times)| times).copied().collect();
        let span = |periods: &[Period]| {
            periods.iter().min().zip(periods.iter().max()).map_or(0..0, |(&first, &last)| first..last + 1)
        };
        let delay = self.timing.label_delay.as_deref();
        let daily = Timeline::new("1d", delay, None).ok();
        let daily =
            daily.filter(|daily| daily.periods(&times).is_ok_and(|days| span(&days).len() >= FEWEST_DAYS as usize));
        let timeline = daily.map_or_else(|| Timeline::new("1h", delay, None), Ok)?;
        self.refuse_strays(&timeline, if daily.is_some() { 24 } else { 1 })?;

        let periods = timeline.periods(&times)?;
        let all = span(&periods);
        let known = all.start + timeline.label_delay..all.end - timeline.label_delay;
        let ladder = if daily.is_some() { DAILY_WINDOWS } else { HOURLY_WINDOWS };
        let windows: Vec<Period> = ladder.into_iter().filter(|&window| 2 * window as usize <= known.len()).collect();
        let judged = known.start + windows.last().copied().unwrap_or(1)..known.end;
        let mut are_judged = Vec::with_capacity(self.rows);
        for (batch, _) in &self.batches {
            let labels = read_texts(batch.column(ColumnSet::locate_one(target, &header(batch)?)?), &Missing::default());
            // Only a float can fail to be text, and it is then a label.
            let has_label = |row| labels.as_ref().map_or(true, |labels| labels.get(row).is_some());
            let first = are_judged.len();
            are_judged
                .extend((0..batch.num_rows()).map(|row| judged.contains(&periods[first + row]) && has_label(row)));
        }
        if self.rows > 0 && !are_judged.contains(&true) {
            return Err(Reason::CannotFit
                .because("the rows span too short a time for any to have earlier labels, and a known one of its own")
                .in_column(&self.timing.column)
                .remedy("Give rows from well over twice the label delay"));
        }
        let batches = self.batches.into_iter().map(|(batch, _)| batch).collect();
        Ok(Log { timing: self.timing, timeline, windows, batches, are_judged })
    }

    /// A fit would refuse them, and they would leave no row to judge by.
    fn refuse_strays(&self, timeline: &Timeline, hours_a_period: Period) -> Result<()> {
        let mut census = PeriodCensus::default();
        for (hour, count) in &self.hours.0 {
            census.0.entry(hour.div_euclid(hours_a_period)).or_insert(*count);
        }
        let blame = |error: Error| error.in_column(&self.timing.column).remedy("Correct it, or leave those rows out");
        census.end(timeline, WHOLE).map(drop).map_err(blame)
    }

    /// Keeps the `most` rows that have the latest times. Among equal times, the later rows stay.
    fn keep_latest(&mut self, most: usize) -> Result<()> {
        if self.rows <= most {
            return Ok(());
        }
        let ranks = || self.batches.iter().flat_map(|(_, times)| times).map(|time| time.since_epoch()).zip(0usize..);
        let least = *ranks().collect::<Vec<_>>().select_nth_unstable(self.rows - most).1;
        let mut are_kept = ranks().map(|rank| rank >= least).collect::<Vec<_>>().into_iter();
        for (batch, times) in &mut self.batches {
            let are_kept: Vec<bool> = are_kept.by_ref().take(times.len()).collect();
            *times = times.iter().zip(&are_kept).filter_map(|(&time, &is_kept)| is_kept.then_some(time)).collect();
            *batch = filtered(batch, are_kept)?;
        }
        self.rows = most;
        Ok(())
    }
}

impl Log {
    /// The rows to judge features by, each batch with the rows' positions among all that are kept.
    pub fn judged(&self) -> impl Iterator<Item = Result<(RecordBatch, Vec<u64>)>> {
        self.batches.iter().scan(0, |first, batch| {
            let rows = std::mem::replace(first, *first + batch.num_rows())..*first;
            let positions = rows.clone().filter(|&row| self.are_judged[row]).map(|row| row as u64).collect();
            Some(filtered(batch, self.are_judged[rows].to_vec()).map(|batch| (batch, positions)))
        })
    }

    /// The spec's `[time]`.
    pub fn time_table(&self) -> Value {
        let label_delay = self.timeline.duration(self.timeline.label_delay);
        json!({"column": self.timing.column, "every": self.timeline.duration(1), "label_delay": label_delay})
    }

    /// Fits `spec` to all the kept rows, and gives each training feature of those at `positions`.
    pub fn rehearse(&self, mut spec: Value, positions: &[usize]) -> Result<Vec<Vec<f64>>> {
        spec["time"] = self.time_table();
        let mut fitter = Fitter::new(Blueprint::new(Spec::from_value(spec)?)?.cut_off(WHOLE)?, Settings::default());
        self.batches.iter().try_for_each(|batch| fitter.push(batch))?;
        let trained = fitter.finish()?;
        let mut wanted: Vec<(usize, usize)> = positions.iter().copied().zip(0..).collect();
        wanted.sort_unstable();
        let mut wanted = wanted.into_iter().peekable();
        let mut features = vec![vec![f64::NAN; positions.len()]; trained.plan().names().count()];
        let mut first = 0;
        for batch in trained.features(1 << 20) {
            let batch = batch?;
            while let Some((position, place)) = wanted.next_if(|&(position, _)| position < first + batch.rows()) {
                features
                    .iter_mut()
                    .zip(batch.row(position - first))
                    .for_each(|(feature, value)| feature[place] = value);
            }
            first += batch.rows();
        }
        Ok(features)
    }
}

fn filtered(batch: &RecordBatch, are_kept: Vec<bool>) -> Result<RecordBatch> {
    filter_record_batch(batch, &BooleanArray::from(are_kept)).context(Reason::InvalidData, "cannot sample the rows")
}
