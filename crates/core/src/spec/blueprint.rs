//! Checks a spec and wires its steps together, before any row is read.
//!
//! Each time a step writes a name it makes a new *variable*, so that steps which read the old one
//! are unaffected. Tasks whose variables are all ready share a pass.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::ancestry::{Ancestry, encodes_labels};
use super::readers::Readers;
use super::time::TimeSpec;
use super::time_formats::TimeFormats;
use super::written::Spec;
use crate::error::{Error, Reason, Result};
use crate::frame::{ValueType, loose_name};
use crate::limits;
use crate::stats::Cutoff;
use crate::steps::{Columns, Form, Needs, Order, Port, Scope, Signature, Wiring};

/// What a name stands for between two steps.
#[derive(Debug, Clone)]
pub(crate) struct Variable {
    pub name: String,
    content: Content,
    /// The first pass that can read it.
    pass: usize,
    ancestry: Ancestry,
    /// The categories or text that had this name, if an encoding of the labels has taken their place.
    original: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    /// A column of the batch, whose type each reader decides.
    Cells,
    /// One output of a step.
    One(ValueType),
    /// As many features as training turns out to need.
    Features,
}

impl Content {
    fn kind(self) -> Option<ValueType> {
        match self {
            Self::Cells => None,
            Self::One(kind) => Some(kind),
            Self::Features => Some(ValueType::Number),
        }
    }
}

/// A variable, and the type that it is read or written as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Wire {
    pub variable: usize,
    pub kind: ValueType,
}

/// A [`Signature`] whose names have been resolved.
#[derive(Debug, Clone)]
pub(crate) struct Task {
    pub step: usize,
    pub pass: usize,
    pub form: Form,
    pub reads: Vec<Wire>,
    pub learns_from: Vec<Wire>,
    pub writes: Vec<Wire>,
    /// Whether any column that it is shown depends on an out-of-fold step.
    pub out_of_fold: bool,
}

impl Task {
    /// Every column that its summary is shown.
    pub fn columns(&self) -> impl Iterator<Item = Wire> {
        self.reads.iter().chain(&self.learns_from).copied()
    }
}

/// The latest variable of a name.
#[derive(Debug, Clone, Copy)]
struct Latest {
    variable: usize,
    /// Its place in [`Blueprint::written`], if a step wrote it.
    place: Option<usize>,
}

/// A spec that is known to be sound.
#[derive(Debug, Clone)]
pub struct Blueprint {
    pub(crate) spec: Spec,
    pub(crate) variables: Vec<Variable>,
    pub(crate) tasks: Vec<Task>,
    /// By step.
    pub(crate) needs: Vec<Needs>,
    /// The latest variable of each name that a step wrote, in the order first written.
    written: Vec<usize>,
    latest: HashMap<String, Latest>,
    /// The names in `latest`, by their loose form.
    spellings: HashMap<String, Vec<String>>,
    /// The variables that `drop` has taken out of the features.
    dropped: HashSet<usize>,
    /// The columns of the batch that a first wiring found to be read as numbers or as times.
    quantities: HashMap<String, ValueType>,
    /// Made if a step asks what later ones read.
    readers: OnceLock<Readers>,
    time_formats: TimeFormats,
    /// With `[time]`, what decides where the rows end.
    pub(crate) cutoff: Cutoff,
}

impl Blueprint {
    /// Checks and wires `spec`.
    pub fn new(spec: Spec) -> Result<Self> {
        let first = Self::wired(spec, HashMap::new())?;
        // A step that can read a column as any type falls back on text, unless it hears of a better one.
        if first.inputs().all(|(link, _)| link.kind != ValueType::Text) {
            return Ok(first);
        }
        let quantities = first.inputs().filter(|(link, _)| matches!(link.kind, ValueType::Number | ValueType::Time));
        let quantities = quantities.map(|(link, _)| (first.variables[link.variable].name.clone(), link.kind)).collect();
        Self::wired(first.spec, quantities)
    }

    fn wired(spec: Spec, quantities: HashMap<String, ValueType>) -> Result<Self> {
        let mut this = Self {
            time_formats: TimeFormats::new(&spec)?,
            spec,
            variables: Vec::new(),
            tasks: Vec::new(),
            needs: Vec::new(),
            written: Vec::new(),
            latest: HashMap::new(),
            spellings: HashMap::new(),
            dropped: HashSet::new(),
            quantities,
            cutoff: Cutoff::at(None),
            readers: OnceLock::new(),
        };
        for step in 0..this.spec.steps.len() {
            this.wire(step).map_err(|error| this.spec.blame(step, error))?;
        }
        if this.features().next().is_none() {
            return Err(match this.dropped.is_empty() {
                true => {
                    invalid("no step writes a feature").remedy("Add an encoder, which turns categories into numbers")
                }
                false => invalid("every feature is dropped").remedy("Keep at least one"),
            });
        }
        Ok(this)
    }

    /// The same, with its rows ending where `cutoff` says. By default that is by the rows and the system's clock.
    pub fn cut_off(self, cutoff: Cutoff) -> Result<Self> {
        if cutoff.until.is_some() && self.spec.time.is_none() {
            return Err(Reason::InvalidRequest.because("`--until` needs a spec that has [time]"));
        }
        Ok(Self { cutoff, ..self })
    }

    /// The spec.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// How the columns that are read as times are written.
    pub fn time_formats(&self) -> &TimeFormats {
        &self.time_formats
    }

    /// Every column of the batch that fitting reads, and how. A column that is read in two ways is
    /// listed twice.
    pub fn columns(&self) -> Vec<(String, ValueType)> {
        let mut columns: Vec<_> =
            self.inputs().map(|(link, _)| (self.variables[link.variable].name.clone(), link.kind)).collect();
        columns.extend(self.spec.time.iter().map(|time| (time.column.clone(), ValueType::Time)));
        columns.extend(self.spec.target());
        columns.extend(self.spec.weight_column().map(|name| (name.to_owned(), ValueType::Number)));
        // Any spelling groups rows alike, so a column that a step reads is asked for only as the step needs it.
        let is_read: HashSet<String> = columns.iter().map(|(name, _)| name.clone()).collect();
        let folds = self.spec.folds.columns().filter(|&name| self.needs_folds() && !is_read.contains(name));
        columns.extend(folds.map(|name| (name.to_owned(), ValueType::Category)));
        columns.extend(self.orders().into_iter().filter_map(|(_, order)| match order {
            Order::Column(name) => Some((name.clone(), ValueType::Time)),
            Order::Shuffle | Order::Rows => None,
        }));
        columns
    }

    /// Whether the fit needs folds, and no column gives them.
    pub fn deals_folds(&self) -> bool {
        self.needs_folds() && self.spec.folds.columns().next().is_none() && self.spec.time.is_none()
    }

    /// Whether the fit needs folds, and they are blocks of time.
    pub(crate) fn folds_by_time(&self) -> bool {
        self.needs_folds() && self.spec.folds.columns().next().is_none() && self.spec.time.is_some()
    }

    pub(crate) fn needs_folds(&self) -> bool {
        self.needs.iter().any(|needs| needs.folds)
    }

    /// Each way that a column of the batch is read, with the first step that reads it so.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (Wire, usize)> {
        let mut seen = HashSet::new();
        let reads = self.tasks.iter().flat_map(|task| task.columns().map(|link| (link, task.step)));
        reads.filter(move |&(link, _)| self.variables[link.variable].content == Content::Cells && seen.insert(link))
    }

    /// Each order that a step asks for, with the first such step.
    pub(crate) fn orders(&self) -> Vec<(usize, &Order)> {
        let mut orders: Vec<(usize, &Order)> = Vec::new();
        for (step, order) in
            self.needs.iter().enumerate().filter_map(|(step, needs)| Some((step, needs.order.as_ref()?)))
        {
            if orders.iter().all(|&(_, known)| known != order) {
                orders.push((step, order));
            }
        }
        orders
    }

    /// The variables that hold features, in output order.
    pub(crate) fn features(&self) -> impl Iterator<Item = usize> {
        let is_number = |&at: &usize| self.variables[at].content.kind() == Some(ValueType::Number);
        self.written.iter().copied().filter(is_number).filter(|at| !self.dropped.contains(at))
    }

    fn wire(&mut self, step: usize) -> Result<()> {
        let Wiring { signatures, needs } = self.wiring(step)?;
        // A step reads what the earlier ones left, whatever it writes itself.
        let tasks = signatures.iter().map(|signature| self.read_all(step, signature)).collect::<Result<Vec<_>>>()?;
        tasks.iter().filter(|_| needs.lookback.is_some()).try_for_each(|task| self.check_windows(task))?;
        for (signature, mut task) in signatures.iter().zip(tasks) {
            let replaceable: HashSet<&String> =
                signature.reads.iter().filter(|_| signature.replaces).map(|port| &port.name).collect();
            for (place, port) in signature.writes.iter().enumerate() {
                let variable = self.output(&task, signature, &needs, place);
                if !replaceable.contains(&port.name) {
                    self.check_new_output(&port.name)?;
                }
                task.writes.push(Wire { variable: self.write(variable), kind: port.kind });
            }
            self.tasks.push(task);
        }
        needs.drops.iter().try_for_each(|name| self.drop_feature(name).map_err(|error| error.in_column(name)))?;
        self.needs.push(needs);
        Ok(())
    }

    /// An update must get the same key, time and value from a row as training did.
    fn check_windows(&self, task: &Task) -> Result<()> {
        for link in task.columns() {
            let Variable { name, content, ancestry, .. } = &self.variables[link.variable];
            if ancestry.is_unrepeatable {
                let error = invalid("it depends on labels or on another window, so no window can add it up");
                return Err(error.in_column(name).remedy("Name a column that follows from its own row"));
            } else if link.kind == ValueType::Time && *content != Content::Cells {
                return Err(invalid("the column of [time] must be one of the rows' own").in_column(name));
            }
        }
        Ok(())
    }

    fn drop_feature(&mut self, name: &str) -> Result<()> {
        let Some(latest) = self.latest.get(name) else {
            self.check_is_whole(name)?;
            return Err(invalid("no earlier step reads or writes it")
                .remedy("Correct the name, or leave it out: a column that no step names is never a feature"));
        };
        self.dropped.insert(latest.variable);
        Ok(())
    }

    fn spelling_of(&self, name: &str) -> Option<String> {
        if self.latest.contains_key(name) {
            return Some(name.to_owned());
        }
        let [only] = &self.spellings.get(&loose_name(name))?[..] else { return None };
        Some(only.clone())
    }

    fn set_latest(&mut self, name: &str, latest: Latest) {
        if self.latest.insert(name.to_owned(), latest).is_none() {
            self.spellings.entry(loose_name(name)).or_default().push(name.to_owned());
        }
    }

    /// The variable that `task` writes for the name at `place` in its `signature`.
    fn output(&self, task: &Task, signature: &Signature, needs: &Needs, place: usize) -> Variable {
        let Port { name, kind } = &signature.writes[place];
        let behind: Vec<Wire> =
            if task.form.is_in_place() { vec![task.reads[place]] } else { task.columns().collect() };
        let content = match task.form {
            Form::Expanding => Content::Features,
            form if form.is_in_place() && self.content(behind[0]) == Content::Features => Content::Features,
            _ => Content::One(*kind),
        };
        let ancestry = behind.iter().map(|link| self.variables[link.variable].ancestry);
        let ancestry = ancestry.fold(Ancestry::default(), Ancestry::join).through(signature, needs);
        let replaced = behind.iter().find(|link| self.variables[link.variable].name == *name);
        let original = replaced.and_then(|link| match link.kind {
            ValueType::Number => self.variables[link.variable].original.filter(|_| !signature.groups),
            _ => encodes_labels(signature, needs).then_some(link.variable),
        });
        Variable { name: name.clone(), content, pass: task.pass + 1, ancestry, original }
    }

    /// Asks a step what it reads and writes.
    fn wiring(&self, index: usize) -> Result<Wiring> {
        let step = self.spec.step(index);
        let common = &self.spec.steps[index].common;
        let takes_all = common.columns.is_none() && step.kind().takes.columns == Columns::ListedOrAll;
        let columns: Vec<String> = match takes_all {
            true => self.features().map(|variable| self.variables[variable].name.clone()).collect(),
            false => common.columns.clone().unwrap_or_default(),
        };
        let wiring = step.wiring(&Scope {
            columns: &columns,
            suffix: common.suffix.as_deref().unwrap_or_default(),
            target: self.spec.target.as_ref().map(|target| target.kind),
            time: self.spec.time.as_ref().map(TimeSpec::in_scope),
            target_column: self.spec.target_column(),
            spelling_of: &|name| self.spelling_of(name),
            read_elsewhere: &|name| self.quantities.get(name).copied(),
            read_later: &|name| self.readers.get_or_init(|| Readers::new(&self.spec)).after(index, name),
            type_of: &|name| self.content_of(name)?.kind(),
            depends_on_labels: &|name| self.named(name).is_some_and(|variable| variable.ancestry.labels),
        })?;
        if wiring.needs.labels && self.spec.target.is_none() {
            return Err(invalid("this step needs a target").remedy("Add a [target] table with `column` and `type`"));
        }
        if wiring.needs.labels && self.spec.time.as_ref().is_some_and(|time| time.label_delay.is_none()) {
            return Err(invalid("this step reads labels, so [time] needs `label_delay`")
                .remedy("Say how long after a row its label is known, such as \"7d\", or \"0d\""));
        }
        let mut seen = HashSet::new();
        if let Some(name) = columns.iter().find(|&name| !seen.insert(name)) {
            return Err(invalid("it is listed twice").in_column(name));
        }
        if takes_all && columns.is_empty() {
            return Err(
                invalid("there are no features yet").remedy("List `columns`, or put other steps before this one")
            );
        }
        Ok(wiring)
    }

    fn content(&self, link: Wire) -> Content {
        self.variables[link.variable].content
    }

    fn named(&self, name: &str) -> Option<&Variable> {
        self.latest.get(name).map(|latest| &self.variables[latest.variable])
    }

    fn content_of(&self, name: &str) -> Option<Content> {
        self.named(name).map(|variable| variable.content)
    }

    /// The task of `signature`, which writes nothing yet.
    fn read_all(&mut self, step: usize, signature: &Signature) -> Result<Task> {
        let form = signature.form;
        let mut read = |port: &Port| self.read(port, form).map_err(|error| error.in_column(&port.name));
        let reads: Vec<Wire> = signature.reads.iter().map(&mut read).collect::<Result<_>>()?;
        let learns_from: Vec<Wire> = signature.learns_from.iter().map(read).collect::<Result<_>>()?;
        if reads.is_empty() {
            return Err(invalid("this step reads no column").remedy("Name at least one"));
        }
        if let Some(link) = learns_from.iter().find(|link| self.variables[link.variable].ancestry.labels) {
            return Err(invalid("it depends on the target, so it would carry each row's label back to that row")
                .in_column(&self.variables[link.variable].name)
                .remedy("Name a column that does not, or use a `target` step"));
        }
        let variables = || reads.iter().chain(&learns_from).map(|link| &self.variables[link.variable]);
        let pass = variables().map(|variable| variable.pass).max().unwrap_or(0);
        limits::DEPTH.check(pass + 1)?;
        let out_of_fold = variables().any(|variable| variable.ancestry.out_of_fold);
        Ok(Task { step, pass, form, reads, learns_from, writes: Vec::new(), out_of_fold })
    }

    fn read(&mut self, Port { name, kind }: &Port, form: Form) -> Result<Wire> {
        use ValueType::{Category, Number, Text};

        if !self.latest.contains_key(name) {
            self.check_new_input(name)?;
            self.set_latest(name, Latest { variable: self.variables.len(), place: None });
            let ancestry = Ancestry::default();
            self.variables.push(Variable {
                name: name.clone(),
                content: Content::Cells,
                pass: 0,
                ancestry,
                original: None,
            });
        }
        let latest = self.latest[name].variable;
        let original = self.variables[latest].original.filter(|_| matches!(kind, Category | Text));
        let link = Wire { variable: original.unwrap_or(latest), kind: *kind };
        match (self.content(link), *kind) {
            (Content::One(_), Category) if self.variables[link.variable].ancestry.is_ungrouped => {
                Err(invalid("it is learned from other rows, so serving would give it categories that training lacks")
                    .remedy("Put the learned numbers through `bins` first, or name the column that they came from"))
            }
            (Content::Cells, _) | (Content::One(Number | Text), Category) | (Content::One(Category), Text) => Ok(link),
            (Content::One(held), wanted) if held == wanted => Ok(link),
            (Content::Features, Number) if form.is_in_place() => Ok(link),
            (Content::Features, _) => Err(invalid("an earlier step turned it into several features")
                .remedy("Give that step a `suffix`, which leaves the column for this one")),
            (Content::One(held @ (Category | Text)), Number) => {
                Err(invalid(format_args!("it holds {}", held.plural())).remedy("Give it to an encoder first"))
            }
            (Content::One(Text), ValueType::Time) => {
                Err(invalid("it holds text, and this step reads times").remedy("Write it with CAST(… AS TIMESTAMP)"))
            }
            (Content::One(ValueType::Time), Category | Text) => {
                Err(invalid("it holds times").remedy("Give it to a `date` step, or write it with CAST(… AS VARCHAR)"))
            }
            (Content::One(held), wanted) => {
                Err(invalid(format_args!("it holds {}, and this step reads {}", held.plural(), wanted.plural()))
                    .remedy("Name another column, or give the step that wrote this one a `suffix`"))
            }
        }
    }

    fn check_new_input(&self, name: &str) -> Result<()> {
        limits::COLUMNS.check(self.latest.len() + 1)?;
        if self.spec.target_column().is_some_and(|target| loose_name(target) == loose_name(name)) {
            return Err(invalid("the target cannot be a feature").remedy("Name another column, or use a `target` step"));
        }
        self.check_is_whole(name)
    }

    fn check_is_whole(&self, name: &str) -> Result<()> {
        let is_expanded = |whole: &&str| self.content_of(whole) == Some(Content::Features);
        match name.match_indices('=').map(|(at, _)| &name[..at]).find(is_expanded) {
            Some(whole) => Err(invalid("it is one of several features of a column")
                .remedy(format_args!("Name {whole:?}, which stands for them all"))),
            None => Ok(()),
        }
    }

    fn check_new_output(&self, name: &str) -> Result<()> {
        if !self.latest.contains_key(name) && self.spec.target_column() != Some(name) {
            return Ok(());
        }
        Err(invalid("the step would write a column that is already in use")
            .in_column(name)
            .remedy("Choose another name or `suffix`"))
    }

    /// Makes `written` the latest variable of its name, which keeps its place among the features.
    fn write(&mut self, written: Variable) -> usize {
        let variable = self.variables.len();
        let place = self.latest.get(&written.name).and_then(|earlier| earlier.place).unwrap_or_else(|| {
            self.written.push(variable);
            self.written.len() - 1
        });
        self.written[place] = variable;
        self.set_latest(&written.name, Latest { variable, place: Some(place) });
        self.variables.push(written);
        variable
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Reason::InvalidSpec.because(problem)
}
