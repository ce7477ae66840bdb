//! How each feature is computed from the input. Plain data, stored with the fit.
//!
//! A feature is a chain: a number input or an encoded category, then maps applied in place. Each
//! node has one output, so any feature can be computed without the others.

use serde::{Deserialize, Serialize};

use super::spec::Spec;
use crate::error::{Error, Reason, Result};
use crate::limits;
use crate::steps::Fitted;

/// A column, and the first step that reads it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reader {
    pub name: String,
    pub step: usize,
}

impl Reader {
    /// Names the column and the step in `error`.
    pub fn blame(&self, spec: &Spec, error: Error) -> Error {
        spec.blame(self.step, error.in_column(&self.name))
    }
}

/// A column of numbers. `unit` indexes [`Graph::units`].
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum Number {
    Input(usize),
    Mapped { unit: usize, from: usize },
    Encoded { unit: usize, category: usize, output: usize },
    Selected { unit: usize, from: usize, place: usize },
}

/// A column of categories, which has a dictionary of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Categories {
    pub reader: Reader,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Origin {
    Input,
    Number(usize),
    Combined { unit: usize, parts: Vec<usize> },
}

/// One step fitted to these columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Unit {
    pub step: usize,
    pub columns: Vec<String>,
    /// What an encoder reads.
    pub category: Option<usize>,
}

/// A number node under the name that users know it by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Named {
    pub name: String,
    pub number: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Graph {
    /// The input columns that are read as numbers.
    pub inputs: Vec<Reader>,
    pub numbers: Vec<Number>,
    /// In an order where each comes after those that it is made from.
    pub categories: Vec<Categories>,
    pub units: Vec<Unit>,
    pub features: Vec<Named>,
}

/// The parts of a graph that some feature depends on.
#[derive(Debug)]
pub(super) struct Live {
    pub inputs: Vec<bool>,
    pub categories: Vec<bool>,
    pub units: Vec<bool>,
}

impl Graph {
    /// Adds a node and returns its index.
    pub fn add(&mut self, number: Number) -> usize {
        self.numbers.push(number);
        self.numbers.len() - 1
    }

    /// Every column that steps read, as numbers and then as categories.
    pub fn readers(&self) -> impl Iterator<Item = &Reader> {
        self.inputs.iter().chain(self.categories.iter().map(|node| &node.reader))
    }

    /// Adds to an error about a column the first step that reads it.
    pub fn blame_reader(&self, spec: &Spec, error: Error) -> Error {
        let readers = self.readers().filter(|reader| Some(&reader.name) == error.place().column.as_ref());
        match readers.min_by_key(|reader| reader.step) {
            Some(reader) => reader.blame(spec, error),
            None => error,
        }
    }

    /// Finds what the features depend on, and checks on the way that each index is in range and
    /// each of `states` has the role that its node expects.
    pub fn live(&self, states: &[Fitted]) -> Result<Live> {
        let none = |count| vec![false; count];
        let live = Live {
            inputs: none(self.inputs.len()),
            categories: none(self.categories.len()),
            units: none(states.len()),
        };
        let mut walk = Walk { graph: self, states, live };
        let sound =
            !self.features.is_empty() && self.features.iter().all(|feature| walk.number(feature.number, 0).is_some());
        if sound { Ok(walk.live) } else { Err(Reason::Damaged.because("the fit's steps do not connect")) }
    }
}

struct Walk<'a> {
    graph: &'a Graph,
    states: &'a [Fitted],
    live: Live,
}

impl<'a> Walk<'a> {
    fn unit(&mut self, unit: usize, depth: usize) -> Option<&'a Fitted> {
        limits::DEPTH.check(depth + 1).ok()?;
        *self.live.units.get_mut(unit)? = true;
        self.states.get(unit)
    }

    fn number(&mut self, number: usize, depth: usize) -> Option<()> {
        match *self.graph.numbers.get(number)? {
            Number::Input(input) => self.live.inputs.get_mut(input).map(|live| *live = true),
            Number::Mapped { unit, from } => {
                self.unit(unit, depth)?.as_map().and_then(|_| self.number(from, depth + 1))
            }
            Number::Selected { unit, from, place } => {
                self.graph.units.get(unit)?.columns.get(place)?;
                self.unit(unit, depth)?.as_selector().and_then(|_| self.number(from, depth + 1))
            }
            Number::Encoded { unit, category, output } => {
                let outputs = self.unit(unit, depth)?.as_encoder()?.outputs().map_or(1, <[_]>::len);
                (output < outputs).then_some(()).and_then(|()| self.category(category, depth + 1))
            }
        }
    }

    fn category(&mut self, category: usize, depth: usize) -> Option<()> {
        if *self.live.categories.get(category)? {
            return Some(());
        }
        match &self.graph.categories[category].origin {
            Origin::Input => {}
            Origin::Number(number) => self.number(*number, depth)?,
            Origin::Combined { unit, parts } => {
                self.unit(*unit, depth)?.as_combiner()?;
                parts.iter().try_for_each(|&part| (part < category).then(|| self.category(part, depth + 1))?)?;
            }
        }
        self.live.categories[category] = true;
        Some(())
    }
}
