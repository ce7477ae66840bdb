//! Takes in the training batches.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use rayon::prelude::*;

use super::builder::GraphBuilder;
use super::calendar::Calendar;
use super::driver::{Driver, column_bytes};
use super::folds::FoldDealer;
use super::labels::{LabelReader, read_weights};
use super::ordering::{OrderColumn, sequence};
use super::settings::Settings;
use super::spill::SpillColumn;
use super::survey::{Survey, Unsettled, changed_rows};
use super::table::Table;
use super::training_set::TrainingSet;
use crate::error::{Reason, Result};
use crate::frame::ValueType::{Category, Number, Text, Time};
use crate::frame::{
    CellRules, ColumnSet, Dictionary, Missing, header, read_categories, read_numbers, read_texts, read_times,
};
use crate::spec::{Blueprint, Spec};
use crate::stats::{Exchange, Outcome, PeriodCensus, TargetType};
use crate::steps::{Order, Sequence};
use crate::transform::Input;

/// A fit in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
///
/// How the rows are cut into batches has no effect on the result.
pub struct Fitter {
    blueprint: Blueprint,
    settings: Settings,
    missing: Missing,
    columns: ColumnSet,
    builder: GraphBuilder,
    table: Table,
    dictionaries: Vec<Dictionary>,
    /// See [`Survey::leading_zeros`].
    leading_zeros: Vec<bool>,
    labels: Option<LabelReader>,
    /// See [`Survey::has_weight`].
    has_weight: bool,
    folds: Option<FoldDealer>,
    orders: Vec<OrderColumn>,
    /// With `[time]`: of these rows, or of all partitions once they have agreed.
    periods: PeriodCensus,
    /// See [`Survey::extent`].
    agreed_extent: Option<usize>,
}

impl Fitter {
    /// Starts with no rows.
    pub fn new(blueprint: Blueprint, settings: Settings) -> Self {
        let mut columns = ColumnSet::default();
        for (name, _) in blueprint.columns() {
            columns.add(&name);
        }
        let builder = GraphBuilder::new(&blueprint);
        let labels = label_reader(&blueprint.spec, Dictionary::default());
        let folds =
            (blueprint.needs_folds() && !blueprint.folds_by_time()).then(|| FoldDealer::new(&blueprint.spec.folds));
        let mut table = Table::new(&builder.graph, &settings);
        table.labels = labels.is_some().then(SpillColumn::default);
        table.weights = blueprint.spec.weight_column().map(|_| SpillColumn::default());
        table.periods = blueprint.spec.time.is_some().then(SpillColumn::default);
        table.folds = folds.is_some().then(SpillColumn::default);
        Self {
            missing: Missing::new(&blueprint.spec.missing),
            dictionaries: vec![Dictionary::default(); table.categories.len()],
            leading_zeros: vec![false; table.texts.len()],
            orders: OrderColumn::all(&blueprint),
            periods: PeriodCensus::default(),
            agreed_extent: None,
            has_weight: table.weights.is_none(),
            blueprint,
            settings,
            columns,
            builder,
            table,
            labels,
            folds,
        }
    }

    /// Starts on one partition's rows, with the codes that all partitions have agreed on, if they have.
    pub(super) fn in_exchange(blueprint: Blueprint, settings: Settings, exchange: Arc<Exchange>) -> Result<Self> {
        let mut fitter = Self::new(blueprint, settings);
        let agreed: Option<Survey> = exchange.known(Survey::KEY)?;
        if let Some(dealer) = &mut fitter.folds {
            dealer.use_row_hash();
            dealer.columns().into_iter().for_each(|name| _ = fitter.columns.add(name));
            dealer.census = agreed.as_ref().map(|survey| survey.folds.clone()).unwrap_or_default();
        }
        if let Some(survey) = agreed {
            fitter.agreed_extent = Some(survey.extent());
            fitter.table.all_rows = survey.rows;
            fitter.has_weight = survey.has_weight;
            fitter.labels = label_reader(&fitter.blueprint.spec, survey.classes);
            fitter.periods = survey.periods;
            fitter.dictionaries = survey.dictionaries;
            fitter.leading_zeros = survey.leading_zeros;
        }
        fitter.table.exchange = Some(exchange);
        Ok(fitter)
    }

    /// Takes in the next rows. After an error the fitter is of no further use.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.settings.job.cancel().check()?;
        self.make_room(batch.num_rows())?;
        self.settings.clone().compute(|| self.read(batch))?;
        self.make_room(0)
    }

    /// Fits every step.
    pub fn finish(self) -> Result<TrainingSet> {
        Ok(self.finish_round()?.expect("only a distributed fit waits for another round"))
    }

    /// Fits as many steps as this round can. `None` if that is not all.
    pub(super) fn finish_round(mut self) -> Result<Option<TrainingSet>> {
        let survey = self.survey()?;
        if self.table.unsettled.is_none() {
            survey.check(self.folds.is_some())?;
            let calendar = self.table.periods.is_some().then(|| Calendar::new(&self.blueprint, survey.periods));
            self.table.calendar = calendar.transpose()?;
        }
        let blocks = if self.blueprint.folds_by_time() { self.blueprint.spec.folds.count } else { 1 };
        let folds = self.folds.as_ref().map_or(blocks, |dealer| dealer.count(&survey.folds));
        for (input, had_leading_zeros) in self.builder.graph.inputs[Text].iter_mut().zip(survey.leading_zeros) {
            input.had_leading_zeros = had_leading_zeros;
        }
        self.table.all_rows = survey.rows;
        self.table.dictionaries = survey.dictionaries.into_iter().map(Arc::new).collect();
        let labels = label_reader(&self.blueprint.spec, survey.classes);
        let (outcome, class_labels) = labels.as_ref().map(LabelReader::outcome).unzip();
        // A row that lacks its label weighs nothing.
        let outcome = outcome
            .map(|outcome| Outcome { is_weighted: outcome.is_weighted || self.table.periods.is_some(), ..outcome });
        self.table.class_labels = class_labels.unwrap_or_default();
        let sequences = self.sequences()?;
        let Self { blueprint, settings, builder, table, orders, .. } = self;
        drop(orders);
        Driver { blueprint: &blueprint, settings: &settings, builder, table, outcome, folds, sequences, state_bytes: 0 }
            .run()
    }

    fn read(&mut self, batch: &RecordBatch) -> Result<()> {
        let spec = &self.blueprint.spec;
        let graph = &self.builder.graph;
        let missing = &self.missing;
        let Table { spill, rows, numbers, categories, texts, times, labels, weights, folds, periods, .. } =
            &mut self.table;
        let positions = self.columns.locate(&header(batch)?).map_err(|error| graph.blame_reader(spec, error))?;
        let batch = &*CellRules::LATEST.without_extensions(batch, &positions)?;
        let cells = |name: &str| -> &dyn Array { batch.column(positions[self.columns.place(name)]) };
        let blame = |input: &Input, error| input.blame(spec, error);

        let numbers = numbers.par_iter_mut().zip(&graph.inputs[Number]).map(|(column, input)| {
            column.append(read_numbers(cells(&input.name), missing).map_err(|error| blame(input, error))?, spill)
        });
        let categories = categories.par_iter_mut().zip(&mut self.dictionaries).zip(&graph.inputs[Category]);
        let categories = categories.map(|((column, mut dictionary), input)| {
            let codes = read_categories(cells(&input.name), missing, &mut dictionary);
            column.append(codes.map_err(|error| blame(input, error))?, spill)
        });
        let texts = texts.par_iter_mut().zip(&mut self.leading_zeros).zip(&graph.inputs[Text]);
        let texts = texts.map(|((column, leading_zeros), input)| {
            let texts = read_texts(cells(&input.name), missing).map_err(|error| blame(input, error))?;
            *leading_zeros = *leading_zeros || texts.has_leading_zeros();
            column.append(&texts, spill)
        });
        let times = times.par_iter_mut().zip(&graph.inputs[Time]).map(|(column, input)| {
            let times = read_times(cells(&input.name), missing, self.blueprint.time_formats().of(&input.name));
            column.append(times.map_err(|error| blame(input, error))?, spill)
        });
        let orders = self
            .orders
            .par_iter_mut()
            .map(|order| order.read(cells(&order.input.name), missing).map_err(|error| blame(&order.input, error)));
        let labels_and_folds = || {
            let values = match (&spec.target, &mut self.labels) {
                (Some(target), Some(reader)) => reader.read(cells(&target.column), missing)?,
                _ => Vec::new(),
            };
            if let (Some(dealer), Some(folds)) = (&mut self.folds, folds) {
                let has_classes = spec.target.as_ref().is_some_and(|target| target.kind != TargetType::Continuous);
                let classes = (0..batch.num_rows()).map(|row| if has_classes { values[row] as usize } else { 0 });
                let deciding: Vec<_> = dealer.columns().into_iter().map(cells).collect();
                folds.append(dealer.assign(&deciding, classes, missing)?, spill)?;
            }
            if let (Some(name), Some(weights)) = (spec.weight_column(), weights) {
                let read = read_weights(cells(name), missing, name)?;
                self.has_weight |= read.iter().any(|&weight| weight > 0.0);
                weights.append(read, spill)?;
            }
            if let (Some(time), Some(periods)) = (&spec.time, periods) {
                let times = read_times(cells(&time.column), missing, self.blueprint.time_formats().of(&time.column));
                let read = times
                    .and_then(|times| time.timeline.periods(&times))
                    .map_err(|error| error.in_column(&time.column))?;
                if self.agreed_extent.is_none() {
                    self.periods.add(*rows, &read, &values);
                }
                periods.append(read, spill)?;
            }
            labels.as_mut().map_or(Ok(()), |labels| labels.append(values, spill))
        };
        let inputs = categories.chain(numbers).chain(texts).chain(times).chain(orders).with_max_len(1);
        let (results, last): (Vec<Result<()>>, _) = rayon::join(|| inputs.collect(), labels_and_folds);
        if let Some(error) =
            results.into_iter().chain([last]).filter_map(Result::err).min_by_key(|error| error.place().row)
        {
            return Err(error.after_rows(*rows));
        }
        *rows += batch.num_rows();
        Ok(())
    }

    /// What the rows have taught: these rows, or those of every partition. It takes the dictionaries.
    fn survey(&mut self) -> Result<Survey> {
        let ours = Survey {
            rows: self.table.rows,
            dictionaries: std::mem::take(&mut self.dictionaries),
            leading_zeros: self.leading_zeros.clone(),
            classes: self.labels.as_ref().map(|reader| reader.classes().clone()).unwrap_or_default(),
            folds: self.folds.as_ref().map(|dealer| dealer.census.clone()).unwrap_or_default(),
            periods: std::mem::take(&mut self.periods),
            has_weight: self.has_weight,
        };
        match (&self.table.exchange, self.agreed_extent) {
            (None, _) => Ok(ours),
            (Some(exchange), None) => {
                let spec = &self.blueprint.spec;
                let mut recodings = vec![Vec::new(); ours.dictionaries.len()];
                let survey = exchange.contribute(Survey::KEY, ours, |ours, theirs| {
                    recodings.iter_mut().zip(ours.merge(theirs, spec)?).for_each(|(parts, codes)| parts.push(codes));
                    Ok(())
                });
                self.table.unsettled = Some(Unsettled {
                    recodings,
                    has_numbered_labels: spec.time.is_some()
                        || spec.target.as_ref().is_some_and(|target| target.kind == TargetType::Multiclass),
                    has_numbered_folds: self.folds.is_some() && spec.folds.column.is_some(),
                });
                survey
            }
            (Some(_), Some(extent)) if extent == ours.extent() => Ok(Survey { rows: self.table.all_rows, ..ours }),
            (Some(_), Some(_)) => Err(changed_rows()),
        }
    }

    /// Waits for room for the dictionaries and orders of so many more `rows`. A refusal names the largest.
    fn make_room(&mut self, rows: usize) -> Result<()> {
        let inputs = self.builder.graph.inputs[Category].iter();
        let dictionaries = inputs.zip(self.dictionaries.iter().map(|dictionary| dictionary.bytes_after(rows)));
        let sizes = dictionaries.chain(self.orders.iter().map(|order| (&order.input, order.bytes_after(rows))));
        let needed = column_bytes(&self.blueprint) + sizes.clone().map(|(_, bytes)| bytes).sum::<usize>();
        self.table.make_room(needed, 0).map_err(|error| match sizes.max_by_key(|&(_, bytes)| bytes) {
            Some((largest, _)) if error.reason() == Reason::LimitExceeded => largest.blame(&self.blueprint.spec, error),
            _ => error,
        })
    }

    /// The rows in each order that a step asks for, once there is room for them.
    fn sequences(&mut self) -> Result<Vec<(Order, Sequence)>> {
        let spec = &self.blueprint.spec;
        let orders = self.blueprint.orders();
        let Some(&(first_step, _)) = orders.first() else { return Ok(Vec::new()) };
        // Beside the sequences are the order columns, and the labels in the order that they came.
        let needed = self.table.dictionaries.iter().map(|dictionary| dictionary.bytes()).sum::<usize>()
            + self.orders.iter().map(|order| order.bytes_after(0)).sum::<usize>()
            + orders.len() * self.table.sequence_bytes()
            + self.table.rows * size_of::<f64>();
        self.table.make_room(needed, 0).map_err(|error| spec.blame(first_step, error))?;
        let in_order = |(step, order): (usize, &Order)| {
            let rows = sequence(&self.table, order, &self.orders, spec);
            Ok((order.clone(), rows.map_err(|error| spec.blame(step, error))?))
        };
        self.settings.compute(|| orders.into_iter().map(in_order).collect())
    }
}

/// A reader of training labels that has already met these `classes`, if there is a target.
fn label_reader(spec: &Spec, classes: Dictionary) -> Option<LabelReader> {
    let reader = LabelReader::resume(spec.target.as_ref()?, classes);
    Some(if spec.time.is_some() { reader.allowing_missing() } else { reader })
}
