//! Takes in an update's rows, and makes its pages.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use rayon::prelude::*;

use super::reach::{Reach, UpdateRules};
use super::updated::Updated;
use crate::artifact::Artifact;
use crate::error::{Reason, Result, first_error};
use crate::fit::{BLOCK_ROWS, LabelReader, Settings, leave_out_unlabelled, read_weights};
use crate::frame::{Code, Coder, ColumnSet, Dictionary, ValueType, header, key_among, loose_name};
use crate::memory::Lease;
use crate::stats::{Period, PeriodCensus, PeriodCount, Rows, Summary};
use crate::steps::windows::{History, Page, PeriodSums, Sums, Track};
use crate::transform::{Lexicon, Plan, Routine, ValueId, cut};

/// What a key takes in a page and its bytes, roughly, for each byte of its sums.
const PAGE_FACTOR: usize = 6;

/// An update in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
pub struct Updater {
    parent: Artifact,
    history: Arc<History>,
    rules: UpdateRules,
    settings: Settings,
    /// Reads only what the windows add up.
    reader: Plan,
    /// By track: what computes its key, time and value, and their sums.
    tracks: Vec<(Routine, PeriodSums)>,
    /// By category input: the keys that training lacked.
    newcomers: Vec<Option<Box<Dictionary>>>,
    /// Those of the inputs that a track's key is made from, by period. Pages list them, so that their other
    /// spellings are matched later.
    ingredients: BTreeMap<Period, BTreeSet<(usize, Code)>>,
    /// Set by the first batch: a reader if it has the target column, and some window needs it.
    labels: Option<Option<LabelReader>>,
    census: PeriodCensus,
    rows: usize,
    /// The batches so far, if their features are wanted.
    kept: Option<Vec<RecordBatch>>,
    kept_bytes: usize,
    lease: Lease,
}

impl Updater {
    /// The columns that an update of `plan` reads, and how. The target's, and any weight's, come last.
    pub fn columns(plan: &Plan) -> Result<Vec<(String, ValueType)>> {
        let spec = plan.fit().spec();
        let labels =
            spec.target().into_iter().chain(spec.weight_column().map(|name| (name.to_owned(), ValueType::Number)));
        let reads_labels = history_of(plan)?.reads_labels();
        Ok(reader_of(plan)?.columns().into_iter().chain(labels.filter(|_| reads_labels)).collect())
    }

    /// Starts with no rows.
    pub fn new(parent: Artifact, rules: UpdateRules, settings: Settings) -> Result<Self> {
        let history = history_of(parent.plan())?.clone();
        let graph = &parent.plan().fit().graph;
        let start = |(values, track): (Vec<ValueId>, &Track)| {
            (Routine::new(graph, &values), PeriodSums::new(track.measure, history.timeline))
        };
        Ok(Self {
            reader: reader_of(parent.plan())?,
            tracks: summed_values(parent.plan()).into_iter().zip(&*history.tracks).map(start).collect(),
            newcomers: graph.inputs[ValueType::Category].iter().map(|_| None).collect(),
            ingredients: BTreeMap::new(),
            labels: None,
            census: PeriodCensus::default(),
            rows: 0,
            kept: None,
            kept_bytes: 0,
            lease: settings.job.lease(),
            parent,
            history,
            rules,
            settings,
        })
    }

    /// Holds the rows in memory too, for [`Updated::features`].
    pub fn with_features(self) -> Self {
        Self { kept: Some(Vec::new()), ..self }
    }

    /// Takes in the next rows. After an error the updater is of no further use.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.labels.is_none() {
            self.labels = Some(self.start_labels(batch)?);
        }
        if let Some(kept) = &mut self.kept {
            let bytes = batch.columns().iter().map(|cells| cells.to_data().get_slice_memory_size().unwrap_or_default());
            self.kept_bytes += bytes.sum::<usize>();
            kept.push(batch.clone());
        }
        // A batch without rows is read too, so that a wrong column is named.
        for rows in cut(0..batch.num_rows(), 8 * BLOCK_ROWS).chain((batch.num_rows() == 0).then_some(0..0)) {
            self.settings.job.cancel().check()?;
            let read = self.settings.clone().compute(|| self.read(&batch.slice(rows.start, rows.len())));
            read.map_err(|error| error.after_rows(self.rows))?;
            self.rows += rows.len();
            self.make_room(1)?;
        }
        Ok(())
    }

    /// Makes the child, unless the rules refuse it.
    pub fn finish(mut self) -> Result<Updated> {
        let has_labels = matches!(self.labels, Some(Some(_)));
        let time = self.reader.fit().spec.time.as_ref().map_or("", |time| &time.column);
        let mut reach =
            Reach::new(&self.history, &self.census, has_labels, self.rules).map_err(|error| error.in_column(time))?;
        let unless_retry =
            reach.as_mut().and_then(|reach| reach.unless_retry.take()).map(|error| error.in_column(time));
        self.make_room(PAGE_FACTOR)?;
        let mut history = History::clone(&self.history);
        if let Some(reach) = reach {
            self.settings.clone().compute(|| self.replace(&mut history, reach, has_labels))?;
        }

        let plan = self.parent.plan();
        let backtest = self.kept.map(|rows| plan.with_history(history.clone()).map(|plan| (plan, rows))).transpose()?;
        let is_same = history.horizon == self.history.horizon
            && history.pages.keys().eq(self.history.pages.keys())
            && history.pages.values().zip(self.history.pages.values()).all(|(new, old)| Arc::ptr_eq(new, old));
        let artifact = match (is_same, unless_retry) {
            (true, _) => self.parent,
            (false, Some(refusal)) => return Err(refusal),
            (false, None) => self.settings.compute(|| history.retire().and_then(|()| self.parent.updated(history)))?,
        };
        Ok(Updated { artifact, backtest, _lease: self.lease })
    }

    fn make_room(&mut self, factor: usize) -> Result<()> {
        let keys = self.newcomers.iter().flatten().map(|keys| keys.bytes());
        let sums: usize = self.tracks.iter().map(|(_, sums)| sums.bytes()).chain(keys).sum();
        self.lease.resize(self.kept_bytes + sums, (factor - 1) * sums)
    }

    fn start_labels(&self, batch: &RecordBatch) -> Result<Option<LabelReader>> {
        let fit = self.reader.fit();
        let Some((target, outcome)) =
            fit.spec.target.as_ref().zip(fit.outcome.as_ref()).filter(|_| self.history.reads_labels())
        else {
            return Ok(None);
        };
        let names = header(batch)?;
        if self.rules.rows_only && !names.iter().any(|name| loose_name(name) == loose_name(&target.column)) {
            return Ok(None);
        }
        ColumnSet::locate_one(&target.column, &names).map_err(|error| error.remedy("Add it, or use `--rows-only`"))?;
        Ok(Some(LabelReader::after_training(target, outcome)?.allowing_missing()))
    }

    /// Each row's label, which is NaN if it has none, and its weight if they have any.
    fn read_labels(&mut self, batch: &RecordBatch) -> Result<(Vec<f64>, Vec<f64>)> {
        let spec = &self.reader.fit().spec;
        let (Some(Some(reader)), Some(target)) = (&mut self.labels, spec.target_column()) else {
            return Ok((vec![f64::NAN; batch.num_rows()], Vec::new()));
        };
        let cells = |name| ColumnSet::locate_one(name, &header(batch)?).map(|position| batch.column(position));
        let labels = reader.read_labels(cells(target)?, &self.reader.missing)?;
        let weights = spec.weight_column().map(|name| read_weights(cells(name)?, &self.reader.missing, name));
        Ok((labels, weights.transpose()?.unwrap_or_default()))
    }

    fn read(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut labels, mut weights) = self.read_labels(batch)?;
        let mut lexicons = lexicons(&self.reader, &mut self.newcomers);
        let read = self.reader.read(batch, &mut lexicons)?;
        let evaluator = self.reader.fit().evaluator(&read);
        let columns = self.tracks.iter().map(|(routine, _)| evaluator.columns(routine, 0..batch.num_rows()));
        let columns = columns.collect::<Result<Vec<_>>>()?;

        let time = self.reader.fit().spec.time.as_ref().map_or("", |time| &time.column);
        let periods = self.history.timeline.periods(columns[0][1].times()).map_err(|error| error.in_column(time))?;
        if let Some(row) =
            periods.iter().position(|&period| period < self.history.serves_from).filter(|_| self.kept.is_some())
        {
            return Err(self.history.too_early(periods[row]).in_column(time).at_row(row));
        }
        self.census.add(self.rows, &periods, &labels);
        leave_out_unlabelled(&mut labels, &mut weights);
        for ((_, sums), columns) in self.tracks.iter_mut().zip(&columns) {
            sums.accumulate(&Rows { columns, labels: &labels, weights: &weights, ..Rows::default() })?;
        }
        for (input, codes) in read.inputs.codes.iter().enumerate() {
            if self.reader.is_open(input) && self.history.tracks.iter().all(|track| track.input != input) {
                let known = self.reader.fit().dictionaries[input].size() as Code;
                for (&code, &period) in codes.iter().zip(&periods).filter(|&(&code, _)| code >= known) {
                    self.ingredients.entry(period).or_default().insert((input, code));
                }
            }
        }
        drop(columns);
        self.newcomers = lexicons.into_iter().map(|lexicon| lexicon.newcomers).collect();
        Ok(())
    }

    /// Replaces the periods that the update reaches. One whose rows are the same keeps its page.
    fn replace(
        &mut self,
        history: &mut History,
        Reach { periods, horizon, .. }: Reach,
        has_labels: bool,
    ) -> Result<()> {
        history.horizon = horizon;
        self.tracks.iter_mut().for_each(|(_, sums)| sums.settle());
        let earlier_labels = if has_labels { BTreeMap::new() } else { self.earlier_labels(periods.clone())? };
        let dictionaries = &self.reader.fit().dictionaries;
        let key_of = |input: usize, code| {
            key_among(&dictionaries[input], self.newcomers[input].as_deref(), code).unwrap_or_default()
        };
        let page = |(&period, count): (&Period, &PeriodCount)| {
            let earlier = self.history.pages.get(&period);
            let sums = |(at, track): (usize, &Track)| match track.measure.reads_labels() {
                true if !has_labels => earlier_labels.get(&(period, at)),
                true if !history.holds_labels_of(period) => None,
                _ => self.tracks[at].1.by_period().get(&period).map(|sums| &**sums),
            };
            let sums: Vec<_> = history.tracks.iter().enumerate().map(sums).collect();
            let mut also: BTreeMap<usize, Vec<Code>> = BTreeMap::new();
            for &(input, code) in self.ingredients.get(&period).into_iter().flatten() {
                also.entry(input).or_default().push(code);
            }
            let mut page = Page::of(&history.tracks, &sums, also, &key_of)?;
            page.rows = count.rows;
            page.labels = match has_labels {
                true => count.labels * u64::from(history.holds_labels_of(period)),
                false => earlier.map_or(0, |earlier| earlier.labels),
            };
            let same = earlier.filter(|earlier| earlier.is_like(&page, &history.tracks));
            Ok((period, same.cloned().unwrap_or_else(|| Arc::new(page))))
        };
        let counts: Vec<_> = self.census.0.range(periods.clone()).collect();
        let pages = first_error(counts.into_par_iter().map(page).collect())?;
        history.pages.retain(|period, _| !periods.contains(period));
        history.pages.extend(pages);
        Ok(())
    }

    /// The parent's sums of labels in these `periods`, by period and track, for rows that come without any.
    fn earlier_labels(&mut self, periods: Range<Period>) -> Result<BTreeMap<(Period, usize), Sums>> {
        let mut lexicons = lexicons(&self.reader, &mut self.newcomers);
        let mut earlier = BTreeMap::new();
        for (&period, page) in self.history.pages.range(periods) {
            for (at, track) in self.history.tracks.iter().enumerate().filter(|(_, track)| track.measure.reads_labels())
            {
                let sums = page.sums(at, track, |key| lexicons[track.input].code_of_canonical(key))?;
                earlier.extend(sums.map(|sums| ((period, at), sums)));
            }
        }
        self.newcomers = lexicons.into_iter().map(|lexicon| lexicon.newcomers).collect();
        Ok(earlier)
    }
}

fn history_of(plan: &Plan) -> Result<&Arc<History>> {
    plan.fit().history().ok_or_else(|| {
        let error = Reason::InvalidRequest.because("the version has no windows, so there is nothing to update");
        error.remedy("Fit a spec that has [time], with a `target` or `aggregate` step")
    })
}

/// For each track, its key, its time and any value.
fn summed_values(plan: &Plan) -> Vec<Vec<ValueId>> {
    plan.fit().graph.tracked().into_iter().map(|(_, node, _)| [&node.reads[..], &node.learned_from].concat()).collect()
}

fn reader_of(plan: &Plan) -> Result<Plan> {
    let graph = &plan.fit().graph;
    let mut values = graph.tracked().into_iter().flat_map(|(_, node, _)| &node.learned_from);
    if values.any(|&value| graph.kind(value) != Some(ValueType::Number)) {
        return Err(Reason::Damaged.because("the fit's windows add up something that is not a number"));
    }
    plan.for_values(&summed_values(plan).concat())
}

/// The coders of `plan`, which take over the `newcomers` so far.
fn lexicons<'a>(plan: &'a Plan, newcomers: &mut [Option<Box<Dictionary>>]) -> Vec<Lexicon<'a>> {
    let resume =
        |(lexicon, newcomers): (Lexicon<'a>, &mut Option<_>)| Lexicon { newcomers: newcomers.take(), ..lexicon };
    plan.coders().into_iter().zip(newcomers).map(resume).collect()
}
