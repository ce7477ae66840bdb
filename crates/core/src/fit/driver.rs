//! Fits the nodes pass by pass, within the memory that the job may hold.

use std::sync::Arc;

use rayon::prelude::*;

use super::builder::{GraphBuilder, Pending};
use super::made;
use super::profile::Profiler;
use super::scan::{Shown, ShownLabels, TableScan, further_summaries};
use super::settings::Settings;
use super::table::Table;
use super::training_set::TrainingSet;
use crate::error::{Error, Result, first_error};
use crate::frame::{CellRules, Coder, Dictionary, Missing, ValueType};
use crate::spec::{Blueprint, Unseen};
use crate::stats::Outcome;
use crate::steps::{Form, NodeContext, NodeFit, Order, Sequence};
use crate::transform::{Evaluator, Fit, ValueId};

/// Roughly what a column takes in the graph, the profile, the plan and the stored fit together.
const COLUMN_BYTES: usize = 1536;

/// The memory that a fit takes whatever its rows.
pub(super) fn column_bytes(blueprint: &Blueprint) -> usize {
    blueprint.variables.len() * COLUMN_BYTES
}

/// Everything that reading the batches produced, and the nodes so far.
pub(super) struct Driver<'a> {
    pub blueprint: &'a Blueprint,
    pub settings: &'a Settings,
    pub builder: GraphBuilder,
    pub table: Table,
    pub outcome: Option<Outcome>,
    pub folds: usize,
    pub sequences: Vec<(Order, Sequence)>,
    /// The bytes that states hold until the end.
    pub state_bytes: usize,
}

/// How far some work got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reached {
    End,
    /// It needs what only a later round of a distributed fit will know.
    NextRound,
}

impl<'a> Driver<'a> {
    /// Fits every step. `None` until a later round of a distributed fit.
    pub fn run(mut self) -> Result<Option<TrainingSet>> {
        self.table.make_room(self.held_bytes(), 0)?;
        // The inputs' moments spare many nodes a pass.
        let numbers = self.settings.compute(|| self.profiler().number_inputs())?;
        let profiles = numbers.iter().flatten().enumerate();
        self.table
            .moments
            .extend(profiles.map(|(at, profile)| (ValueId::Input(ValueType::Number, at), profile.moments)));
        let reached = self.fit_nodes()?;
        if reached == Reached::End {
            self.builder.name_features(self.blueprint)?;
            self.make_room_to_finish()?;
        }
        // The profile needs no node, so it goes as far as it can in every round.
        let training = self.settings.compute(|| self.profiler().distribution(numbers, self.outcome.as_ref()))?;
        let Some(training) = training.filter(|_| reached == Reached::End) else { return Ok(None) };
        let fit = Fit {
            spec: self.blueprint.spec.clone(),
            cell_rules: CellRules::LATEST,
            graph: self.builder.graph,
            dictionaries: self.table.dictionaries.clone(),
            outcome: self.outcome,
            training: Arc::new(training),
            descent: None,
            mature: self.table.calendar.as_ref().map(|calendar| calendar.mature.clone()),
            history: None,
        };
        let fit = match &self.table.calendar {
            Some(calendar) => self.settings.compute(|| calendar.add_history(&fit))?,
            None => fit,
        };
        TrainingSet::new(fit, self.table).map(Some)
    }

    fn fit_nodes(&mut self) -> Result<Reached> {
        for pass in 0..=self.blueprint.tasks.iter().map(|task| task.pass).max().unwrap_or(0) {
            if self.pass(pass)? == Reached::NextRound {
                return Ok(Reached::NextRound);
            }
        }
        self.learn_made_categories()
    }

    fn pass(&mut self, pass: usize) -> Result<Reached> {
        let mut nodes = Vec::new();
        for task in self.blueprint.tasks.iter().filter(|task| task.pass == pass) {
            nodes.extend(self.builder.nodes(self.blueprint, task)?);
        }
        if self.learn_made_categories()? == Reached::NextRound {
            return Ok(Reached::NextRound);
        }
        self.declare_categories(&nodes)?;
        self.check_memory(&nodes)?;
        let mut fits = Vec::new();
        while fits.len() < nodes.len() {
            let first = self.builder.graph.nodes.len() + fits.len();
            let wave = self.next_wave(&nodes[fits.len()..])?;
            let fit = |(place, pending)| self.fit(first + place, pending);
            fits.extend(
                self.settings.compute(|| wave.par_iter().enumerate().with_max_len(1).map(fit).collect::<Vec<_>>()),
            );
        }
        let Some(fits) = first_error(fits)?.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(Reached::NextRound);
        };
        nodes.into_iter().zip(fits).try_for_each(|(pending, fit)| self.connect(pending, fit))?;
        Ok(Reached::End)
    }

    fn learn_made_categories(&mut self) -> Result<Reached> {
        let held = self.held_bytes();
        let graph = &self.builder.graph;
        made::learn(&self.blueprint.spec, graph, &mut self.table, self.settings, held)?;
        let has_all = self.table.dictionaries.len() == graph.inputs[ValueType::Category].len();
        Ok(if has_all { Reached::End } else { Reached::NextRound })
    }

    /// Gives codes to the categories that steps list, whether or not a row has them.
    fn declare_categories(&mut self, nodes: &[Pending<'_>]) -> Result<()> {
        let missing = Missing::new(&self.blueprint.spec.missing);
        for pending in nodes {
            let ValueId::Input(ValueType::Category, at) = pending.columns[0] else { continue };
            // A copy can hold only the categories that its original knows.
            for at in std::iter::successors(Some(at), |&at| self.builder.graph.copied_category(at)) {
                for key in &self.blueprint.needs[pending.task.step].categories {
                    Arc::make_mut(&mut self.table.dictionaries[at]).code(key.as_ref(), &missing)?;
                }
            }
        }
        Ok(())
    }

    fn fit(&self, node: usize, pending: &Pending<'_>) -> Result<Option<NodeFit>> {
        let needs = &self.blueprint.needs[pending.task.step];
        // A step that reads labels also sees any folds, to allow for out-of-fold columns.
        let folds = needs.folds || needs.labels;
        let labels = match pending.task.form {
            _ if !needs.labels => ShownLabels::None,
            Form::AllFeatures => ShownLabels::Mature,
            _ => ShownLabels::Weighted,
        };
        if let Some(calendar) = self.table.calendar.as_ref().filter(|_| labels == ShownLabels::Mature) {
            calendar.require_mature_labels().map_err(|error| self.blame(pending, error))?;
        }
        let shown = Shown { columns: &pending.columns, labels, folds, labels_as_column: false };
        let scan =
            TableScan { evaluator: self.evaluator(), settings: self.settings, shown, key: format!("node {node}") };
        let step = self.blueprint.spec.step(pending.task.step);
        step.fit(&scan, &self.context(pending)).map_err(|error| self.blame(pending, error))
    }

    fn connect(&mut self, pending: Pending<'_>, NodeFit { state, training_kernel }: NodeFit) -> Result<()> {
        let before = self.table.moments.get(&pending.columns[0]);
        let after = before.and_then(|&before| state.moments(before, self.table.all_rows as u64));
        let node = self.builder.connect(self.blueprint, pending, state)?;
        self.table.moments.extend(after.map(|after| (ValueId::Output { node, place: 0 }, after)));
        self.table.training_kernels.push(training_kernel);
        Ok(())
    }

    fn evaluator(&self) -> Evaluator<'_, Table> {
        Evaluator { spec: &self.blueprint.spec, graph: &self.builder.graph, source: &self.table }
    }

    fn profiler(&self) -> Profiler<'_> {
        Profiler { evaluator: self.evaluator(), settings: self.settings }
    }

    fn context<'c>(&'c self, pending: &'c Pending<'_>) -> NodeContext<'c> {
        let order = self.blueprint.needs[pending.task.step].order.as_ref();
        let dictionary = |value: &ValueId| match *value {
            ValueId::Input(ValueType::Category, at) => Some(&*self.table.dictionaries[at]),
            _ => None,
        };
        let text_bytes = match (pending.columns[0], &self.table.exchange) {
            (ValueId::Input(ValueType::Text, at), None) => Some(self.table.texts[at].bytes.rows()),
            _ => None,
        };
        let calendar = self.table.calendar.as_ref();
        NodeContext {
            rows: self.table.all_rows,
            names: &pending.names,
            types: &pending.types,
            dictionaries: pending.columns.iter().map(dictionary).collect(),
            text_bytes,
            is_distributed: self.table.exchange.is_some(),
            folds: self.folds,
            out_of_fold: pending.task.out_of_fold,
            refuses_unseen: self.blueprint.spec.steps[pending.task.step].common.unseen == Some(Unseen::Error),
            outcome: self.outcome.as_ref(),
            sequence: self.sequences.iter().find(|(known, _)| Some(known) == order).map(|(_, sequence)| sequence),
            timeline: self.blueprint.spec.timeline(),
            horizon: calendar.map(|calendar| calendar.horizon),
            periods: calendar.map_or(1, |calendar| calendar.census.0.len()),
            labels: calendar.map_or(0, |calendar| calendar.labels),
            cancel: self.settings.job.cancel(),
        }
    }

    fn blame(&self, pending: &Pending<'_>, error: Error) -> Error {
        let error = match &pending.names[..] {
            [only] if pending.task.form != Form::AllFeatures => error.in_column(only),
            _ => error,
        };
        self.blueprint.spec.blame(pending.task.step, error)
    }

    /// The memory that is held until the end.
    fn held_bytes(&self) -> usize {
        let sequences = self.sequences.len() * self.table.sequence_bytes();
        let dictionaries: usize = self.table.dictionaries.iter().map(|dictionary| dictionary.bytes()).sum();
        column_bytes(self.blueprint) + self.state_bytes + sequences + dictionaries
    }

    fn bytes_of(&self, pending: &Pending<'_>) -> usize {
        self.blueprint.spec.step(pending.task.step).memory(&self.context(pending))
    }

    /// How much of a node's memory is held until the end, and not only while it is fitted. One that
    /// works in place keeps a few numbers of its summary, and any other may keep a table.
    fn kept_bytes_of(&self, pending: &Pending<'_>) -> usize {
        let step = self.blueprint.spec.step(pending.task.step);
        if pending.task.form.is_in_place() { 0 } else { step.kept_memory(&self.context(pending)) }
    }

    /// Refuses the pass before it starts if its states could never fit.
    fn check_memory(&self, nodes: &[Pending<'_>]) -> Result<()> {
        let mut held = self.held_bytes();
        for pending in nodes {
            let bytes = self.bytes_of(pending);
            self.settings.job.check(held + bytes).map_err(|error| self.blame(pending, error))?;
            held += self.kept_bytes_of(pending);
        }
        Ok(())
    }

    /// The first of `nodes` that can be fitted side by side, once there is room for them.
    fn next_wave<'n>(&mut self, nodes: &'n [Pending<'a>]) -> Result<&'n [Pending<'a>]> {
        let held = self.held_bytes();
        let most = self.settings.job.most().saturating_sub(held) / 4;
        let mut bytes = 0;
        let mut copies = 0;
        let mut count = 0;
        for pending in nodes {
            let more = self.bytes_of(pending);
            if count > 0 && more > 0 && bytes + more > most {
                break;
            }
            bytes += more;
            copies += more * further_summaries(self.table.rows, more);
            count += 1;
            self.state_bytes += self.kept_bytes_of(pending);
        }
        self.table.make_room(held + bytes, copies).map_err(|error| self.blame(&nodes[0], error))?;
        Ok(&nodes[..count])
    }

    /// Waits for room to count the categories, and to encode them with the fit.
    fn make_room_to_finish(&mut self) -> Result<()> {
        // Each is copied into its message, and that into the fit's bytes.
        let more = |dictionary: &Arc<Dictionary>| dictionary.size() * size_of::<u64>() + 2 * dictionary.stored_bytes();
        let needed = self.held_bytes() + self.table.dictionaries.iter().map(more).sum::<usize>();
        self.table.make_room(needed, 0).map_err(|error| {
            let inputs = self.builder.graph.inputs[ValueType::Category].iter().zip(&self.table.dictionaries);
            match inputs.max_by_key(|(_, dictionary)| dictionary.bytes()) {
                Some((largest, _)) => largest.blame(&self.blueprint.spec, error),
                None => error,
            }
        })
    }
}
