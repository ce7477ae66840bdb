//! Decides which periods an update replaces and where the child's knowledge ends, or refuses it.

use std::ops::Range;

use jiff::Timestamp;

use crate::error::{Error, Reason, Result};
use crate::stats::{Cutoff, Horizon, Period, PeriodCensus};
use crate::steps::windows::History;

/// What a caller says of an update, besides its rows.
#[derive(Debug, Clone, Copy)]
pub struct UpdateRules {
    /// Where the periods to replace start. By default that is the first period that has a row.
    pub from: Option<Timestamp>,
    /// Where they end.
    pub cutoff: Cutoff,
    /// Whether the labels may fall further behind the rows. The rows then need no target column.
    pub rows_only: bool,
    /// Whether a period may be left with fewer rows or labels.
    pub force: bool,
}

/// What an update changes.
#[derive(Debug)]
pub(super) struct Reach {
    pub periods: Range<Period>,
    pub horizon: Horizon,
    /// Set if the rows start too early to be anything but a retry: the refusal, should they change something.
    pub unless_retry: Option<Error>,
}

impl Reach {
    /// That of rows with this `census`. `None` if they have no whole period.
    pub fn new(parent: &History, census: &PeriodCensus, has_labels: bool, rules: UpdateRules) -> Result<Option<Self>> {
        let timeline = &parent.timeline;
        let start = rules.from.map(|from| timeline.ceiling(from)).or(census.first());
        let Some((start, end)) = start.zip(census.end(timeline, rules.cutoff)?) else {
            return Err(refusal(
                "there are no rows",
                "To say that some periods had none, give both `--from` and `--until`",
            ));
        };
        if rules.from.zip(rules.cutoff.until).is_some_and(|(from, until)| from >= until) {
            return Err(refusal("`--from` is not before `--until`", "Correct one of them"));
        }
        if end <= start {
            return refuse_no_overlap(census, start, rules).map(|()| None);
        }
        refuse_gap(parent, start, rules)?;
        if !rules.force {
            let last = parent.horizon.rows_until - 1;
            rules.cutoff.refuse_far_future(timeline, census.last().unwrap_or(last).max(last))?;
        }

        let Horizon { rows_until, labels_until } = parent.horizon;
        let lag = rows_until - labels_until;
        let rows_until = rows_until.max(end);
        let labels_until = match rows_until - timeline.label_delay {
            known if !parent.reads_labels() => known,
            known if has_labels && start <= labels_until => labels_until.max(end.min(known)),
            _ => labels_until,
        };
        let horizon = Horizon { rows_until, labels_until };
        if let Some(error) = too_early(parent, census, start, rules) {
            // Running totals no longer say what each of their periods held.
            let is_comparable = start >= parent.oldest() || parent.tracks.iter().all(|track| !track.runs);
            if !is_comparable || end <= parent.serves_from {
                return Err(error);
            }
            return Ok(Some(Self { periods: start.max(parent.oldest())..end, horizon, unless_retry: Some(error) }));
        }
        if rows_until - labels_until > lag && !rules.rows_only {
            let held = timeline.name(labels_until);
            return Err(refusal(
                format_args!(
                    "the labels from {held} on would be left out, since the rows start at {}",
                    timeline.name(start)
                ),
                format_args!("Send the rows from {held}, or use `--rows-only` to let the labels fall behind"),
            ));
        }
        let reach = Self { periods: start..end, horizon, unless_retry: None };
        if !rules.force {
            reach.refuse_losses(parent, census, has_labels)?;
        }
        Ok(Some(reach))
    }

    fn refuse_losses(&self, parent: &History, census: &PeriodCensus, has_labels: bool) -> Result<()> {
        for (period, page) in parent.pages.range(self.periods.clone()) {
            let count = census.0.get(period).copied().unwrap_or_default();
            let (what, before, after) = match () {
                () if count.rows < page.rows => ("rows", page.rows, count.rows),
                () if has_labels && count.labels < page.labels => ("labels", page.labels, count.labels),
                () => continue,
            };
            return Err(refusal(
                format_args!(
                    "the period of {} would go from {before} {what} to {after}",
                    parent.timeline.name(*period)
                ),
                "Send whole periods, start later with `--from`, or use `--force`",
            ));
        }
        Ok(())
    }
}

/// Refuses bounds that leave out every row. Without any, the rows are only too new to make a whole period.
fn refuse_no_overlap(census: &PeriodCensus, start: Period, rules: UpdateRules) -> Result<()> {
    match (rules.from, rules.cutoff.until) {
        (Some(_), None) if census.last() < Some(start) => Err(refusal("every row is before `--from`", "Correct it")),
        (None, Some(_)) => Err(refusal("no row is in a whole period before `--until`", "Correct it")),
        _ => Ok(()),
    }
}

fn too_early(parent: &History, census: &PeriodCensus, start: Period, rules: UpdateRules) -> Option<Error> {
    let name = |period| parent.timeline.name(period);
    // Labels that have fallen behind can always catch up.
    let earliest =
        if parent.reads_labels() { parent.serves_from.min(parent.horizon.labels_until) } else { parent.serves_from };
    (start < earliest).then(|| {
        let row = census.0.get(&start).and_then(|count| count.first_row).filter(|_| rules.from.is_none());
        let error = refusal(
            format_args!(
                "{} is before {}, the earliest period that this version can replace",
                name(start),
                name(earliest)
            ),
            "Start later with `--from`, or fit again",
        );
        row.into_iter().fold(error, Error::at_row)
    })
}

fn refuse_gap(parent: &History, start: Period, rules: UpdateRules) -> Result<()> {
    let name = |period| parent.timeline.name(period);
    let rows_until = parent.horizon.rows_until;
    if start > rows_until && rules.from.is_none() {
        return Err(refusal(
            format_args!("the version's rows end at {}, and these start at {}", name(rows_until), name(start)),
            format_args!("Send the periods between, or if they had no rows, say so with `--from` {}", name(rows_until)),
        ));
    }
    Ok(())
}

fn refusal(problem: impl std::fmt::Display, remedy: impl std::fmt::Display) -> Error {
    Reason::InvalidData.because(problem).remedy(remedy)
}
