//! Connects a fit's windows to a history.

use std::sync::Arc;

use super::fit::Fit;
use super::graph::{Graph, Node, ValueId};
use crate::frame::ValueType;
use crate::steps::windows::{History, Track, Windows};

impl Graph {
    /// The nodes with windows that some feature needs, in the order of their tracks.
    pub(crate) fn tracked(&self) -> Vec<(usize, &Node, &Windows)> {
        let all =
            self.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node, node.state.downcast::<Windows>()?)));
        let mut tracked: Vec<_> = all.collect();
        if !tracked.is_empty() {
            let uses = self.uses(&self.feature_values(), |_| false);
            tracked.retain(|&(node, Node { outputs, .. }, _)| {
                (0..outputs.len()).any(|place| uses.contains_key(&ValueId::Output { node, place }))
            });
        }
        tracked
    }

    pub(crate) fn tracks(&self) -> Arc<[Track]> {
        self.tracked().into_iter().filter_map(|(_, node, windows)| Some(windows.track(node.category()?))).collect()
    }

    /// For each category input, whether windows' keys come from it.
    pub(super) fn open_inputs(&self) -> Vec<bool> {
        let keys: Vec<ValueId> = self.tracked().into_iter().map(|(_, node, _)| node.reads[0]).collect();
        let uses = self.uses(&keys, |_| false);
        let inputs = 0..self.inputs[ValueType::Category].len();
        inputs.map(|at| uses.contains_key(&ValueId::Input(ValueType::Category, at))).collect()
    }
}

impl Fit {
    /// The sums that its windows read, if it has any.
    pub fn history(&self) -> Option<&Arc<History>> {
        self.history.as_ref()
    }

    /// The same fit over another `history`, which has its tracks.
    pub(crate) fn with_history(&self, history: History) -> Self {
        let history = Some(Arc::new(history)).filter(|history| !history.tracks.is_empty());
        let tracked: Vec<usize> = self.graph.tracked().into_iter().map(|(node, ..)| node).collect();
        let mut fit = Self { history, ..self.clone() };
        for (index, node) in fit.graph.nodes.iter_mut().enumerate() {
            if let Some(windows) = node.state.downcast::<Windows>() {
                node.state = Arc::new(windows.over(fit.history.clone().zip(tracked.binary_search(&index).ok())));
            }
        }
        fit
    }
}
