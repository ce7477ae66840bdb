//! Checks that a graph can be evaluated. An imported one may be connected in any way.

use hashbrown::HashSet;

use super::graph::{Graph, ValueId};
use crate::frame::ValueType;
use crate::limits;

/// What lies behind a value.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    /// The most nodes on one path to it.
    depth: usize,
    /// How many of the category inputs must have been read first.
    categories: usize,
}

impl Graph {
    /// Whether it has no cycle and no path over the limit, its categories can be read in their
    /// order, and its features are distinct numbers. [`Graph::add`] has checked the nodes' types.
    pub fn is_sound(&self) -> bool {
        let Some(ancestries) = self.ancestries() else { return false };
        let made_in_order = self.inputs[ValueType::Category].iter().enumerate().all(|(category, input)| {
            input.made_from.is_none_or(|from| {
                matches!(self.kind(from), Some(ValueType::Number | ValueType::Text))
                    && matches!(from, ValueId::Output { node, .. } if ancestries[node].categories <= category)
            })
        });
        let only_categories_are_made =
            self.all_inputs().all(|(kind, input)| kind == ValueType::Category || input.made_from.is_none());
        let mut seen = HashSet::with_capacity(self.features.len());
        let features_are_distinct_numbers = (self.features.iter())
            .all(|feature| self.kind(feature.value) == Some(ValueType::Number) && seen.insert(feature.value));
        made_in_order && only_categories_are_made && features_are_distinct_numbers && !self.features.is_empty()
    }

    /// That of each node's outputs, unless a node depends on a later one or is too deep.
    fn ancestries(&self) -> Option<Vec<Ancestry>> {
        let mut ancestries: Vec<Ancestry> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let mut ours = Ancestry::default();
            for &read in &node.reads {
                let behind = match read {
                    ValueId::Input(ValueType::Category, category) => {
                        ours.categories = ours.categories.max(category + 1);
                        self.inputs[ValueType::Category][category].made_from
                    }
                    other => Some(other),
                };
                let theirs = match behind {
                    Some(ValueId::Output { node, .. }) => *ancestries.get(node)?,
                    _ => Ancestry::default(),
                };
                ours.depth = ours.depth.max(theirs.depth + 1);
                ours.categories = ours.categories.max(theirs.categories);
            }
            limits::DEPTH.check(ours.depth).ok()?;
            ancestries.push(ours);
        }
        Some(ancestries)
    }
}
