//! Fits the steps pass by pass, and builds the graph as their outputs become known.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::blueprint::{Blueprint, Task};
use super::distribution::{Distribution, NumberProfile};
use super::evaluate::Evaluator;
use super::fit::Fit;
use super::graph::{Categories, Graph, Named, Number, Origin, Reader, Unit};
use super::profile::Profiler;
use super::scan::{BLOCK_ROWS, Reads, TableScan, further_summaries};
use super::settings::Settings;
use super::spill::Column;
use super::survey::changed_rows;
use super::table::Table;
use super::trained::Trained;
use crate::error::{Error, Reason, Result, first_error};
use crate::frame::{Code, Coder, Dictionary, Missing, ValueType, read_categories};
use crate::limits;
use crate::stats::Outcome;
use crate::steps::{AnyStep, Context, Finished, Fitted, Order, Sequence, Shape};

/// Roughly what a column takes in the graph, the profile, the plan and the stored fit together.
const COLUMN_BYTES: usize = 1536;
/// The rows whose categories are made between two checks of memory.
const STRETCH_ROWS: usize = 8 * BLOCK_ROWS;

/// The memory that a fit takes whatever its rows.
pub(super) fn column_bytes(blueprint: &Blueprint) -> usize {
    blueprint.variables.len() * COLUMN_BYTES
}

/// Everything that reading the batches produced.
pub(super) struct Ingested {
    /// So far it has only the inputs.
    pub graph: Graph,
    pub table: Table,
    pub dictionaries: Vec<Dictionary>,
    pub outcome: Option<Outcome>,
    pub folds: usize,
    pub sequences: Vec<(Order, Sequence)>,
}

/// What a variable turned out to hold. Both parts are empty if a selector dropped it.
#[derive(Debug, Clone, Default)]
struct Value {
    numbers: Vec<Named>,
    category: Option<usize>,
}

/// One unit waiting to be fitted.
struct Pending<'a> {
    task: &'a Task,
    names: Vec<String>,
    reads: Reads,
}

/// A category node whose cells steps make, as far as its rows have been read.
struct Made {
    category: usize,
    dictionary: Dictionary,
    column: Column<Code>,
    /// The size of the dictionary that all partitions have agreed on, if they have.
    extent: Option<usize>,
}

struct Driver<'a> {
    blueprint: &'a Blueprint,
    settings: &'a Settings,
    data: Ingested,
    values: Vec<Value>,
    states: Vec<Fitted>,
    /// The bytes that fitted encoders hold until the end.
    held: usize,
    no_categories: Dictionary,
}

/// Fits every step of `blueprint`.
pub(super) fn run(blueprint: &Blueprint, settings: &Settings, data: Ingested) -> Result<Trained> {
    let values = vec![Value::default(); blueprint.variables.len()];
    let mut driver =
        Driver { blueprint, settings, data, values, states: Vec::new(), held: 0, no_categories: Dictionary::default() };
    driver.bind_inputs();
    driver.data.table.make_room(driver.held_bytes(), 0)?;
    // The inputs' moments spare many steps a pass. In a distributed fit they may be a round away.
    let numbers = settings.compute(|| driver.profiler().number_inputs());
    match &numbers {
        Ok(profiles) => driver.data.table.moments.extend(profiles.iter().map(|profile| profile.moments).enumerate()),
        Err(stop) if stop.reason() == Reason::Incomplete => {}
        Err(error) => return Err(error.clone()),
    }
    for pass in 0..=blueprint.tasks.iter().map(|task| task.pass).max().unwrap_or(0) {
        match driver.pass(blueprint.tasks.iter().filter(|task| task.pass == pass)) {
            // The profile needs no step, so it goes as far as it can in the same round.
            Err(stop) if stop.reason() == Reason::Incomplete => return driver.profile(numbers).and(Err(stop)),
            passed => passed?,
        }
    }
    driver.finish(numbers)
}

impl<'a> Driver<'a> {
    fn bind_inputs(&mut self) {
        let (graph, mut categories) = (&mut self.data.graph, 0..);
        for (variable, _, kind) in self.blueprint.inputs() {
            let (value, name) = (&mut self.values[variable], self.blueprint.variables[variable].name.clone());
            match kind {
                ValueType::Number => {
                    value.numbers.push(Named { name, number: graph.add(Number::Input(graph.numbers.len())) })
                }
                _ => value.category = categories.next(),
            }
        }
    }

    fn pass(&mut self, tasks: impl Iterator<Item = &'a Task>) -> Result<()> {
        let mut units = Vec::new();
        for task in tasks {
            units.extend(self.units(task)?);
        }
        self.learn_made_categories()?;
        self.declare_categories(&units)?;
        self.check_memory(&units)?;
        let mut finished = Vec::new();
        while finished.len() < units.len() {
            let first = self.states.len() + finished.len();
            let wave = self.next_wave(&units[finished.len()..])?;
            let fit = |(place, pending)| self.fit(first + place, pending);
            finished.extend(
                self.settings.compute(|| wave.par_iter().enumerate().with_max_len(1).map(fit).collect::<Vec<_>>()),
            );
        }
        let finished = first_error(finished)?;
        units.into_iter().zip(finished).for_each(|(pending, finished)| self.connect(pending, finished));
        Ok(())
    }

    fn step(&self, task: &Task) -> &'a dyn AnyStep {
        self.blueprint.spec.steps[task.step].options.step()
    }

    fn units(&mut self, task: &'a Task) -> Result<Vec<Pending<'a>>> {
        let labels = self.blueprint.needs(task.step).labels;
        let pending = |numbers: &[Named], category| Pending {
            task,
            names: numbers.iter().map(|named| named.name.clone()).collect(),
            reads: Reads {
                numbers: numbers.iter().map(|named| named.number).collect(),
                category,
                labels,
                ..Reads::default()
            },
        };
        let numbers: Vec<Named> = task.reads.iter().flat_map(|&read| self.values[read].numbers.clone()).collect();
        limits::COLUMNS.check(numbers.len()).map_err(|error| self.blueprint.spec.blame(task.step, error))?;
        Ok(match self.step(task).shape() {
            Shape::Map => numbers.chunks(1).map(|one| pending(one, None)).collect(),
            Shape::Selector => numbers.chunks(usize::MAX).map(|all| pending(all, None)).collect(),
            Shape::Encoder | Shape::Combiner => {
                let categories: Option<Vec<usize>> =
                    task.reads.iter().map(|&read| self.as_category(read, task.step)).collect();
                let names = task.reads.iter().map(|&read| self.blueprint.variables[read].name.clone()).collect();
                categories
                    .map(|categories| Pending { names, ..pending(&[], Some(categories[0])) })
                    .into_iter()
                    .collect()
            }
        })
    }

    /// The category node of a variable, made from its number if need be. `None` if it was dropped.
    fn as_category(&mut self, variable: usize, step: usize) -> Option<usize> {
        if self.values[variable].category.is_none() {
            let origin = Origin::Number(self.values[variable].numbers.first()?.number);
            self.add_category(variable, step, origin);
        }
        self.values[variable].category
    }

    fn add_category(&mut self, variable: usize, step: usize, origin: Origin) {
        let reader = Reader { name: self.blueprint.variables[variable].name.clone(), step };
        self.values[variable].category = Some(self.data.graph.categories.len());
        self.data.graph.categories.push(Categories { reader, origin });
    }

    /// Gives a dictionary and codes to each category node that has none yet.
    fn learn_made_categories(&mut self) -> Result<()> {
        let key = |category: usize| format!("categories of {category}");
        let start = |category: usize| {
            let exchange = self.data.table.exchange.as_ref();
            let agreed: Option<Dictionary> = exchange.map_or(Ok(None), |exchange| exchange.known(&key(category)))?;
            let extent = agreed.as_ref().map(Dictionary::size);
            Ok(Made { category, dictionary: agreed.unwrap_or_default(), column: Column::default(), extent })
        };
        let new = self.data.dictionaries.len()..self.data.graph.categories.len();
        let mut made = new.map(start).collect::<Result<Vec<_>>>()?;
        for first in (0..self.data.table.rows).step_by(STRETCH_ROWS) {
            let rows = first..self.data.table.rows.min(first + STRETCH_ROWS);
            let bytes = |made: &Made| made.dictionary.bytes_after(rows.len());
            let Some(largest) = made.iter().max_by_key(|made| bytes(made)) else { break };
            let needed = self.held_bytes() + made.iter().map(bytes).sum::<usize>();
            self.data.table.make_room(needed, 0).map_err(|error| self.blame_category(largest.category, error))?;
            let read = |made: &mut Made| {
                self.read_made(made, rows.clone()).map_err(|error| self.blame_category(made.category, error))
            };
            first_error(self.settings.compute(|| made.par_iter_mut().map(read).collect()))?;
        }
        let settle = |Made { category, dictionary, column, extent }| {
            let dictionary = match (&self.data.table.exchange, extent) {
                (Some(exchange), None) => {
                    exchange.resolve(&key(category), || Ok(dictionary), |ours, theirs| ours.absorb(&theirs).map(drop))
                }
                (_, Some(extent)) if extent != dictionary.size() => Err(changed_rows()),
                _ => Ok(dictionary),
            };
            Ok((dictionary.map_err(|error| self.blame_category(category, error))?, column))
        };
        for (dictionary, column) in first_error(self.settings.compute(|| made.into_par_iter().map(settle).collect()))? {
            self.data.dictionaries.push(dictionary);
            self.data.table.categories.push(column);
        }
        Ok(())
    }

    fn read_made(&self, Made { category, dictionary, column, .. }: &mut Made, rows: Range<usize>) -> Result<()> {
        for first in rows.clone().step_by(BLOCK_ROWS) {
            self.settings.job.cancel().check()?;
            let block = first..rows.end.min(first + BLOCK_ROWS);
            let cells = self.evaluator().cells(*category, block, |part| &self.data.dictionaries[part])?;
            let codes = read_categories(&cells, &Missing::default(), &mut &mut *dictionary)
                .map_err(|error| error.after_rows(first))?;
            column.append(codes, &self.data.table.spill)?;
        }
        Ok(())
    }

    fn blame_category(&self, category: usize, error: Error) -> Error {
        self.data.graph.categories[category].reader.blame(&self.blueprint.spec, error)
    }

    /// Gives codes to the categories that steps list, whether or not a row has them.
    fn declare_categories(&mut self, units: &[Pending<'_>]) -> Result<()> {
        let missing = Missing::new(&self.blueprint.spec.missing);
        for (pending, category) in units.iter().filter_map(|pending| Some((pending, pending.reads.category?))) {
            for key in self.blueprint.needs(pending.task.step).categories {
                (&mut self.data.dictionaries[category]).code(key.as_ref(), &missing)?;
            }
        }
        Ok(())
    }

    /// The memory that is held until the end.
    fn held_bytes(&self) -> usize {
        let sequences = self.data.sequences.len() * self.data.table.rows * Sequence::ROW_BYTES;
        let dictionaries: usize = self.data.dictionaries.iter().map(Dictionary::bytes).sum();
        column_bytes(self.blueprint) + self.held + sequences + dictionaries
    }

    fn bytes_of(&self, pending: &Pending<'_>) -> usize {
        self.step(pending.task).memory(&self.context(pending))
    }

    /// Whether a unit's memory is held until the end, and not only while it is fitted.
    fn stays(&self, pending: &Pending<'_>) -> bool {
        self.step(pending.task).shape() == Shape::Encoder
    }

    /// Refuses the pass before it starts if its state could never fit.
    fn check_memory(&self, units: &[Pending<'_>]) -> Result<()> {
        let mut held = self.held_bytes();
        for pending in units {
            let bytes = self.bytes_of(pending);
            self.settings.job.check(held + bytes).map_err(|error| self.blame(pending, error))?;
            if self.stays(pending) {
                held += bytes;
            }
        }
        Ok(())
    }

    /// The first of `units` that can be fitted side by side, once there is room for them.
    fn next_wave<'u>(&mut self, units: &'u [Pending<'a>]) -> Result<&'u [Pending<'a>]> {
        let held = self.held_bytes();
        let most = self.settings.job.most().saturating_sub(held) / 4;
        let mut bytes = 0;
        let mut copies = 0;
        let mut count = 0;
        for pending in units {
            let more = self.bytes_of(pending);
            if count > 0 && more > 0 && bytes + more > most {
                break;
            }
            bytes += more;
            copies += more * further_summaries(self.data.table.rows, more);
            count += 1;
            if self.stays(pending) {
                self.held += more;
            }
        }
        self.data.table.make_room(held + bytes, copies).map_err(|error| self.blame(&units[0], error))?;
        Ok(&units[..count])
    }

    /// Waits for room to count the categories, and to encode them with the finished fit.
    fn make_room_to_finish(&mut self) -> Result<()> {
        // The encoded fit is copied as it grows.
        let more = |dictionary: &Dictionary| dictionary.size() * size_of::<u64>() + 2 * dictionary.stored_bytes();
        let needed = self.held_bytes() + self.data.dictionaries.iter().map(more).sum::<usize>();
        self.data.table.make_room(needed, 0).map_err(|error| {
            match self.data.dictionaries.iter().enumerate().max_by_key(|(_, dictionary)| dictionary.bytes()) {
                Some((largest, _)) => self.blame_category(largest, error),
                None => error,
            }
        })
    }

    fn evaluator(&self) -> Evaluator<'_, Table> {
        Evaluator {
            spec: &self.blueprint.spec,
            graph: &self.data.graph,
            states: &self.states,
            source: &self.data.table,
        }
    }

    fn context<'c>(&'c self, pending: &'c Pending<'_>) -> Context<'c> {
        let order = self.blueprint.needs(pending.task.step).order;
        Context {
            rows: self.data.table.all_rows,
            is_distributed: self.data.table.exchange.is_some(),
            names: &pending.names,
            dictionary: pending
                .reads
                .category
                .map_or(&self.no_categories, |category| &self.data.dictionaries[category]),
            folds: self.data.folds,
            cancel: self.settings.job.cancel(),
            out_of_fold: pending.task.reads.iter().any(|&read| self.blueprint.variables[read].out_of_fold),
            outcome: self.data.outcome.as_ref(),
            sequence: self.data.sequences.iter().find(|(known, _)| Some(known) == order).map(|(_, sequence)| sequence),
        }
    }

    fn fit(&self, unit: usize, pending: &Pending<'_>) -> Result<Finished> {
        let scan = TableScan {
            evaluator: self.evaluator(),
            settings: self.settings,
            reads: &pending.reads,
            key: Some(format!("unit {unit}")),
        };
        self.step(pending.task).fit(&scan, &self.context(pending)).map_err(|error| self.blame(pending, error))
    }

    fn blame(&self, pending: &Pending<'_>, error: Error) -> Error {
        let per_column = matches!(self.step(pending.task).shape(), Shape::Map | Shape::Encoder);
        self.blueprint
            .spec
            .blame(pending.task.step, if per_column { error.in_column(&pending.names[0]) } else { error })
    }

    /// Adds a fitted unit to the graph, and its outputs to the variables that it writes.
    fn connect(&mut self, Pending { task, names, reads }: Pending<'_>, Finished { fitted, training }: Finished) {
        let (unit, variables, graph) = (self.states.len(), &self.blueprint.variables, &mut self.data.graph);
        let (written, name) = (task.writes[0], &variables[task.writes[0]].name);
        match (&fitted, reads.category) {
            (Fitted::Encoder(encoder), Some(category)) => {
                let names = encoder
                    .outputs()
                    .map_or(vec![name.clone()], |all| all.iter().map(|one| format!("{name}={one}")).collect());
                let node =
                    |(output, name)| Named { name, number: graph.add(Number::Encoded { unit, category, output }) };
                self.values[written].numbers = names.into_iter().enumerate().map(node).collect();
            }
            (Fitted::Combiner(_), _) => {
                let parts = task.reads.iter().filter_map(|&read| self.values[read].category).collect();
                self.add_category(written, task.step, Origin::Combined { unit, parts });
            }
            (Fitted::Selector(selector), _) => {
                let mut places = 0..;
                for (&read, &written) in task.reads.iter().zip(&task.writes) {
                    let kept =
                        self.values[read].numbers.iter().zip(&mut places).filter(|&(_, place)| selector.keeps(place));
                    let node = |(named, place): (&Named, _)| Named {
                        name: named.name.clone(),
                        number: graph.add(Number::Selected { unit, from: named.number, place }),
                    };
                    self.values[written].numbers = kept.map(node).collect();
                }
            }
            _ => {
                // A suffix goes on the column's name, before any `=category`.
                let name = format!("{name}{}", &names[0][variables[task.reads[0]].name.len()..]);
                let (from, table) = (reads.numbers[0], &mut self.data.table);
                let number = graph.add(Number::Mapped { unit, from });
                let deduce = |&input| fitted.as_map()?.moments(input, table.all_rows as u64);
                let moments = table.moments.get(&from).and_then(deduce);
                table.moments.extend(moments.map(|moments| (number, moments)));
                self.values[written].numbers.push(Named { name, number });
            }
        }
        let category = reads.category.filter(|_| fitted.as_encoder().is_some());
        self.data.graph.units.push(Unit { step: task.step, columns: names, category });
        self.data.table.training.push(training);
        self.states.push(fitted);
    }

    fn profiler(&self) -> Profiler<'_> {
        Profiler { evaluator: self.evaluator(), settings: self.settings }
    }

    /// Every part is tried before any may stop the fit, so that they share a distributed round.
    fn profile(&self, numbers: Result<Vec<NumberProfile>>) -> Result<Distribution> {
        let Ingested { table, dictionaries, outcome, .. } = &self.data;
        let profiler = self.profiler();
        let categories = profiler.categories(dictionaries);
        let target = outcome.as_ref().map(|outcome| profiler.target(outcome)).transpose();
        Ok(Distribution { rows: table.all_rows as u64, numbers: numbers?, categories: categories?, target: target? })
    }

    fn finish(mut self, numbers: Result<Vec<NumberProfile>>) -> Result<Trained> {
        self.learn_made_categories()?;
        self.data.graph.features = self.features()?;
        self.make_room_to_finish()?;
        let training = self.settings.compute(|| self.profile(numbers))?;
        let Ingested { graph, table, dictionaries, outcome, .. } = self.data;
        let dictionaries = dictionaries.into_iter().map(Arc::new).collect();
        let (spec, states, training) = (self.blueprint.spec.clone(), self.states, Arc::new(training));
        Trained::new(Fit { spec, graph, dictionaries, states, outcome, training, descent: None }, table)
    }

    fn features(&self) -> Result<Vec<Named>> {
        let mut owners = HashMap::new();
        let mut features = Vec::new();
        for variable in self.blueprint.features() {
            let column = &self.blueprint.variables[variable].name;
            for feature in &self.values[variable].numbers {
                if let Some(other) = owners.insert(&feature.name, column) {
                    return Err(Reason::InvalidSpec
                        .because(format_args!("would name a feature of both {other:?} and {column:?}"))
                        .with_value(&feature.name)
                        .remedy("Give one of their steps a `suffix`"));
                }
                features.push(feature.clone());
            }
        }
        limits::COLUMNS.check(features.len()).map(|()| features)
    }
}
