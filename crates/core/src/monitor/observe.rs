//! Records the distribution of a split, without keeping its rows.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use twox_hash::XxHash3_128;

use super::windows::Labels;
use crate::error::Result;
use crate::fit::{BLOCK_ROWS, Evictable, LabelReader, Settings, Spill, SpillColumn, read_weights_of};
use crate::frame::{Code, Column, ColumnSet, Dictionary, header, loose_name};
use crate::memory::Lease;
use crate::stats::{CategoryProfile, Distribution, LabelSums, TargetProfile};
use crate::steps::target_encoding::TargetEncoding;
use crate::transform::{Plan, ValueId};

/// The most cells read at a time. A few bytes of nulls or bits can stand for many numbers.
const READ_CELLS: usize = 1 << 21;

/// An observation in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
///
/// Memory grows with the categories, never with the rows.
pub struct Observer<'a> {
    plan: &'a Plan,
    settings: Settings,
    /// The training categories, and then the split's own. Relatives thus give the same rows the same codes.
    dictionaries: Vec<Dictionary>,
    /// Set by the first batch: a reader if it has the target column.
    labels: Option<Option<LabelReader>>,
    block: UncountedRows,
    distribution: Distribution,
    fingerprint: XxHash3_128,
    /// One for each text or time input. Their counts are whole numbers, so they need not wait for a block.
    other_fingerprints: BTreeMap<ValueId, XxHash3_128>,
    lease: Lease,
}

/// Rows that are still to be counted. Fixed blocks keep batch sizes out of the rounding and the
/// fingerprint. One of many columns is too large for memory, and spills as a fit's rows do.
struct UncountedRows {
    spill: Spill,
    rows: usize,
    numbers: Vec<SpillColumn<f64>>,
    codes: Vec<SpillColumn<Code>>,
    /// NaN for a row without one.
    labels: Vec<f64>,
    weights: Vec<f64>,
}

/// A finished observation.
#[derive(Debug)]
pub struct Observation {
    /// What was recorded.
    pub distribution: Distribution,
    /// The same for the same rows in the same order, whatever their format.
    pub fingerprint: u128,
}

impl UncountedRows {
    fn new(training: &Distribution, settings: &Settings) -> Self {
        Self {
            spill: Spill::new(settings, training.numbers.len() + training.categories.len()),
            rows: 0,
            numbers: training.numbers.iter().map(|_| SpillColumn::default()).collect(),
            codes: training.categories.iter().map(|_| SpillColumn::default()).collect(),
            labels: Vec::new(),
            weights: Vec::new(),
        }
    }

    fn overhead(&self) -> usize {
        self.numbers.iter().map(Evictable::overhead).chain(self.codes.iter().map(Evictable::overhead)).sum()
    }

    fn evict(&mut self) -> Result<()> {
        self.numbers.iter_mut().try_for_each(|column| column.evict(&self.spill))?;
        self.codes.iter_mut().try_for_each(|column| column.evict(&self.spill))
    }
}

impl<'a> Observer<'a> {
    /// Starts with no rows, once there is room for a copy of the training categories.
    pub fn new(plan: &'a Plan, settings: Settings) -> Result<Self> {
        let fit = plan.fit();
        let copy_bytes = |(dictionary, column): (&Arc<Dictionary>, &CategoryProfile)| {
            dictionary.bytes().div_ceil(dictionary.size()) * column.training_codes()
        };
        let copies: usize = fit.dictionaries.iter().zip(&fit.training.categories).map(copy_bytes).sum();
        let lease = settings.job.need(copies + fit.training.bytes())?;
        let copy = |(dictionary, column): (&Arc<Dictionary>, &CategoryProfile)| match column.training_codes() {
            all if all == dictionary.size() => Ok(Dictionary::clone(dictionary)),
            some => Dictionary::of(dictionary.keys().take(some)),
        };
        Ok(Self {
            plan,
            dictionaries: fit.dictionaries.iter().zip(&fit.training.categories).map(copy).collect::<Result<_>>()?,
            labels: None,
            block: UncountedRows::new(&fit.training, &settings),
            distribution: fit.training.blank(),
            fingerprint: XxHash3_128::new(),
            other_fingerprints: BTreeMap::new(),
            lease,
            settings,
        })
    }

    /// Takes in the next rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.labels.is_none() {
            self.labels = Some(self.start_labels(batch)?);
        }
        let settings = self.settings.clone();
        let most_rows = (READ_CELLS / self.width()).max(1);
        let mut first = 0;
        loop {
            settings.job.cancel().check()?;
            let rows = (BLOCK_ROWS - self.block.rows).min(batch.num_rows() - first).min(most_rows);
            self.make_room(rows)?;
            settings.compute(|| self.take_in(&batch.slice(first, rows)))?;
            first += rows;
            if first == batch.num_rows() {
                return self.make_room(0);
            }
        }
    }

    /// The distribution of all the rows. The job holds its memory from then on.
    pub fn finish(mut self) -> Result<Observation> {
        self.settings.clone().compute(|| self.count_block())?;
        let Self { plan, dictionaries, mut distribution, mut fingerprint, other_fingerprints, mut lease, .. } = self;
        if distribution.labelled_rows() == 0 {
            distribution.target = None;
            distribution.windows.clear();
            distribution.forget_label_sums();
        }
        let training = &plan.fit().training;
        let _extras = self.settings.job.estimate(dictionaries.iter().map(Dictionary::stored_bytes).sum())?;
        for ((column, training), dictionary) in
            distribution.categories.iter_mut().zip(&training.categories).zip(dictionaries)
        {
            dictionary.keys().skip(training.training_codes()).try_for_each(|key| column.extra.push(key).map(drop))?;
        }
        lease.resize(2 * distribution.bytes(), 0)?;
        let mut whole = training.blank();
        whole.absorb(&distribution)?;
        drop(distribution);
        for key in whole.categories.iter().flat_map(|column| column.extra.iter()) {
            fingerprint.write(key.as_bytes());
            fingerprint.write(&[0xFF]);
        }
        other_fingerprints.values().for_each(|column| fingerprint.write(&column.finish_128().to_le_bytes()));
        lease.resize(whole.bytes(), 0)?;
        lease.keep();
        Ok(Observation { distribution: whole, fingerprint: fingerprint.finish_128() })
    }

    fn width(&self) -> usize {
        (self.block.numbers.len() + self.block.codes.len()).max(1)
    }

    /// Waits for room to read so many more `rows`, and to count all that have been read.
    fn make_room(&mut self, rows: usize) -> Result<()> {
        let mut needed = self.distribution.fixed_bytes();
        let mut estimated = self.block.overhead() + rows * self.width() * size_of::<f64>();
        let columns = self.distribution.categories.iter().zip(&self.plan.fit().training.categories);
        for (dictionary, (column, training)) in self.dictionaries.iter().zip(columns) {
            // A table that grows is copied.
            let cell = size_of::<u64>() + column.labels.as_ref().map_or(0, LabelSums::cell_bytes);
            needed += dictionary.bytes() + 2 * dictionary.size() * cell;
            // Rows that have had only the training categories are not refused for what they might add.
            let growth = if dictionary.size() > training.training_codes() { &mut needed } else { &mut estimated };
            *growth += dictionary.bytes_after(rows).saturating_sub(dictionary.bytes());
        }
        if self.lease.try_resize(needed, estimated) {
            return Ok(());
        }
        self.block.evict()?;
        self.lease.resize(needed, estimated)
    }

    fn start_labels(&mut self, batch: &RecordBatch) -> Result<Option<LabelReader>> {
        let fit = self.plan.fit();
        let (Some(target), Some(outcome)) = (&fit.spec.target, &fit.outcome) else { return Ok(None) };
        if !header(batch)?.iter().any(|name| loose_name(name) == loose_name(&target.column)) {
            return Ok(None);
        }
        self.distribution.target = fit.training.target.as_ref().map(TargetProfile::blank);
        self.distribution.windows = self.plan.blank_scores(outcome);
        for node in &fit.graph.nodes {
            if let (Some(category), Some(_)) = (node.category(), TargetEncoding::of(&*node.state)) {
                self.distribution.categories[category].labels = Some(LabelSums::new(outcome, 0));
            }
        }
        LabelReader::after_training(target, outcome).map(|reader| Some(reader.allowing_missing()))
    }

    /// Adds `batch` to the block, which has room for it, and counts the block if that fills it.
    fn take_in(&mut self, batch: &RecordBatch) -> Result<()> {
        let before = self.distribution.rows as usize + self.block.rows;
        self.read(batch).map_err(|error| error.after_rows(before))?;
        if self.block.rows == BLOCK_ROWS { self.count_block() } else { Ok(()) }
    }

    fn read(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut coders: Vec<_> = self.dictionaries.iter_mut().collect();
        let read = self.plan.read(batch, &mut coders)?;
        let UncountedRows { spill, rows, numbers, codes, labels, weights } = &mut self.block;
        if let (Some(Some(reader)), Some(column)) = (&mut self.labels, self.plan.fit().spec.target_column()) {
            let cells = batch.column(ColumnSet::locate_one(column, &header(batch)?)?);
            let values = reader.read_labels(cells, &self.plan.missing)?;
            let first = weights.len();
            if let Some(name) = self.plan.fit().spec.weight_column() {
                let position = ColumnSet::locate_one(name, &header(batch)?).map_err(|error| {
                    error.remedy("Labels need their weights. Add the column, or leave out the target")
                })?;
                weights.extend(read_weights_of(&values, batch.column(position), &self.plan.missing, name)?);
            }
            let new = Labels { values: &values, weights: &weights[first..] };
            self.plan.score_windows(&read, new, &mut self.distribution.windows)?;
            labels.extend(values);
        }
        let inputs = read.into_inputs();
        self.distribution.add_traits(&inputs);
        for (value, column) in &inputs.others {
            fingerprint_other(self.other_fingerprints.entry(*value).or_default(), column);
        }
        *rows += inputs.rows;
        numbers.iter_mut().zip(inputs.numbers).try_for_each(|(column, values)| column.append(values, spill))?;
        codes.iter_mut().zip(inputs.codes).try_for_each(|(column, codes)| column.append(codes, spill))
    }

    /// Counts the block a column at a time, and starts another.
    fn count_block(&mut self) -> Result<()> {
        let next = UncountedRows::new(&self.distribution, &self.settings);
        let UncountedRows { spill, rows, numbers, codes, labels, weights } = std::mem::replace(&mut self.block, next);
        self.distribution.rows += rows as u64;
        for (profile, column) in self.distribution.numbers.iter_mut().zip(numbers) {
            let values = column.all(&spill)?;
            profile.add(&values);
            fingerprint_numbers(&mut self.fingerprint, values);
        }
        fingerprint_numbers(&mut self.fingerprint, Cow::Borrowed(&labels));
        fingerprint_numbers(&mut self.fingerprint, Cow::Borrowed(&weights));
        let labelled: Vec<usize> = (0..labels.len()).filter(|&row| !labels[row].is_nan()).collect();
        let labels: Vec<f64> = labelled.iter().map(|&row| labels[row]).collect();
        // The sums of a spec with `[time]` take weights even where it names no column of them.
        let weights: Vec<f64> = labelled.iter().map(|&row| weights.get(row).copied().unwrap_or(1.0)).collect();
        self.distribution.target.iter_mut().for_each(|target| target.add(&labels));
        for ((profile, dictionary), column) in
            self.distribution.categories.iter_mut().zip(&self.dictionaries).zip(codes)
        {
            let codes = column.all(&spill)?;
            profile.counts.by_code.resize(dictionary.size(), 0);
            profile.counts.add(codes.iter().copied());
            if let Some(sums) = &mut profile.labels {
                sums.grow(dictionary.size());
                sums.add(labelled.iter().map(|&row| codes[row] as usize), &labels, &weights);
            }
            self.fingerprint.write(bytemuck::cast_slice(&codes));
        }
        Ok(())
    }
}

/// Every NaN counts as the same one.
fn fingerprint_numbers(fingerprint: &mut XxHash3_128, mut values: Cow<'_, [f64]>) {
    if values.iter().any(|x| x.is_nan()) {
        values.to_mut().iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f64::NAN);
    }
    fingerprint.write(bytemuck::cast_slice(&values));
}

/// Each text ends in one of two bytes that UTF-8 never holds, which tells missing from blank.
fn fingerprint_other(fingerprint: &mut XxHash3_128, column: &Column<'_>) {
    let Column::Texts(texts) = column else { return fingerprint.write(bytemuck::cast_slice(column.times())) };
    for text in texts.iter() {
        fingerprint.write(text.unwrap_or_default().as_bytes());
        fingerprint.write(&[0xFE + u8::from(text.is_some())]);
    }
}
