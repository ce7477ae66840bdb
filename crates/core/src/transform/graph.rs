//! How each feature follows from the batch: inputs, and nodes that read values and write others.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::error::Error;
use crate::frame::{PerType, ValueType};
use crate::spec::Spec;
use crate::steps::{Flow, State};

/// A column that the graph reads or computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ValueId {
    /// The input at this place among those of its type.
    Input(ValueType, usize),
    /// One of a node's outputs.
    Output { node: usize, place: usize },
}

/// A column that is read from cells, once, for all the nodes that want it as this type.
#[derive(Debug, Clone)]
pub(crate) struct Input {
    pub name: String,
    /// The first step that reads it.
    pub step: usize,
    /// For a made category, the numbers or text that are its cells. Otherwise the batch has them.
    pub made_from: Option<ValueId>,
    /// For text, whether training had a number such as `020`. A typed number is then refused.
    pub had_leading_zeros: bool,
}

impl Input {
    /// Names the column and the step in `error`.
    pub fn blame(&self, spec: &Spec, error: Error) -> Error {
        spec.blame(self.step, error.in_column(&self.name))
    }
}

/// One step fitted to some values.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub step: usize,
    pub reads: Vec<ValueId>,
    /// The name of each of those.
    pub columns: Vec<String>,
    /// The values that only fitting read. They are part of what its outputs mean.
    pub learned_from: Vec<ValueId>,
    pub state: Arc<dyn State>,
    /// The type of each output.
    pub outputs: Vec<ValueType>,
}

impl Node {
    /// The places in [`Self::reads`] that the output at `place` depends on.
    pub fn places_behind(&self, place: usize) -> std::ops::Range<usize> {
        if self.state.flow() == Flow::InPlace { place..place + 1 } else { 0..self.reads.len() }
    }

    /// The category input that it reads first, if it does.
    pub fn category(&self) -> Option<usize> {
        if let [ValueId::Input(ValueType::Category, category), ..] = self.reads[..] { Some(category) } else { None }
    }

    /// Names the step in `error`, and the column if there is only one.
    pub fn blame(&self, spec: &Spec, error: Error) -> Error {
        spec.blame(self.step, if let [only] = &self.columns[..] { error.in_column(only) } else { error })
    }
}

/// A value under the name that users know it by.
#[derive(Debug, Clone)]
pub(crate) struct NamedValue {
    pub name: String,
    pub value: ValueId,
}

/// Each node comes after those that it reads, and each made category after those that it depends on.
#[derive(Debug, Clone, Default)]
pub(crate) struct Graph {
    pub inputs: PerType<Vec<Input>>,
    pub nodes: Vec<Node>,
    pub features: Vec<NamedValue>,
}

impl Graph {
    /// The type of `value`, if the graph has it.
    pub fn kind(&self, value: ValueId) -> Option<ValueType> {
        match value {
            ValueId::Input(kind, at) => self.inputs[kind].get(at).map(|_| kind),
            ValueId::Output { node, place } => self.nodes.get(node)?.outputs.get(place).copied(),
        }
    }

    /// Adds a node and gives its index, unless `state` cannot read those values.
    pub fn add(
        &mut self,
        step: usize,
        reads: Vec<ValueId>,
        columns: Vec<String>,
        state: Arc<dyn State>,
    ) -> Option<usize> {
        let kinds: Vec<ValueType> = reads.iter().map(|&value| self.kind(value)).collect::<Option<_>>()?;
        let outputs = state.outputs(&kinds).filter(|_| !reads.is_empty() && columns.len() == reads.len())?;
        self.nodes.push(Node { step, reads, columns, learned_from: Vec::new(), state, outputs });
        Some(self.nodes.len() - 1)
    }

    /// The category input that a made one [is a copy of](State::copies_categories), if it is one.
    pub fn copied_category(&self, category: usize) -> Option<usize> {
        let ValueId::Output { node, .. } = self.inputs[ValueType::Category][category].made_from? else { return None };
        Some(&self.nodes[node]).filter(|node| node.state.copies_categories())?.category()
    }

    /// Every input, by type.
    pub fn all_inputs(&self) -> impl Iterator<Item = (ValueType, &Input)> {
        ValueType::ALL.into_iter().flat_map(|kind| self.inputs[kind].iter().map(move |input| (kind, input)))
    }

    /// Adds to an error about a column the first step that reads it.
    pub fn blame_reader(&self, spec: &Spec, error: Error) -> Error {
        let inputs = self.all_inputs().filter(|(_, input)| Some(&input.name) == error.place().column.as_ref());
        match inputs.min_by_key(|(_, input)| input.step) {
            Some((_, input)) => input.blame(spec, error),
            None => error,
        }
    }

    /// The values that it takes to get `wanted`, and how often each is then used. It does not look
    /// behind a value that `is_held`.
    pub fn uses(&self, wanted: &[ValueId], is_held: impl Fn(ValueId) -> bool) -> HashMap<ValueId, usize> {
        let mut uses = HashMap::with_capacity(2 * wanted.len());
        let mut joint_nodes = HashSet::new();
        let mut stack = wanted.to_vec();
        while let Some(value) = stack.pop() {
            if *uses.entry(value).and_modify(|count| *count += 1).or_insert(1) > 1 || is_held(value) {
                continue;
            }
            match value {
                ValueId::Input(kind, at) => stack.extend(self.inputs[kind][at].made_from),
                ValueId::Output { node: index, place } => {
                    let node = &self.nodes[index];
                    if node.state.flow() != Flow::Joint || joint_nodes.insert(index) {
                        stack.extend(&node.reads[node.places_behind(place)]);
                    }
                }
            }
        }
        uses
    }

    /// The features' values, in output order.
    pub fn feature_values(&self) -> Vec<ValueId> {
        self.features.iter().map(|feature| feature.value).collect()
    }
}
