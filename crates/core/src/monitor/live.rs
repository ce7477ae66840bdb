//! Finds the target encodings that a plan serves.

use crate::stats::Period;
use crate::steps::target_encoding::TargetEncoding;
use crate::steps::windows::Windows;
use crate::transform::{Node, Plan};

/// A target encoding that some feature depends on.
pub(super) struct LiveEncoding<'a> {
    pub index: usize,
    pub node: &'a Node,
    pub category: usize,
    pub encoding: &'a TargetEncoding,
}

impl Plan {
    /// The nodes that encode the target over windows, each with the periods in its windows.
    pub(super) fn live_windows(&self) -> impl Iterator<Item = (&Node, &[Option<Period>])> {
        let nodes = self.fit().graph.nodes.iter().enumerate().filter(|&(index, _)| self.is_live(index));
        nodes.filter_map(|(_, node)| Some((node, node.state.downcast::<Windows>()?.encoded_spans()?)))
    }

    pub(super) fn live_encodings(&self) -> impl Iterator<Item = LiveEncoding<'_>> {
        let nodes = self.fit().graph.nodes.iter().enumerate().filter(|&(index, _)| self.is_live(index));
        nodes.filter_map(|(index, node)| {
            Some(LiveEncoding { index, node, category: node.category()?, encoding: TargetEncoding::of(&*node.state)? })
        })
    }
}
