//! The immutable result of fitting.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::evaluate::Evaluator;
use super::graph::{Graph, Node};
use crate::digest::Digest;
use crate::error::some_of;
use crate::frame::{CellRules, Dictionary, ValueType};
use crate::spec::Spec;
use crate::stats::{Counts, Distribution, Outcome, Period};
use crate::steps::State;
use crate::steps::target_encoding::Method;
use crate::steps::windows::History;

/// A spec with everything learned for it.
#[derive(Debug, Clone)]
pub struct Fit {
    pub(crate) spec: Spec,
    pub(crate) cell_rules: CellRules,
    pub(crate) graph: Graph,
    /// By category input.
    pub(crate) dictionaries: Vec<Arc<Dictionary>>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) training: Arc<Distribution>,
    pub(crate) descent: Option<Descent>,
    /// See [`Fit::mature`].
    pub(crate) mature: Option<Range<Period>>,
    pub(crate) history: Option<Arc<History>>,
}

/// How a re-smoothed fit came from another.
#[derive(Debug, Clone)]
pub struct Descent {
    /// The fit that it was made from.
    pub parent: Digest,
    /// The fit that read the training rows. Named splits belong to that one.
    pub origin: Digest,
    /// What the latest splits changed.
    pub method: Method,
    /// Each split that it used, those kept from its parent included.
    pub splits: Vec<UsedSplit>,
}

/// A copy of a split that re-smoothing used.
#[derive(Debug, Clone)]
pub struct UsedSplit {
    /// Its name.
    pub name: String,
    /// What it changed.
    pub method: Method,
    /// What it held.
    pub distribution: Arc<Distribution>,
}

/// A node as people are shown it: one step fitted to one column, or to several together.
#[derive(Debug, Clone, Copy)]
pub struct NodeView<'a> {
    /// The step's number, from 1.
    pub step: usize,
    /// The step's kind.
    pub kind: &'static str,
    /// What it reads.
    pub columns: &'a [String],
    /// What it learned.
    pub state: &'a dyn State,
    /// An encoder's categories, and their training counts.
    pub categories: Option<(&'a Dictionary, &'a Counts)>,
}

impl NodeView<'_> {
    /// A short description of what it learned.
    pub fn summary(&self) -> Value {
        self.state.describe(self.columns)
    }
}

impl Fit {
    /// The spec, with its defaults filled in.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The distribution of the training rows.
    pub fn training(&self) -> &Distribution {
        &self.training
    }

    /// The target, if there is one.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    /// How it came from another fit, if it did.
    pub fn descent(&self) -> Option<&Descent> {
        self.descent.as_ref()
    }

    /// The rules by which it reads cells.
    pub fn cell_rules(&self) -> CellRules {
        self.cell_rules
    }

    /// What each node learned, in the spec's order.
    pub fn learned(&self) -> Vec<NodeView<'_>> {
        let mut nodes: Vec<_> = self.graph.nodes.iter().map(|node| self.view(node)).collect();
        nodes.sort_by_key(|node| node.step);
        nodes
    }

    /// What whoever fitted it should know, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |NodeView { step, kind, columns, .. }: NodeView<'_>| {
            let columns = some_of(columns);
            format!(
                "step {step} ({kind}), column {columns}: it varies, but these options give every training row the same feature"
            )
        };
        let mut warnings: Vec<String> =
            self.learned().into_iter().filter(|node| node.state.flattens()).map(warning).collect();
        for (written, step) in self.spec.steps.iter().zip(1..).filter(|_| self.spec.time.is_some()) {
            let kind = written.step.kind().name;
            let scheme = &written.step.options()["scheme"];
            if kind == "text" || scheme == "kfold" || scheme == "plain" {
                warnings.push(format!("step {step} ({kind}) gives training rows features that have seen later labels"));
            }
        }
        if self.mature.as_ref().is_some_and(Range::is_empty) {
            let lack =
                if self.spec.target.is_some() { "both full windows and a label that is known" } else { "full windows" };
            warnings.push(format!("no training row has {lack}"));
        }
        warnings
    }

    /// With `[time]`, the periods to train a model on. Earlier rows have windows that are only partly
    /// filled, and later ones have labels that were not yet known.
    pub fn mature(&self) -> Option<Range<Period>> {
        self.mature.clone()
    }

    /// The batch's columns that are read as this `kind`, by their place in a [`Distribution`].
    pub fn inputs(&self, kind: ValueType) -> impl Iterator<Item = (usize, &str)> {
        let inputs = self.graph.inputs[kind].iter().enumerate();
        inputs.filter(|(_, input)| input.made_from.is_none()).map(|(at, input)| (at, input.name.as_str()))
    }

    /// The batch's columns that are read as categories, by their place in a [`Distribution`].
    pub fn category_inputs(&self) -> impl Iterator<Item = (usize, &str, &Dictionary)> {
        let inputs = self.graph.inputs[ValueType::Category].iter().zip(&self.dictionaries).enumerate();
        inputs
            .filter(|(_, (input, _))| input.made_from.is_none())
            .map(|(at, (input, dictionary))| (at, input.name.as_str(), &**dictionary))
    }

    pub(crate) fn evaluator<'a, S>(&'a self, source: &'a S) -> Evaluator<'a, S> {
        Evaluator { spec: &self.spec, graph: &self.graph, source }
    }

    pub(crate) fn view<'a>(&'a self, node: &'a Node) -> NodeView<'a> {
        let encoded = node.category().filter(|_| node.state.is_encoder());
        NodeView {
            step: node.step + 1,
            kind: self.spec.step(node.step).kind().name,
            columns: &node.columns,
            state: &*node.state,
            categories: encoded.map(|at| (&*self.dictionaries[at], &self.training.categories[at].counts)),
        }
    }
}
