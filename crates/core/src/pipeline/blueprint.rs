//! Checks a spec and wires its steps together, before any row is read.
//!
//! Each time a step writes a column it makes a new *variable*, so that steps which read the old
//! one are unaffected. Steps whose variables are all ready share a pass.

use std::collections::{HashMap, HashSet};

use super::spec::{Spec, StepSpec};
use crate::error::{Error, Reason, Result};
use crate::frame::{ValueType, loose_name};
use crate::limits;
use crate::steps::{Needs, Order, Shape};

/// One state of a column.
#[derive(Debug, Clone)]
pub(super) struct Variable {
    pub name: String,
    pub content: Content,
    /// The first pass that can read it.
    pass: usize,
    /// Whether its training values come from an out-of-fold encoding.
    pub out_of_fold: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// The input's cells, whose type each reader decides.
    Input,
    /// One feature.
    Number,
    /// As many features as training turns out to need.
    Numbers,
    /// Categories that a step made.
    Category,
}

/// One step on one variable, or on all its variables if it reads them together.
#[derive(Debug, Clone)]
pub(super) struct Task {
    pub step: usize,
    pub pass: usize,
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
}

/// A spec that is known to be sound.
#[derive(Debug, Clone)]
pub struct Blueprint {
    pub(super) spec: Spec,
    pub(super) variables: Vec<Variable>,
    pub(super) tasks: Vec<Task>,
    /// The latest variable of each name that a step wrote, in the order first written.
    pub(super) written: Vec<usize>,
    /// Each name's latest variable, and its place in `written`.
    latest: HashMap<String, (usize, Option<usize>)>,
}

impl Blueprint {
    /// Checks and wires `spec`.
    pub fn new(spec: Spec) -> Result<Self> {
        let mut this =
            Self { spec: spec.clone(), variables: vec![], tasks: vec![], written: vec![], latest: HashMap::new() };
        for (index, step) in spec.steps.iter().enumerate() {
            this.wire(index, step).map_err(|error| spec.blame(index, error))?;
        }
        if this.features().next().is_none() {
            return Err(invalid("no step writes a feature").remedy("Add an encoder that reads the crossed column"));
        }
        Ok(this)
    }

    /// The spec.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Every input column that fitting reads, and how. A column that is read in two ways is
    /// listed twice.
    pub fn columns(&self) -> Vec<(String, ValueType)> {
        let mut columns: Vec<_> =
            self.inputs().map(|(variable, _, kind)| (self.variables[variable].name.clone(), kind)).collect();
        columns.extend(self.spec.target());
        let folds = self.spec.folds.column.iter().chain(&self.spec.folds.group).filter(|_| self.needs_folds());
        columns.extend(folds.map(|name| (name.clone(), ValueType::Category)));
        columns.extend(self.orders().into_iter().filter_map(|(_, order)| match order {
            Order::Column(name) => Some((name.clone(), ValueType::Time)),
            Order::Shuffle | Order::Rows => None,
        }));
        columns
    }

    /// Each input variable with the first step that reads it in some way, and that way.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (usize, usize, ValueType)> {
        let mut seen = HashSet::new();
        let reads =
            self.tasks.iter().flat_map(|task| task.reads.iter().map(|&read| (read, task.step, self.reads(task.step))));
        reads.filter(move |&(variable, _, kind)| {
            self.variables[variable].content == Content::Input && seen.insert((variable, kind == ValueType::Number))
        })
    }

    /// How the step at `index` reads its columns.
    pub(super) fn reads(&self, index: usize) -> ValueType {
        match self.spec.steps[index].options.step().shape() {
            Shape::Map | Shape::Selector => ValueType::Number,
            Shape::Encoder | Shape::Combiner => ValueType::Category,
        }
    }

    /// What the step at `index` asks for.
    pub(super) fn needs(&self, index: usize) -> Needs<'_> {
        let target = self.spec.target.as_ref().map(|target| target.kind);
        self.spec.steps[index].options.step().needs(target).expect("wiring checked every step")
    }

    /// Whether the fit needs folds, and no column gives them.
    pub fn deals_folds(&self) -> bool {
        self.needs_folds() && self.spec.folds.column.is_none() && self.spec.folds.group.is_none()
    }

    pub(super) fn needs_folds(&self) -> bool {
        (0..self.spec.steps.len()).any(|index| self.needs(index).folds)
    }

    /// Each order that a step asks for, with the first such step.
    pub(super) fn orders(&self) -> Vec<(usize, &Order)> {
        let mut orders: Vec<(usize, &Order)> = Vec::new();
        for (index, order) in (0..self.spec.steps.len()).filter_map(|index| Some((index, self.needs(index).order?))) {
            if orders.iter().all(|&(_, known)| known != order) {
                orders.push((index, order));
            }
        }
        orders
    }

    /// The variables that hold features, in output order.
    pub(super) fn features(&self) -> impl Iterator<Item = usize> {
        self.written.iter().copied().filter(|&variable| self.variables[variable].content != Content::Category)
    }

    fn wire(&mut self, index: usize, step: &StepSpec) -> Result<()> {
        let shape = step.options.step().shape();
        let needs = step.options.step().needs(self.spec.target.as_ref().map(|target| target.kind))?;
        if needs.labels && self.spec.target.is_none() {
            return Err(invalid("this step needs a target").remedy("Add a [target] table with `column` and `type`"));
        }
        let reads: Vec<usize> = match &step.common.columns {
            Some(names) => {
                let mut seen = HashSet::new();
                let read = |name: &String| match seen.insert(name.clone()) {
                    true => self.read(name, self.reads(index)).map_err(|error| error.in_column(name)),
                    false => Err(invalid("it is listed twice").in_column(name)),
                };
                names.iter().map(read).collect::<Result<_>>()?
            }
            None => self.features().collect(),
        };
        if reads.is_empty() {
            return Err(
                invalid("there are no features yet").remedy("List `columns`, or put other steps before this one")
            );
        }

        let together = matches!(shape, Shape::Combiner | Shape::Selector);
        for reads in reads.chunks(if together { reads.len() } else { 1 }) {
            let pass = reads.iter().map(|&read| self.variables[read].pass).max().unwrap_or(0);
            limits::DEPTH.check(pass + 1)?;
            let out_of_fold =
                (shape == Shape::Encoder && needs.folds) || reads.iter().any(|&read| self.variables[read].out_of_fold);
            let mut writes = Vec::new();
            for &read in if shape == Shape::Combiner { &reads[..1] } else { reads } {
                let source = &self.variables[read];
                let content = match shape {
                    Shape::Combiner => Content::Category,
                    _ if needs.expands || source.content == Content::Numbers => Content::Numbers,
                    _ => Content::Number,
                };
                let suffix = step.common.suffix.as_deref().unwrap_or("");
                let name = needs.name.map_or_else(|| format!("{}{suffix}", source.name), str::to_owned);
                let replaces = shape != Shape::Combiner && name == source.name;
                writes.push(self.write(Variable { name, content, pass: pass + 1, out_of_fold }, replaces)?);
            }
            self.tasks.push(Task { step: index, pass, reads: reads.to_vec(), writes });
        }
        Ok(())
    }

    fn read(&mut self, name: &str, kind: ValueType) -> Result<usize> {
        let Some(&(variable, _)) = self.latest.get(name) else {
            self.check_new_input(name)?;
            self.variables.push(Variable {
                name: name.to_owned(),
                content: Content::Input,
                pass: 0,
                out_of_fold: false,
            });
            self.latest.insert(name.to_owned(), (self.variables.len() - 1, None));
            return Ok(self.variables.len() - 1);
        };
        match (self.variables[variable].content, kind) {
            (Content::Category, ValueType::Number) => {
                Err(invalid("it holds categories").remedy("Give it to an encoder first"))
            }
            (Content::Numbers, ValueType::Category) => Err(invalid("an earlier step turned it into several features")
                .remedy("Give that step a `suffix`, which leaves the column for this one")),
            _ => Ok(variable),
        }
    }

    fn check_new_input(&self, name: &str) -> Result<()> {
        limits::COLUMNS.check(self.latest.len() + 1)?;
        if self.spec.target_column().is_some_and(|target| loose_name(target) == loose_name(name)) {
            return Err(invalid("the target cannot be a feature").remedy("Take it out of `columns`"));
        }
        let expanded = |whole: &&str| {
            self.latest.get(*whole).is_some_and(|&(at, _)| self.variables[at].content == Content::Numbers)
        };
        match name.match_indices('=').map(|(at, _)| &name[..at]).find(expanded) {
            Some(whole) => Err(invalid("it is one of several features of a column")
                .remedy(format_args!("Name {whole:?}, which stands for them all"))),
            None => Ok(()),
        }
    }

    fn write(&mut self, variable: Variable, replaces: bool) -> Result<usize> {
        let earlier = self.latest.get(&variable.name);
        if !replaces && (earlier.is_some() || self.spec.target_column() == Some(&variable.name)) {
            return Err(invalid("the step would write a column that is already in use")
                .in_column(&variable.name)
                .remedy("Choose another name or `suffix`"));
        }
        let id = self.variables.len();
        let place = earlier.and_then(|&(_, place)| place).unwrap_or_else(|| {
            self.written.push(id);
            self.written.len() - 1
        });
        self.written[place] = id;
        self.latest.insert(variable.name.clone(), (id, Some(place)));
        self.variables.push(variable);
        Ok(id)
    }
}

fn invalid(problem: &str) -> Error {
    Reason::InvalidSpec.because(problem)
}
