//! The training rows, read once and kept for every pass.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::calendar::Calendar;
use super::labels::leave_out_unlabelled;
use super::settings::Settings;
use super::spill::{Evictable, Spill, SpillColumn, SpillTexts};
use super::survey::Unsettled;
use crate::error::Result;
use crate::frame::{Code, Column, Dictionary, Time, ValueType};
use crate::memory::Lease;
use crate::stats::{Exchange, Moments, Period};
use crate::steps::{Kernel, Sequence};
use crate::transform::{Graph, Source, ValueId};

/// Every input of the training rows, indexed as the graph indexes them.
pub(super) struct Table {
    pub spill: Spill,
    /// That of everything in the fit but the rows that could spill.
    lease: Lease,
    pub rows: usize,
    /// Set if these rows are one partition of many.
    pub exchange: Option<Arc<Exchange>>,
    /// Set until partitions have agreed on their codes.
    pub unsettled: Option<Unsettled>,
    /// The rows of all the partitions that are known of.
    pub all_rows: usize,
    pub numbers: Vec<SpillColumn<f64>>,
    pub categories: Vec<SpillColumn<Code>>,
    /// Those of the categories, once all the rows have been read.
    pub dictionaries: Vec<Arc<Dictionary>>,
    pub texts: Vec<SpillTexts>,
    pub times: Vec<SpillColumn<Time>>,
    /// Those that are known without a pass.
    pub moments: HashMap<ValueId, Moments>,
    /// A class's code, or a continuous target's value.
    pub labels: Option<SpillColumn<f64>>,
    /// The label of each class's code. Classes are numbered as they are met, and sorted later.
    pub class_labels: Vec<f64>,
    pub weights: Option<SpillColumn<f64>>,
    pub folds: Option<SpillColumn<u8>>,
    /// With `[time]`, each row's period.
    pub periods: Option<SpillColumn<Period>>,
    /// With `[time]`, once all the rows have been counted.
    pub calendar: Option<Calendar>,
    /// By node.
    pub training_kernels: Vec<Option<Box<dyn Kernel>>>,
}

impl Table {
    /// No rows of the inputs of `graph`, and no labels, weights or folds.
    pub fn new(graph: &Graph, settings: &Settings) -> Self {
        fn empty<T: Default>(graph: &Graph, kind: ValueType) -> Vec<T> {
            graph.inputs[kind].iter().map(|_| T::default()).collect()
        }
        Self {
            spill: Spill::new(settings, graph.all_inputs().count()),
            lease: settings.job.lease(),
            rows: 0,
            exchange: None,
            unsettled: None,
            all_rows: 0,
            numbers: empty(graph, ValueType::Number),
            categories: empty(graph, ValueType::Category),
            dictionaries: Vec::new(),
            texts: empty(graph, ValueType::Text),
            times: empty(graph, ValueType::Time),
            moments: HashMap::new(),
            labels: None,
            class_labels: Vec::new(),
            weights: None,
            folds: None,
            periods: None,
            calendar: None,
            training_kernels: Vec::new(),
        }
    }

    /// Waits for room for `needed` bytes of the fit's state, and about `estimated` more. The rows
    /// leave memory first, so that they never make a fit wait or fail.
    pub fn make_room(&mut self, needed: usize, estimated: usize) -> Result<()> {
        let Self { spill, lease, numbers, categories, texts, times, labels, weights, folds, periods, .. } = self;
        let mut columns: Vec<&mut dyn Evictable> = Vec::new();
        columns.extend(numbers.iter_mut().chain(labels).chain(weights).map(|column| column as &mut dyn Evictable));
        columns.extend(categories.iter_mut().map(|column| column as &mut dyn Evictable));
        columns.extend(texts.iter_mut().flat_map(|texts| [&mut texts.bytes as &mut dyn Evictable, &mut texts.ends]));
        columns.extend(times.iter_mut().map(|column| column as &mut dyn Evictable));
        columns.extend(folds.iter_mut().map(|column| column as &mut dyn Evictable));
        columns.extend(periods.iter_mut().map(|column| column as &mut dyn Evictable));
        let needed = needed + columns.iter().map(|column| column.overhead()).sum::<usize>();
        if lease.try_resize(needed, estimated) {
            return Ok(());
        }
        columns.into_iter().try_for_each(|column| column.evict(spill))?;
        lease.resize(needed, estimated)
    }

    /// The labels of `rows`. With `[time]`, one that is missing or was not yet known is NaN.
    pub fn labels(&self, rows: Range<usize>) -> Result<Cow<'_, [f64]>> {
        let known = self.calendar.as_ref().map(|calendar| Period::MIN..calendar.horizon.labels_until);
        self.labels_in(rows, known)
    }

    /// The labels and weights of `rows`, as [`Rows`](crate::stats::Rows) holds them. A row that lacks its label
    /// weighs nothing, and nor does one that is not mature if `only_mature`.
    pub fn labelled(&self, rows: Range<usize>, only_mature: bool) -> Result<[Cow<'_, [f64]>; 2]> {
        let mut weights =
            self.weights.as_ref().map_or(Ok(Cow::default()), |column| column.get(rows.clone(), &self.spill))?;
        let Some(calendar) = &self.calendar else { return Ok([self.labels(rows)?, weights]) };
        let mut labels =
            if only_mature { self.labels_in(rows, Some(calendar.mature.clone()))? } else { self.labels(rows)? };
        leave_out_unlabelled(labels.to_mut(), weights.to_mut());
        Ok([labels, weights])
    }

    fn labels_in(&self, rows: Range<usize>, wanted: Option<Range<Period>>) -> Result<Cow<'_, [f64]>> {
        let Some(column) = &self.labels else { return Ok(Cow::default()) };
        let mut labels = column.get(rows.clone(), &self.spill)?;
        if !self.class_labels.is_empty() {
            let label = |&code: &f64| if code.is_nan() { code } else { self.class_labels[code as u32 as usize] };
            labels = labels.iter().map(label).collect();
        }
        if let Some((periods, wanted)) = self.periods.as_ref().zip(wanted) {
            for (label, period) in labels.to_mut().iter_mut().zip(&*periods.get(rows, &self.spill)?) {
                *label = if wanted.contains(period) { *label } else { f64::NAN };
            }
        }
        Ok(labels)
    }

    /// The memory that the rows take in one order.
    pub fn sequence_bytes(&self) -> usize {
        self.rows * Sequence::row_bytes(1 + usize::from(self.weights.is_some() || self.periods.is_some()))
    }
}

const ONLY_INPUTS: &str = "a table holds only inputs";

impl Source for Table {
    fn column(&self, value: ValueId, rows: Range<usize>) -> Result<Column<'_>> {
        let ValueId::Input(kind, at) = value else { unreachable!("{ONLY_INPUTS}") };
        Ok(match kind {
            ValueType::Number => Column::Numbers(self.numbers[at].get(rows, &self.spill)?),
            ValueType::Category => {
                Column::Categories(self.categories[at].get(rows, &self.spill)?, &self.dictionaries[at], None)
            }
            ValueType::Text => Column::Texts(Cow::Owned(self.texts[at].get(rows, &self.spill)?)),
            ValueType::Time => Column::Times(self.times[at].get(rows, &self.spill)?),
        })
    }

    fn copy_numbers(&self, value: ValueId, first: usize, into: &mut [f64]) -> Result<()> {
        let ValueId::Input(_, at) = value else { unreachable!("{ONLY_INPUTS}") };
        self.numbers[at].copy(first, into, &self.spill)
    }

    fn training_kernel(&self, node: usize) -> Option<&dyn Kernel> {
        self.training_kernels[node].as_deref()
    }

    fn folds(&self, rows: Range<usize>) -> Result<Cow<'_, [u8]>> {
        match (&self.folds, self.periods.as_ref().zip(self.calendar.as_ref())) {
            (Some(folds), _) => folds.get(rows, &self.spill),
            (None, Some((periods, calendar))) => {
                Ok(periods.get(rows, &self.spill)?.iter().map(|&period| calendar.fold_of(period)).collect())
            }
            (None, None) => Ok(Cow::default()),
        }
    }
}
