//! All that a version's windows read: the pages of its latest periods, and running totals of the earlier ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::measure::Track;
use super::page::{KeyOf, Page};
use super::running;
use super::sums::PeriodSums;
use crate::error::{Error, Reason, Result, first_error};
use crate::frame::{Dictionary, has_only_truths, several_spellings};
use crate::stats::{Horizon, Period, PeriodCensus, Timeline};

/// The sums by key and period that one version holds. Versions share its pages.
#[derive(Debug, Clone)]
pub struct History {
    pub(crate) timeline: Timeline,
    pub(crate) horizon: Horizon,
    /// The earliest period whose rows it can serve.
    pub(crate) serves_from: Period,
    pub(crate) tracks: Arc<[Track]>,
    /// Those of the periods that have rows.
    pub(crate) pages: BTreeMap<Period, Arc<Page>>,
    /// See [`running`].
    pub(crate) totals: Vec<Arc<Page>>,
}

impl History {
    /// One that holds nothing yet.
    pub(crate) fn new(timeline: Timeline, horizon: Horizon, tracks: Arc<[Track]>) -> Self {
        let serves_from = horizon.rows_until - timeline.hold;
        Self { timeline, horizon, serves_from, tracks, pages: BTreeMap::new(), totals: Vec::new() }
    }

    /// Takes in a fit's rows, which have these `summaries` by track.
    pub(crate) fn fill(&mut self, summaries: &[&PeriodSums], census: &PeriodCensus, key_of: &KeyOf<'_>) -> Result<()> {
        let oldest = self.oldest();
        let held: Vec<_> = census.0.range(oldest..self.horizon.rows_until).collect();
        let pages = held.into_par_iter().map(|(&period, count)| {
            let sums: Vec<_> =
                summaries.iter().map(|summary| summary.by_period().get(&period).map(|sums| &**sums)).collect();
            let labels = if self.holds_labels_of(period) { count.labels } else { 0 };
            Ok((
                period,
                Arc::new(Page { rows: count.rows, labels, ..Page::of(&self.tracks, &sums, BTreeMap::new(), key_of)? }),
            ))
        });
        self.pages = first_error(pages.collect())?.into_iter().collect();

        let add_up = |(track, summary): (&Track, &&PeriodSums)| {
            track
                .runs
                .then(|| running::add_up(track.measure, summary.by_period().range(..oldest).map(|(_, sums)| &**sums)))
        };
        let totals: Vec<_> = self.tracks.par_iter().zip(summaries).map(add_up).collect();
        let page =
            Page::of(&self.tracks, &totals.iter().map(Option::as_ref).collect::<Vec<_>>(), BTreeMap::new(), key_of)?;
        self.totals.extend((page.size() > 0).then(|| Arc::new(page)));
        Ok(())
    }

    /// Refuses pages that do not suit its tracks or its horizon.
    pub(crate) fn check(&self) -> Result<()> {
        let Horizon { rows_until, labels_until } = self.horizon;
        let is_sound = rows_until.unsigned_abs().max(labels_until.unsigned_abs()) < 1 << 28
            && labels_until <= rows_until - self.timeline.label_delay
            && self.all_pages().all(|page| page.suits(&self.tracks));
        is_sound.then_some(()).ok_or_else(|| Reason::Damaged.because("the version's history does not match its fit"))
    }

    /// How its periods are cut.
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// Where its rows and its labels end.
    pub fn horizon(&self) -> Horizon {
        self.horizon
    }

    /// The earliest period whose rows it can serve.
    pub fn serves_from(&self) -> Period {
        self.serves_from
    }

    /// Whether any window reads labels.
    pub fn reads_labels(&self) -> bool {
        self.tracks.iter().any(|track| track.measure.reads_labels())
    }

    /// Roughly the memory of its pages, which its relatives may share.
    pub fn bytes(&self) -> usize {
        self.all_pages().map(|page| page.bytes()).sum()
    }

    /// By how many periods the windows of a row in `period` end short of where they should.
    pub fn shortfall(&self, period: Period) -> Period {
        let labels_lag = self.horizon.rows_until - self.timeline.label_delay - self.horizon.labels_until;
        (period - self.horizon.rows_until + if self.reads_labels() { labels_lag } else { 0 }).max(0)
    }

    /// The error for a row in a `period` before those that it serves.
    pub(crate) fn too_early(&self, period: Period) -> Error {
        Reason::InvalidValue
            .because(format_args!(
                "is before {}, the earliest that this version can serve",
                self.timeline.name(self.serves_from)
            ))
            .with_value(self.timeline.name(period))
            .remedy("Use an earlier version, or take training features from the fit")
    }

    pub(crate) fn holds_labels_of(&self, period: Period) -> bool {
        self.reads_labels() && period < self.horizon.labels_until
    }

    /// The running totals, and then the periods in order.
    pub(crate) fn all_pages(&self) -> impl DoubleEndedIterator<Item = &Arc<Page>> {
        self.totals.iter().chain(self.pages.values())
    }

    /// The oldest period that some row's window needs by itself.
    pub(crate) fn oldest(&self) -> Period {
        let start = |track: &Track| match track.measure.reads_labels() {
            true => (self.serves_from - self.timeline.label_delay).min(self.horizon.labels_until) - track.longest,
            false => self.serves_from - track.longest,
        };
        self.tracks.iter().map(start).min().unwrap_or(self.serves_from)
    }

    /// Lets go of the periods that it no longer has to serve, and with them of keys that have left every window.
    pub(crate) fn retire(&mut self) -> Result<()> {
        self.serves_from = self.horizon.rows_until - self.timeline.hold;
        let held = self.pages.split_off(&self.oldest());
        let retiring: Vec<_> = std::mem::replace(&mut self.pages, held).into_values().collect();
        running::retire(&mut self.totals, &retiring, &self.tracks)
    }

    /// Lists the cells of `key`, or of all the keys, that windows which end before `end` need on the track at this place.
    pub(super) fn gather(
        &self,
        at: usize,
        key: Option<&str>,
        end: Period,
        periods: &mut Vec<Period>,
        cells: &mut Vec<f64>,
    ) {
        let track = &self.tracks[at];
        let start = if track.runs { Period::MIN } else { end - track.longest };
        let earlier = running::total(&self.totals, at, track, key).map(|cell| (Period::MIN, cell));
        let held =
            self.pages.range(start..end).filter_map(|(&period, page)| Some((period, page.cell(at, track, key)?)));
        periods.clear();
        cells.clear();
        for (period, cell) in earlier.into_iter().chain(held) {
            periods.push(period);
            cells.extend_from_slice(cell);
        }
    }

    /// Whether it has this `key` of a category input.
    pub(crate) fn has(&self, input: usize, key: &str) -> bool {
        self.all_pages().rev().filter_map(|page| page.keys.get(&input)).any(|keys| keys.dictionary.find(key).is_some())
    }

    /// Whether it has rows that lack their key in a category input.
    pub(crate) fn has_missing(&self, input: usize) -> bool {
        let mut tracks = self.tracks.iter().enumerate().filter(|(_, track)| track.input == input);
        tracks.any(|(at, track)| self.all_pages().any(|page| page.cell(at, track, Some("")).is_some()))
    }

    /// As [`Respeller::respell`](crate::frame::Respeller::respell), among the keys of a category input that
    /// has these `training` categories.
    pub(crate) fn respell(
        &self,
        input: usize,
        training: &Dictionary,
        key: &str,
        is_typed_number: bool,
    ) -> Result<Option<&str>> {
        if self.has(input, key) {
            return Ok(None);
        }
        let keys = || self.all_pages().filter_map(|page| page.keys.get(&input));
        let are_truths = has_only_truths(training) && keys().all(|keys| has_only_truths(&keys.dictionary));
        let found = keys().filter_map(|keys| keys.respeller(are_truths).respell(key, is_typed_number).transpose());
        let spellings: BTreeSet<&str> = found.collect::<Result<_>>()?;
        match spellings.len() {
            2.. if is_typed_number => Err(several_spellings(key, spellings)),
            count => Ok(spellings.first().copied().filter(|_| count == 1)),
        }
    }
}
