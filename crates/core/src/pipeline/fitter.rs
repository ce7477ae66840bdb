//! Takes in the training batches.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use rayon::prelude::*;

use super::blueprint::Blueprint;
use super::driver::{self, Ingested};
use super::folds::FoldDealer;
use super::graph::{Categories, Graph, Origin, Reader};
use super::labels::LabelReader;
use super::settings::Settings;
use super::spill::{Column, Spill};
use super::survey::{Survey, Unsettled, changed_rows};
use super::table::Table;
use super::trained::Trained;
use crate::error::{Context, Error, Reason, Result};
use crate::frame::{
    ColumnSet, Dictionary, Missing, Time, TimeReader, ValueType, header, read_categories, read_numbers,
};
use crate::stats::{Exchange, TargetType};
use crate::steps::{Order, Sequence};

/// A fit in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
///
/// How the rows are cut into batches has no effect on the result.
pub struct Fitter {
    blueprint: Blueprint,
    settings: Settings,
    missing: Missing,
    columns: ColumnSet,
    graph: Graph,
    table: Table,
    dictionaries: Vec<Dictionary>,
    labels: Option<LabelReader>,
    folds: Option<FoldDealer>,
    times: Vec<Times>,
    /// See [`Survey::extent`].
    agreed_extent: Option<usize>,
}

/// A column that orders the rows.
struct Times {
    column: Reader,
    reader: TimeReader,
    values: Vec<Time>,
}

impl Fitter {
    /// Starts with no rows.
    pub fn new(blueprint: Blueprint, settings: Settings) -> Self {
        let mut columns = ColumnSet::default();
        for (name, _) in blueprint.columns() {
            columns.add(&name);
        }
        let mut graph = Graph::default();
        for (variable, step, kind) in blueprint.inputs() {
            let reader = Reader { name: blueprint.variables[variable].name.clone(), step };
            match kind {
                ValueType::Number => graph.inputs.push(reader),
                _ => graph.categories.push(Categories { reader, origin: Origin::Input }),
            }
        }
        let times = blueprint.orders().into_iter().filter_map(|(step, order)| {
            let Order::Column(name) = order else { return None };
            Some(Times {
                column: Reader { name: name.clone(), step },
                reader: TimeReader::default(),
                values: Vec::new(),
            })
        });
        let times = times.collect();
        let labels = blueprint.spec.target.as_ref().map(LabelReader::new);
        let folds = blueprint.needs_folds().then(|| FoldDealer::new(&blueprint.spec.folds));
        let table = Table {
            spill: Spill::new(&settings, graph.inputs.len() + graph.categories.len()),
            lease: settings.job.lease(),
            rows: 0,
            exchange: None,
            unsettled: None,
            moments: Default::default(),
            all_rows: 0,
            numbers: graph.inputs.iter().map(|_| Column::default()).collect(),
            categories: graph.categories.iter().map(|_| Column::default()).collect(),
            labels: labels.as_ref().map(|_| Column::default()),
            class_labels: Vec::new(),
            folds: folds.as_ref().map(|_| Column::default()),
            training: Vec::new(),
        };
        let missing = Missing::new(&blueprint.spec.missing);
        let dictionaries = vec![Dictionary::default(); graph.categories.len()];
        Self {
            blueprint,
            settings,
            missing,
            columns,
            graph,
            table,
            dictionaries,
            labels,
            folds,
            times,
            agreed_extent: None,
        }
    }

    /// Starts on one partition's rows, with the codes that all partitions have agreed on, if they have.
    pub(super) fn in_exchange(blueprint: Blueprint, settings: Settings, exchange: Arc<Exchange>) -> Result<Self> {
        let mut fitter = Self::new(blueprint, settings);
        let agreed: Option<Survey> = exchange.known(Survey::KEY)?;
        if let Some(dealer) = &mut fitter.folds {
            dealer.use_row_hash();
            dealer.column().into_iter().for_each(|name| _ = fitter.columns.add(name));
            dealer.census = agreed.as_ref().map(|survey| survey.folds.clone()).unwrap_or_default();
        }
        if let Some(survey) = agreed {
            (fitter.agreed_extent, fitter.table.all_rows) = (Some(survey.extent()), survey.rows);
            fitter.labels =
                fitter.blueprint.spec.target.as_ref().map(|target| LabelReader::resume(target, survey.classes));
            fitter.dictionaries = survey.dictionaries;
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

    fn read(&mut self, batch: &RecordBatch) -> Result<()> {
        let spec = &self.blueprint.spec;
        let missing = &self.missing;
        let Table { spill, rows, numbers, categories, labels, folds, .. } = &mut self.table;
        let positions = self.columns.locate(&header(batch)?).map_err(|error| self.graph.blame_reader(spec, error))?;
        let cells = |name: &str| -> &dyn Array { batch.column(positions[self.columns.place(name)]) };
        let blame = |reader: &Reader, error: Error| reader.blame(spec, error);

        let numbers = numbers.par_iter_mut().zip(&self.graph.inputs).with_max_len(1).map(|(column, reader)| {
            column.append(read_numbers(cells(&reader.name), missing).map_err(|error| blame(reader, error))?, spill)
        });
        let categories =
            categories.par_iter_mut().zip(&mut self.dictionaries).zip(&self.graph.categories).with_max_len(1);
        let categories = categories.map(|((column, mut dictionary), Categories { reader, .. })| {
            column.append(
                read_categories(cells(&reader.name), missing, &mut dictionary).map_err(|error| blame(reader, error))?,
                spill,
            )
        });
        let times = self.times.par_iter_mut().map(|Times { column, reader, values }| {
            values.extend(reader.read(cells(&column.name), missing).map_err(|error| blame(column, error))?);
            Ok(())
        });
        let labels_and_folds = || {
            let (Some(target), Some(reader), Some(labels)) = (&spec.target, &mut self.labels, labels) else {
                return Ok(());
            };
            let values = reader.read(cells(&target.column), missing)?;
            if let (Some(dealer), Some(folds)) = (&mut self.folds, folds) {
                let classes =
                    values.iter().map(|&code| if target.kind == TargetType::Continuous { 0 } else { code as usize });
                let deciding = dealer.column().map(cells);
                folds.append(dealer.assign(deciding, classes, missing)?, spill)?;
            }
            labels.append(values, spill)
        };
        let (results, last): (Vec<Result<()>>, _) =
            rayon::join(|| categories.chain(numbers).chain(times).collect(), labels_and_folds);
        if let Some(error) =
            results.into_iter().chain([last]).filter_map(Result::err).min_by_key(|error| error.place().row)
        {
            return Err(error.after_rows(*rows));
        }
        *rows += batch.num_rows();
        Ok(())
    }

    /// Fits every step.
    pub fn finish(mut self) -> Result<Trained> {
        let survey = self.survey()?;
        if self.table.unsettled.is_none() {
            survey.check(self.folds.is_some())?;
        }
        let folds = self.folds.as_ref().map_or(1, |dealer| dealer.count(&survey.folds));
        (self.table.all_rows, self.dictionaries) = (survey.rows, survey.dictionaries);
        let labels = self.blueprint.spec.target.as_ref().map(|target| LabelReader::resume(target, survey.classes));
        let (outcome, class_labels) = labels.as_ref().map(LabelReader::outcome).unzip();
        self.table.class_labels = class_labels.unwrap_or_default();
        self.make_room_for_sequences()?;
        let sequence = |(step, order): (usize, &Order)| {
            Ok((order.clone(), self.sequence(order).map_err(|error| self.blueprint.spec.blame(step, error))?))
        };
        let sequences =
            self.settings.compute(|| self.blueprint.orders().into_iter().map(sequence).collect::<Result<_>>())?;
        let Self { blueprint, settings, graph, table, dictionaries, times, .. } = self;
        drop(times);
        driver::run(&blueprint, &settings, Ingested { graph, table, dictionaries, outcome, folds, sequences })
    }

    /// What the rows have taught: these rows, or those of every partition. It takes the dictionaries.
    fn survey(&mut self) -> Result<Survey> {
        let ours = Survey {
            rows: self.table.rows,
            dictionaries: std::mem::take(&mut self.dictionaries),
            classes: self.labels.as_ref().map(|reader| reader.classes().clone()).unwrap_or_default(),
            folds: self.folds.as_ref().map(|dealer| dealer.census.clone()).unwrap_or_default(),
        };
        match (&self.table.exchange, self.agreed_extent) {
            (None, _) => Ok(ours),
            (Some(exchange), None) => {
                let (spec, mut recodings) = (&self.blueprint.spec, vec![Vec::new(); ours.dictionaries.len()]);
                let survey = exchange.contribute(Survey::KEY, ours, |ours, theirs| {
                    recodings.iter_mut().zip(ours.merge(theirs, spec)?).for_each(|(parts, codes)| parts.push(codes));
                    Ok(())
                });
                let has_numbered_labels =
                    spec.target.as_ref().is_some_and(|target| target.kind == TargetType::Multiclass)
                        || (self.folds.is_some() && spec.folds.column.is_some());
                self.table.unsettled = Some(Unsettled { recodings, has_numbered_labels });
                survey
            }
            (Some(_), Some(extent)) if extent == ours.extent() => Ok(Survey { rows: self.table.all_rows, ..ours }),
            (Some(_), Some(_)) => Err(changed_rows()),
        }
    }

    /// Waits for room for the dictionaries and times of so many more `rows`. A refusal names the largest.
    fn make_room(&mut self, rows: usize) -> Result<()> {
        let readers = self.graph.categories.iter().map(|node| &node.reader);
        let dictionaries = readers.zip(self.dictionaries.iter().map(|dictionary| dictionary.bytes_after(rows)));
        let times = self.times.iter().map(|times| (&times.column, (times.values.len() + rows) * size_of::<Time>()));
        let sizes = dictionaries.chain(times);
        let needed = driver::column_bytes(&self.blueprint) + sizes.clone().map(|(_, bytes)| bytes).sum::<usize>();
        self.table.make_room(needed, 0).map_err(|error| match sizes.max_by_key(|&(_, bytes)| bytes) {
            Some((largest, _)) if error.reason() == Reason::LimitExceeded => largest.blame(&self.blueprint.spec, error),
            _ => error,
        })
    }

    /// Waits for room to put the rows in each order that a step asks for.
    fn make_room_for_sequences(&mut self) -> Result<()> {
        let orders = self.blueprint.orders();
        let Some(&(step, _)) = orders.first() else { return Ok(()) };
        // Beside the sequences are the times, and the labels in the order that they came.
        let row_bytes = orders.len() * Sequence::ROW_BYTES + self.times.len() * size_of::<Time>() + size_of::<f64>();
        let needed = self.dictionaries.iter().map(Dictionary::bytes).sum::<usize>() + self.table.rows * row_bytes;
        self.table.make_room(needed, 0).map_err(|error| self.blueprint.spec.blame(step, error))
    }

    fn sequence(&self, order: &Order) -> Result<Sequence> {
        let count =
            u32::try_from(self.table.rows).context(Reason::LimitExceeded, "over 2^32 rows cannot be put in order")?;
        let mut rows: Vec<u32> = (0..count).collect();
        let times = self.times.iter().find(|times| matches!(order, Order::Column(name) if *name == times.column.name));
        let ties = times.map(|Times { values, .. }| {
            rows.par_sort_by_key(|&row| values[row as usize]);
            let tied = rows.windows(2).map(|pair| values[pair[0] as usize] == values[pair[1] as usize]);
            [false].into_iter().chain(tied).collect()
        });
        if *order == Order::Shuffle {
            fastrand::Rng::with_seed(self.blueprint.spec.folds.seed).shuffle(&mut rows);
        }
        let labels = self.table.labels(0..self.table.rows)?;
        Ok(Sequence { labels: rows.iter().map(|&row| labels[row as usize]).collect(), rows, ties })
    }
}
