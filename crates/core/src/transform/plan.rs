//! The transform, compiled once for each fit.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::batch::{Inputs, ReadBatch};
use super::features::Schedule;
use super::fit::Fit;
use super::graph::{Input, ValueId};
use super::lexicon::Lexicon;
use super::misses::{MissCounter, Misses};
use super::stages::Stage;
use crate::error::{Reason, Result};
use crate::frame::ValueType::{Category, Text, Time};
use crate::frame::{CellRules, ColumnSet, FeatureNames, Features, MISSING, Missing, PerType, Respeller, ValueType};
use crate::spec::{TimeFormats, Unseen};
use crate::stats::Period;
use crate::steps::lookup::Lookup;
use crate::steps::windows::History;

/// A fit with everything that does not depend on the batch worked out. Inputs that no feature
/// depends on are neither required nor read.
#[derive(Debug)]
pub struct Plan {
    pub(super) fit: Fit,
    names: FeatureNames,
    pub(crate) missing: Missing,
    /// For each category input that is read from the batch, if the fit's rules match other spellings.
    pub(super) respellers: Vec<Option<Arc<Respeller>>>,
    /// For each category input, whether windows' keys come from it.
    pub(super) open: Vec<bool>,
    misses: Arc<MissCounter>,
    pub(super) time_formats: TimeFormats,
    pub(super) columns: ColumnSet,
    /// The place in `columns` of each input that a batch must have.
    pub(super) places: PerType<Vec<Option<usize>>>,
    /// The text and time inputs among those.
    pub(super) others: Vec<(ValueType, usize)>,
    /// Whether some feature depends on each node.
    live_nodes: Vec<bool>,
    /// The nodes that refuse unseen categories, with the category input that each reads.
    strict: Vec<(usize, usize)>,
    pub(super) stages: Vec<Stage>,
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

    /// The features of a `batch` that has been `read`.
    pub(super) fn features(&self, batch: &RecordBatch, read: &ReadBatch<'_, Lexicon<'_>>) -> Result<Features> {
        self.refuse_unseen(batch, read)?;
        let values = self.schedule.compute(self.fit.evaluator(read), 0..read.inputs.rows)?;
        Ok(Features::new(self.names.clone(), values))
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
