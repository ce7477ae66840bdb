//! The transform, compiled once for each fit.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use rayon::prelude::*;

use super::batch::{Inputs, ReadBatch};
use super::features::{PARALLEL_CELLS, Schedule, TILE, cut};
use super::fit::Fit;
use super::graph::{Input, ValueId};
use super::lexicon::{HeldKeys, Lexicon};
use super::misses::{MissCounter, Misses};
use super::routine::Routine;
use super::stages::Stage;
use crate::error::{Reason, Result, first_error};
use crate::frame::ValueType::{Category, Number, Text, Time};
use crate::frame::{
    self, CategoryReader, CellRules, Coded, Coder, Column, ColumnSet, FeatureNames, Features, LaterKeys, MISSING,
    Missing, PerType, Respeller, Texts, ValueType, cell_text, header, read_categories, read_numbers, read_texts,
    read_times, refuse_typed_numbers,
};
use crate::spec::{TimeFormats, Unseen};
use crate::stats::Period;
use crate::steps::lookup::Lookup;
use crate::steps::windows::History;

/// A fit with everything that does not depend on the batch worked out. Inputs that no feature
/// depends on are neither required nor read.
#[derive(Debug)]
pub struct Plan {
    fit: Fit,
    names: FeatureNames,
    pub(crate) missing: Missing,
    /// For each category input that is read from the batch, if the fit's rules match other spellings.
    respellers: Vec<Option<Arc<Respeller>>>,
    /// For each category input, whether windows' keys come from it.
    open: Vec<bool>,
    misses: Arc<MissCounter>,
    time_formats: TimeFormats,
    columns: ColumnSet,
    /// The place in `columns` of each input that a batch must have.
    places: PerType<Vec<Option<usize>>>,
    /// The text and time inputs among those.
    others: Vec<(ValueType, usize)>,
    /// Whether some feature depends on each node.
    live_nodes: Vec<bool>,
    /// The nodes that refuse unseen categories, with the category input that each reads.
    strict: Vec<(usize, usize)>,
    stages: Vec<Stage>,
    schedule: Schedule,
}

/// The result of a transform.
#[derive(Debug)]
pub struct Transformed {
    /// The features.
    pub features: Features,
    /// The cells that were unseen or respelled.
    pub misses: Misses,
    /// The most periods by which a row's windows ended short, because the version's history is not new enough.
    pub stale_by: Period,
    /// What was read, for the traffic statistics.
    pub inputs: Inputs,
}

impl Plan {
    /// Compiles `fit`.
    pub fn new(fit: Fit) -> Result<Self> {
        if !fit.graph.is_sound() {
            return Err(Reason::Damaged.because("the fit's steps do not connect"));
        }
        let features = fit.graph.feature_values();
        Self::compile(fit, &features, None)
    }

    /// The same fit over another `history`. All that grows with the training rows is shared.
    pub(crate) fn with_history(&self, history: History) -> Result<Self> {
        Self::compile(self.fit.with_history(history), &self.fit.graph.feature_values(), Some(self))
    }

    /// A plan that reads what these `values` need, and not the features.
    pub(crate) fn for_values(&self, values: &[ValueId]) -> Result<Self> {
        Self::compile(self.fit.clone(), values, Some(self))
    }

    fn compile(fit: Fit, wanted: &[ValueId], relative: Option<&Self>) -> Result<Self> {
        let graph = &fit.graph;
        let uses = graph.uses(wanted, |_| false);
        let mut columns = ColumnSet::default();
        let places: PerType<Vec<_>> = PerType::from_fn(|kind| {
            let place = |(at, input): (usize, &Input)| {
                let is_required = input.made_from.is_none() && uses.contains_key(&ValueId::Input(kind, at));
                is_required.then(|| columns.add(&input.name))
            };
            graph.inputs[kind].iter().enumerate().map(place).collect()
        });
        let mut live_nodes = vec![false; graph.nodes.len()];
        for value in uses.keys() {
            if let ValueId::Output { node, .. } = *value {
                live_nodes[node] = true;
            }
        }
        let strict = (graph.nodes.iter().enumerate())
            .filter(|&(index, node)| {
                live_nodes[index] && fit.spec.steps[node.step].common.unseen == Some(Unseen::Error)
            })
            .filter_map(|(index, node)| Some((index, node.category()?)))
            .collect();
        let (stages, held) = Stage::all(graph, &uses);
        let names = FeatureNames::new(graph.features.iter().map(|feature| feature.name.as_str()));
        let required = |kind| places[kind].iter().enumerate().filter_map(move |(at, place)| place.map(|_| (kind, at)));
        let respeller = |(at, place): (usize, &Option<usize>)| {
            let had_missing = fit.training.categories[at].counts.of(MISSING) > 0;
            let is_needed = place.is_some() && fit.cell_rules == CellRules::Respelling;
            let shared = relative.and_then(|relative| relative.respellers[at].clone());
            shared.or_else(|| is_needed.then(|| Arc::new(Respeller::new(fit.dictionaries[at].clone(), had_missing))))
        };
        Ok(Self {
            missing: Missing::under(fit.cell_rules, &fit.spec.missing),
            respellers: places[Category].iter().enumerate().map(respeller).collect(),
            open: graph.open_inputs(),
            misses: relative.map_or_else(|| Arc::new(MissCounter::new(&fit)), |relative| relative.misses.clone()),
            others: [Text, Time].into_iter().flat_map(required).collect(),
            time_formats: TimeFormats::new(&fit.spec)?,
            schedule: Schedule::given(held),
            fit,
            names,
            columns,
            places,
            live_nodes,
            strict,
            stages,
        })
    }

    /// The fit.
    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    /// The features' names.
    pub fn names(&self) -> &FeatureNames {
        &self.names
    }

    /// How many columns a batch must have.
    pub fn input_count(&self) -> usize {
        self.columns.names().len()
    }

    /// The columns that a batch must have, and how each is read. A column that is read in two
    /// ways is listed twice.
    pub fn columns(&self) -> Vec<(String, ValueType)> {
        let of_kind =
            |kind| self.places[kind].iter().flatten().map(move |&at| (self.columns.names()[at].clone(), kind));
        ValueType::ALL.into_iter().flat_map(of_kind).collect()
    }

    /// How the columns that are read as times are written.
    pub fn time_formats(&self) -> &TimeFormats {
        &self.time_formats
    }

    /// Computes the features of `batch`. A row's do not depend on the other rows.
    pub fn transform(&self, batch: &RecordBatch) -> Result<Transformed> {
        let mut coders = self.coders();
        let read = self.read(batch, &mut coders)?;
        let features = self.features(batch, &read)?;
        Ok(Transformed {
            features,
            misses: self.misses.count(&self.fit, &read),
            stale_by: self.shortfall(&read),
            inputs: read.into_inputs(),
        })
    }

    /// See [`Transformed::stale_by`].
    fn shortfall(&self, read: &ReadBatch<'_, Lexicon<'_>>) -> Period {
        let Some((history, time)) = self.fit.history().zip(self.fit.spec.time.as_ref()) else { return 0 };
        let is_time =
            |&&(kind, at): &&(ValueType, usize)| kind == Time && self.fit.graph.inputs[Time][at].name == time.column;
        let times = self.others.iter().find(is_time).map(|&(kind, at)| read.others[&ValueId::Input(kind, at)].times());
        let periods = history.timeline().periods(times.unwrap_or_default()).unwrap_or_default();
        periods.into_iter().max().map_or(0, |latest| history.shortfall(latest))
    }

    /// Whether windows' keys come from the category input at this place.
    pub(crate) fn is_open(&self, at: usize) -> bool {
        self.open[at]
    }

    /// Whether a batch must have the input at this place among those of its `kind`.
    pub(crate) fn requires(&self, kind: ValueType, at: usize) -> bool {
        self.places[kind][at].is_some()
    }

    /// Whether some feature depends on the node at `index`.
    pub(crate) fn is_live(&self, index: usize) -> bool {
        self.live_nodes[index]
    }

    /// Reads `batch`, with one of `coders` for each category input.
    pub(crate) fn read<'c, C: Coder>(&self, batch: &RecordBatch, coders: &'c mut [C]) -> Result<ReadBatch<'c, C>> {
        let positions = self.locate(batch)?;
        let rules = self.fit.cell_rules;
        let batch = &*rules.without_extensions(batch, &positions)?;
        let cells =
            |kind, at: usize| self.places[kind][at].map(|place| -> &dyn Array { batch.column(positions[place]) });
        let blame = |kind, at: usize, error| self.fit.graph.inputs[kind][at].blame(&self.fit.spec, error);
        let read_number = |at| {
            let numbers = cells(Number, at).map_or(Ok(Vec::new()), |cells| read_numbers(cells, &self.missing));
            numbers.map_err(|error| blame(Number, at, error))
        };
        let read_category = |(at, coder): (usize, &mut C)| {
            let held = self.fit.history().filter(|_| self.open[at]).map(|history| HeldKeys(history, at));
            let later_keys = held.as_ref().map(|held| held as &dyn LaterKeys);
            let reader =
                CategoryReader { rules, missing: &self.missing, respeller: self.respellers[at].as_deref(), later_keys };
            let coded = cells(Category, at).map_or(Ok(Coded::default()), |cells| reader.read(cells, coder));
            coded.map_err(|error| blame(Category, at, error))
        };
        let rows = batch.num_rows();
        let number_inputs = 0..self.places[Number].len();
        let read_other = |&(kind, at): &(ValueType, usize)| {
            let cells = cells(kind, at).expect("it is required");
            let column = match kind {
                Text => self.read_text(at, cells).map(|texts| Column::Texts(Cow::Owned(texts))),
                _ => self.read_time(at, cells).map(|times| Column::Times(times.into())),
            };
            Ok((ValueId::Input(kind, at), column.map_err(|error| blame(kind, at, error))?))
        };
        let ((coded, others), numbers) = if rows * positions.len() < PARALLEL_CELLS {
            (
                (
                    collect_exact(coders.iter_mut().enumerate().map(read_category)),
                    collect_exact(self.others.iter().map(read_other)),
                ),
                collect_exact(number_inputs.map(read_number)),
            )
        } else {
            rayon::join(
                || {
                    rayon::join(
                        || first_error(coders.par_iter_mut().enumerate().with_max_len(1).map(read_category).collect()),
                        || first_error(self.others.par_iter().with_max_len(1).map(read_other).collect()),
                    )
                },
                || first_error(number_inputs.into_par_iter().map(read_number).collect()),
            )
        };
        let numbers = numbers?;
        let coded = coded?;
        let respelled =
            coded.iter().map(|coded| coded.respelled.len()).enumerate().filter(|&(_, rows)| rows > 0).collect();
        let inputs =
            Inputs { rows, numbers, codes: coded.into_iter().map(|coded| coded.codes).collect(), ..Inputs::default() };
        let mut read = ReadBatch { inputs, others: others?.into_iter().collect(), respelled, coders };
        self.stages.iter().try_for_each(|stage| self.make_category(stage, &mut read))?;
        Ok(read)
    }

    fn read_time(&self, at: usize, cells: &dyn Array) -> Result<Vec<frame::Time>> {
        read_times(cells, &self.missing, self.time_formats.of(&self.fit.graph.inputs[Time][at].name))
    }

    fn read_text(&self, at: usize, cells: &dyn Array) -> Result<Texts> {
        let texts = read_texts(cells, &self.missing)?;
        if self.fit.graph.inputs[Text][at].had_leading_zeros {
            refuse_typed_numbers(cells, &texts)?;
        }
        Ok(texts)
    }

    /// A coder for each category input, which knows its training categories.
    pub(crate) fn coders(&self) -> Vec<Lexicon<'_>> {
        let inputs = self.fit.dictionaries.iter().zip(&self.open);
        inputs.map(|(training, &is_open)| Lexicon { training, is_open, newcomers: None }).collect()
    }

    /// The features of a `batch` that has been `read`.
    pub(super) fn features(&self, batch: &RecordBatch, read: &ReadBatch<'_, Lexicon<'_>>) -> Result<Features> {
        self.refuse_unseen(batch, read)?;
        let values = self.schedule.compute(self.fit.evaluator(read), 0..read.inputs.rows)?;
        Ok(Features::new(self.names.clone(), values))
    }

    /// The cell that one `row` of a category input was read from, as text.
    pub(super) fn category_cell(
        &self,
        batch: &RecordBatch,
        read: &ReadBatch<'_, Lexicon<'_>>,
        category: usize,
        row: usize,
    ) -> Result<String> {
        if let Some(original) = self.fit.graph.copied_category(category)
            && read.inputs.codes[original][row] != MISSING
        {
            return self.category_cell(batch, read, original, row);
        }
        if let Some(place) = self.places[Category][category] {
            let position = self.locate(batch)?[place];
            return Ok(cell_text(self.fit.cell_rules.without_extensions(batch, &[position])?.column(position), row));
        }
        let routine = Routine::new(&self.fit.graph, self.fit.graph.inputs[Category][category].made_from.as_slice());
        let cells = self.fit.evaluator(read).columns(&routine, row..row + 1)?.pop();
        Ok(cells.map(|cells| cell_text(&cells.into_cells(), 0)).unwrap_or_default())
    }

    fn locate(&self, batch: &RecordBatch) -> Result<Vec<usize>> {
        self.columns.locate(&header(batch)?).map_err(|error| self.fit.graph.blame_reader(&self.fit.spec, error))
    }

    /// Makes a tile of rows at a time, so that only what later work needs is ever held whole.
    fn make_category<C: Coder>(&self, stage: &Stage, read: &mut ReadBatch<'_, C>) -> Result<()> {
        let input = &self.fit.graph.inputs[Category][stage.category];
        let shared = stage.keeps.iter().filter(|&&(value, _)| value != stage.from || stage.is_shared);
        let mut kept: Vec<_> =
            shared.map(|&(value, at)| (value, at, Column::blank(stage.routine.registers[at], 0))).collect();
        let mut codes = Vec::with_capacity(read.inputs.rows);
        for rows in cut(0..read.inputs.rows, TILE) {
            let mut registers = self.fit.evaluator(read).registers(&stage.routine, rows.clone())?;
            kept.iter_mut().for_each(|(_, at, column)| column.append(&registers[*at]));
            let cells = match stage.keeps.iter().find(|&&(value, _)| value == stage.from) {
                Some(&(_, at)) => std::mem::take(&mut registers[at]).into_cells(),
                None => read.others[&stage.from].slice(rows.clone()).into_cells(),
            };
            let coded = read_categories(&cells, &Missing::default(), &mut read.coders[stage.category]);
            codes.extend(coded.map_err(|error| input.blame(&self.fit.spec, error.after_rows(rows.start)))?);
        }
        read.others.extend(kept.into_iter().map(|(value, _, column)| (value, column)));
        read.inputs.codes[stage.category] = codes;
        Ok(())
    }

    fn refuse_unseen(&self, batch: &RecordBatch, read: &ReadBatch<'_, Lexicon<'_>>) -> Result<()> {
        for &(node, category) in &self.strict {
            let node = &self.fit.graph.nodes[node];
            if let Some(row) = read.inputs.codes[category].iter().position(|&code| !node.state.knows(code)) {
                let error = match self.fit.spec.step(node.step).downcast::<Lookup>() {
                    Some(_) => Lookup::refusal(),
                    None => Reason::UnseenCategory
                        .because("was not seen in training, and the step has `unseen = \"error\"`")
                        .remedy("Correct it, or fit again on rows that have it"),
                };
                let error = error.with_value(self.category_cell(batch, read, category, row)?);
                return Err(node.blame(&self.fit.spec, error.in_column(&node.columns[0]).at_row(row)));
            }
        }
        Ok(())
    }
}

/// Collects into one allocation. `collect` on results grows its list, which a single row notices.
fn collect_exact<T>(results: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(results.len());
    for result in results {
        values.push(result?);
    }
    Ok(values)
}
