//! Builds the graph from a blueprint, as fitting tells what each variable holds.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::{Error, Reason, Result};
use crate::frame::{PerType, ValueType};
use crate::limits;
use crate::spec::{Blueprint, Task, Wire};
use crate::steps::{Form, State};
use crate::transform::{Graph, Input, NamedValue, ValueId};

/// A node that is waiting to be fitted.
pub(super) struct Pending<'a> {
    pub task: &'a Task,
    /// The names of the values that it reads.
    pub names: Vec<String>,
    /// Those values, and then the ones that it only learns from.
    pub columns: Vec<ValueId>,
    /// The type of each.
    pub types: Vec<ValueType>,
}

/// A graph as far as it is known.
pub(super) struct GraphBuilder {
    pub graph: Graph,
    /// For each variable, its values as each type. It has none if a step dropped it.
    values: Vec<PerType<Vec<NamedValue>>>,
}

impl GraphBuilder {
    /// Starts with the inputs that come from the batch.
    pub fn new(blueprint: &Blueprint) -> Self {
        let mut builder = Self { graph: Graph::default(), values: vec![PerType::default(); blueprint.variables.len()] };
        blueprint.inputs().for_each(|(link, step)| builder.add_input(blueprint, link, step, None));
        builder
    }

    /// The nodes that `task` calls for.
    pub fn nodes<'a>(&mut self, blueprint: &Blueprint, task: &'a Task) -> Result<Vec<Pending<'a>>> {
        for link in task.columns() {
            self.make_category(blueprint, link, task.step);
        }
        let values = |link: &Wire| {
            self.values[link.variable][link.kind].iter().map(|value| (value, link.kind)).collect::<Vec<_>>()
        };
        let reads: Vec<_> = task.reads.iter().flat_map(values).collect();
        let learns_from: Vec<_> = task.learns_from.iter().flat_map(values).collect();
        limits::COLUMNS.check(reads.len()).map_err(|error| blueprint.spec.blame(task.step, error))?;
        let lacks_a_read = !task.form.is_in_place() && reads.len() < task.reads.len();
        if lacks_a_read || learns_from.len() < task.learns_from.len() {
            return Ok(Vec::new());
        }
        let node = |reads: &[(&NamedValue, ValueType)]| {
            let (columns, types) = reads.iter().chain(&learns_from).map(|&(read, kind)| (read.value, kind)).unzip();
            Pending { task, names: reads.iter().map(|(read, _)| read.name.clone()).collect(), columns, types }
        };
        Ok(reads.chunks(if task.form == Form::EachFeature { 1 } else { usize::MAX }).map(node).collect())
    }

    /// Adds a fitted node to the graph, and its outputs to the variables that it writes. Gives its index.
    pub fn connect(&mut self, blueprint: &Blueprint, pending: Pending<'_>, state: Arc<dyn State>) -> Result<usize> {
        let Pending { task, names, mut columns, .. } = pending;
        let learned_from = columns.split_off(names.len());
        let outputs = self.outputs(blueprint, task, &names, &*state);
        let mismatch = || blueprint.spec.blame(task.step, mismatch());
        let node = self.graph.add(task.step, columns, names, state).ok_or_else(mismatch)?;
        self.graph.nodes[node].learned_from = learned_from;
        for (place, output) in outputs.into_iter().enumerate() {
            let Some((link, name)) = output else { continue };
            let value = ValueId::Output { node, place };
            let kind = if link.kind == ValueType::Category { ValueType::Text } else { link.kind };
            if self.graph.kind(value) != Some(kind) {
                return Err(mismatch());
            }
            self.values[link.variable][kind].push(NamedValue { name, value });
            self.make_category(blueprint, link, task.step);
        }
        Ok(node)
    }

    /// Lists the features, once every node is connected.
    pub fn name_features(&mut self, blueprint: &Blueprint) -> Result<()> {
        let mut owners = HashMap::new();
        for variable in blueprint.features() {
            let column = &blueprint.variables[variable].name;
            for feature in &self.values[variable][ValueType::Number] {
                if let Some(other) = owners.insert(&feature.name, column) {
                    return Err(Reason::InvalidSpec
                        .because(format_args!("would name a feature of both {other:?} and {column:?}"))
                        .with_value(&feature.name)
                        .remedy("Give one of their steps a `suffix`"));
                }
                self.graph.features.push(feature.clone());
            }
        }
        if self.graph.features.is_empty() {
            return Err(Reason::CannotFit
                .because("no feature is left after `lasso` and `drop`")
                .remedy("Put `drop` before `lasso`"));
        }
        limits::COLUMNS.check(self.graph.features.len())
    }

    /// The variable and name of each output of a node that reads `names`. `None` for one that it drops.
    fn outputs(
        &self,
        blueprint: &Blueprint,
        task: &Task,
        names: &[String],
        state: &dyn State,
    ) -> Vec<Option<(Wire, String)>> {
        let name_of = |link: Wire| &blueprint.variables[link.variable].name;
        let writes = task.writes.iter().copied();
        match task.form {
            Form::Fixed => writes.map(|link| Some((link, name_of(link).clone()))).collect(),
            Form::Expanding => {
                let parts = state.expansion().unwrap_or_default();
                let expand = |link| parts.iter().map(move |part| Some((link, format!("{}={part}", name_of(link)))));
                writes.flat_map(expand).collect()
            }
            Form::EachFeature | Form::AllFeatures => {
                let features = |pair @ (read, _): (Wire, Wire)| {
                    std::iter::repeat_n(pair, self.values[read.variable][read.kind].len())
                };
                let links = task.reads.iter().copied().zip(writes).flat_map(features);
                // A suffix goes on the variable's name, before any `=part`.
                let output = |(place, (name, (read, written))): (usize, (&String, (Wire, Wire)))| {
                    state
                        .keeps(place)
                        .then(|| (written, format!("{}{}", name_of(written), &name[name_of(read).len()..])))
                };
                names.iter().zip(links).enumerate().map(output).collect()
            }
        }
    }

    /// Makes a category input of a variable's numbers or text, if `link` wants one that it lacks.
    fn make_category(&mut self, blueprint: &Blueprint, link: Wire, step: usize) {
        let values = &self.values[link.variable];
        if link.kind == ValueType::Category
            && values[ValueType::Category].is_empty()
            && let Some(from) = values[ValueType::Number].first().or(values[ValueType::Text].first())
        {
            self.add_input(blueprint, link, step, Some(from.value));
        }
    }

    fn add_input(
        &mut self,
        blueprint: &Blueprint,
        Wire { variable, kind }: Wire,
        step: usize,
        made_from: Option<ValueId>,
    ) {
        let name = &blueprint.variables[variable].name;
        let inputs = &mut self.graph.inputs[kind];
        self.values[variable][kind].push(NamedValue { name: name.clone(), value: ValueId::Input(kind, inputs.len()) });
        inputs.push(Input { name: name.clone(), step, made_from, had_leading_zeros: false });
    }
}

fn mismatch() -> Error {
    Reason::Internal.because("the step's state does not match its signature")
}
