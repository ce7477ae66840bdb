//! The immutable result of fitting, and its stored form.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use serde_json::Value;

use super::distribution::Distribution;
use super::evaluate::Evaluator;
use super::graph::{Graph, Origin};
use super::spec::Spec;
use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::format::Format;
use crate::frame::Dictionary;
use crate::stats::{Counts, Outcome};
use crate::steps::Fitted;
use crate::steps::target::Method;

const FORMAT: Format = Format { name: "fit", magic: *b"FITSTORE.FIT", number: 1 };

/// A spec with everything learned for it. Its bytes hold nothing else, so their hash is its digest.
#[derive(Debug, Clone)]
pub struct Fit {
    pub(super) spec: Spec,
    pub(super) graph: Graph,
    /// By category node.
    pub(super) dictionaries: Vec<Arc<Dictionary>>,
    /// By unit.
    pub(super) states: Vec<Fitted>,
    pub(super) outcome: Option<Outcome>,
    pub(super) training: Arc<Distribution>,
    pub(super) descent: Option<Descent>,
}

/// How a re-smoothed fit came from another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Descent {
    /// The fit that it was made from.
    pub parent: Digest,
    /// The fit that read the training rows. Named splits belong to that one.
    pub origin: Digest,
    /// What the splits changed.
    pub method: Method,
    /// A copy of each split that it used, by name.
    pub splits: Vec<(String, Distribution)>,
}

/// One step fitted to one column, or to several together.
#[derive(Debug, Clone, Copy)]
pub struct Learned<'a> {
    /// The step's number, from 1.
    pub step: usize,
    /// The step's kind.
    pub kind: &'static str,
    /// What it reads.
    pub columns: &'a [String],
    /// What it learned.
    pub state: &'a Fitted,
    /// An encoder's categories, and their training counts.
    pub categories: Option<(&'a Dictionary, &'a Counts)>,
}

impl Learned<'_> {
    /// A short description of what it learned.
    pub fn summary(&self) -> Value {
        self.state.summary(self.columns)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// As JSON, so that a step can gain an option without a new format.
    spec: String,
    graph: Cow<'a, Graph>,
    dictionaries: Cow<'a, [Arc<Dictionary>]>,
    /// Each in the layout of its step's kind, so that a new kind needs no new format.
    #[serde(borrow)]
    states: Vec<&'a Bytes>,
    outcome: Cow<'a, Option<Outcome>>,
    training: Arc<Distribution>,
    descent: Cow<'a, Option<Descent>>,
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

    /// What each step learned, in the spec's order.
    pub fn learned(&self) -> Vec<Learned<'_>> {
        let mut learned: Vec<_> = (0..self.states.len()).map(|unit| self.unit(unit)).collect();
        learned.sort_by_key(|learned| learned.step);
        learned
    }

    /// The input columns read as numbers, by their place in a [`Distribution`].
    pub fn number_inputs(&self) -> impl Iterator<Item = (usize, &str)> {
        self.graph.inputs.iter().map(|reader| reader.name.as_str()).enumerate()
    }

    /// The input columns read as categories, by their place in a [`Distribution`].
    pub fn category_inputs(&self) -> impl Iterator<Item = (usize, &str, &Dictionary)> {
        let nodes = self.graph.categories.iter().zip(&self.dictionaries).enumerate();
        nodes
            .filter(|(_, (node, _))| node.origin == Origin::Input)
            .map(|(at, (node, keys))| (at, node.reader.name.as_str(), &**keys))
    }

    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let states: Vec<Vec<u8>> = self.states.par_iter().map(|fitted| fitted.state().to_bytes()).collect();
        FORMAT.encode(&Stored {
            spec: self.spec.to_json().to_string(),
            graph: Cow::Borrowed(&self.graph),
            dictionaries: Cow::Borrowed(&self.dictionaries),
            states: states.iter().map(|state| Bytes::new(state)).collect(),
            outcome: Cow::Borrowed(&self.outcome),
            training: self.training.clone(),
            descent: Cow::Borrowed(&self.descent),
        })
    }

    /// Reads the stored form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Stored { spec, graph, dictionaries, states, outcome, training, descent } = FORMAT.decode(bytes)?;
        let spec = Spec::parse(&spec)?;
        let categories = graph.categories.len();
        let consistent = (states.len(), dictionaries.len()) == (graph.units.len(), categories)
            && (training.numbers.len(), training.categories.len()) == (graph.inputs.len(), categories)
            && graph.readers().all(|reader| reader.step < spec.steps.len())
            && graph.units.iter().all(|unit| {
                unit.step < spec.steps.len()
                    && !unit.columns.is_empty()
                    && unit.category.is_none_or(|at| at < categories)
            });
        if !consistent {
            return Err(Reason::Damaged.because("the fit's parts do not match each other"));
        }
        let states =
            graph.units.iter().zip(states).map(|(unit, bytes)| spec.steps[unit.step].options.step().load(bytes));
        Ok(Self {
            states: states.collect::<Result<_>>()?,
            spec,
            graph: graph.into_owned(),
            dictionaries: dictionaries.into_owned(),
            outcome: outcome.into_owned(),
            training,
            descent: descent.into_owned(),
        })
    }

    pub(super) fn unit(&self, index: usize) -> Learned<'_> {
        let unit = &self.graph.units[index];
        Learned {
            step: unit.step + 1,
            kind: self.spec.steps[unit.step].options.name(),
            columns: &unit.columns,
            state: &self.states[index],
            categories: unit.category.map(|at| (&*self.dictionaries[at], &self.training.categories[at].counts)),
        }
    }

    pub(super) fn evaluator<'a, S>(&'a self, source: &'a S) -> Evaluator<'a, S> {
        Evaluator { spec: &self.spec, graph: &self.graph, states: &self.states, source }
    }
}
