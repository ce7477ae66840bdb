//! The routines that compute the cells of made categories, which come before the features.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use super::graph::{Graph, ValueId};
use super::routine::{Operand, Routine};
use crate::frame::ValueType;
use crate::steps::Flow;

/// What it takes to make one category.
#[derive(Debug)]
pub(super) struct Stage {
    /// The category input.
    pub category: usize,
    /// The value whose cells it is read from.
    pub from: ValueId,
    /// Whether anything else reads that value.
    pub is_shared: bool,
    pub routine: Routine,
    /// The values that are in the routine's registers afterwards and are still needed, with those
    /// registers. The batch holds them from then on, so that they are not computed again.
    pub keeps: Vec<(ValueId, usize)>,
}

impl Stage {
    /// A stage for each made category among `uses`, which are those of the whole graph, and the
    /// outputs that a batch holds after them all.
    pub fn all(graph: &Graph, uses: &HashMap<ValueId, usize>) -> (Vec<Self>, HashSet<ValueId>) {
        let mut stages = Vec::new();
        let mut held = HashSet::new();
        for (category, input) in graph.inputs[ValueType::Category].iter().enumerate() {
            let is_used = uses.contains_key(&ValueId::Input(ValueType::Category, category));
            let Some(from) = input.made_from.filter(|_| is_used) else { continue };
            let is_held = |value| matches!(value, ValueId::Input(..)) || held.contains(&value);
            let ours = graph.uses(&[from], is_held);
            let computed = ours.keys().filter(|&&value| !is_held(value)).flat_map(|&value| written_with(graph, value));
            let is_shared = |value: &ValueId| uses.get(value) > ours.get(value);
            // In order, so that the same error comes first in every process.
            let wanted = Vec::from_iter(computed.filter(is_shared).chain([from]).collect::<BTreeSet<_>>());
            let routine = Routine::given(graph, &wanted, &|value| held.contains(&value));
            let results = wanted.iter().zip(&routine.results).filter_map(|(&value, result)| match *result {
                Operand::Register(register) => Some((value, register)),
                Operand::Held(_) => None,
            });
            let keeps: Vec<_> = results.collect();
            held.extend(keeps.iter().map(|&(value, _)| value));
            stages.push(Self { category, from, is_shared: uses[&from] > 1, routine, keeps });
        }
        (stages, held)
    }
}

/// The outputs that the call which computes `value` writes.
fn written_with(graph: &Graph, value: ValueId) -> Vec<ValueId> {
    match value {
        ValueId::Output { node, .. } if graph.nodes[node].state.flow() == Flow::Joint => {
            (0..graph.nodes[node].outputs.len()).map(|place| ValueId::Output { node, place }).collect()
        }
        _ => vec![value],
    }
}
