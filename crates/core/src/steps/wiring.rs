//! How a step says what it reads and writes, before any row is read.

use serde::{Deserialize, Serialize};

use crate::frame::{Category, ValueType};
use crate::stats::{Period, TargetType, Timeline};

/// What a step can see of the spec around it.
pub struct Scope<'a> {
    /// The columns that it was given.
    pub columns: &'a [String],
    /// Its `suffix`, or nothing.
    pub suffix: &'a str,
    /// The target's type, if there is a target.
    pub target: Option<TargetType>,
    /// The target's column, if there is a target.
    pub target_column: Option<&'a str>,
    /// How earlier steps spell a name, if they have it or just one that differs only by case.
    pub spelling_of: &'a dyn Fn(&str) -> Option<String>,
    /// Whether any step, earlier or later, reads a column of the batch as numbers or as times.
    pub read_elsewhere: &'a dyn Fn(&str) -> Option<ValueType>,
    /// The type that later steps need of a name that this step writes, if any reads it. Of several,
    /// it is the one that the others can be made from.
    pub read_later: &'a dyn Fn(&str) -> Option<ValueType>,
    /// The column and the periods of the spec's `[time]`, if it has one.
    pub time: Option<(&'a str, Timeline)>,
    /// The type that an earlier step gave a name. `None` for a column of the batch, which can be
    /// read as any type.
    pub type_of: &'a dyn Fn(&str) -> Option<ValueType>,
    /// Whether the values under a name depend on labels, however distantly.
    pub depends_on_labels: &'a dyn Fn(&str) -> bool,
}

impl Scope<'_> {
    /// Its columns, all as one type.
    pub fn ports(&self, kind: ValueType) -> Vec<Port> {
        self.columns.iter().map(|name| Port::new(name, kind)).collect()
    }

    /// The wiring of a [`Map`](super::Map): each of its features is rewritten.
    pub fn maps(&self) -> Wiring {
        self.each_to_numbers(ValueType::Number, Form::EachFeature)
    }

    /// The wiring of an [`Encoder`](super::Encoder): each of its columns becomes numbers.
    pub fn encodes(&self, form: Form) -> Wiring {
        self.each_to_numbers(ValueType::Category, form)
    }

    /// Each of its columns is read as this `kind`, and becomes numbers.
    pub fn each_to_numbers(&self, kind: ValueType, form: Form) -> Wiring {
        let signature = |read: Port| Signature {
            writes: vec![Port::new(format!("{}{}", read.name, self.suffix), ValueType::Number)],
            reads: vec![read],
            form,
            replaces: true,
            ..Signature::default()
        };
        Wiring::of(self.ports(kind).into_iter().map(signature))
    }
}

/// All that a step reads and writes.
#[derive(Debug, Clone)]
pub struct Wiring {
    /// One for each group of columns that is fitted apart from the others.
    pub signatures: Vec<Signature>,
    /// What else fitting must provide.
    pub needs: Needs,
}

impl Wiring {
    /// These `signatures`, and no other need.
    pub fn of(signatures: impl IntoIterator<Item = Signature>) -> Self {
        Self { signatures: signatures.into_iter().collect(), needs: Needs::default() }
    }
}

/// The columns that go into a node, and those that come out.
#[derive(Debug, Clone, Default)]
pub struct Signature {
    /// What both fitting and serving read.
    pub reads: Vec<Port>,
    /// What only fitting reads, such as the column that is aggregated. A summary is shown these after the others.
    pub learns_from: Vec<Port>,
    /// What it writes. Numbers are features.
    pub writes: Vec<Port>,
    /// How its names become nodes and outputs.
    pub form: Form,
    /// Whether it may write a name that it reads. Any other name that it writes must be new.
    pub replaces: bool,
    /// Whether it sorts numbers into a few groups, which training and serving then have in common.
    pub groups: bool,
}

/// A column's name, and the type that it is read or written as.
#[derive(Debug, Clone)]
pub struct Port {
    /// The name.
    pub name: String,
    /// The type.
    pub kind: ValueType,
}

impl Port {
    /// The column `name` as this `kind`.
    pub fn new(name: impl Into<String>, kind: ValueType) -> Self {
        Self { name: name.into(), kind }
    }
}

/// How a signature's names become nodes and outputs. One name can stand for several features,
/// whose count only fitting tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    /// One node, with an output for each name that it writes.
    #[default]
    Fixed,
    /// One node, with an output `name=part` for each name and each part of its
    /// [expansion](super::State::expansion).
    Expanding,
    /// A node for each feature of the one name that it reads, which it rewrites in place.
    EachFeature,
    /// One node for all the features of the names that it reads, which it rewrites or drops in place.
    AllFeatures,
}

impl Form {
    /// Whether each name that it writes stands for the features of the matching name that it reads.
    pub fn is_in_place(self) -> bool {
        matches!(self, Self::EachFeature | Self::AllFeatures)
    }
}

/// What a step asks of a fit besides columns.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    /// Each row's label, and its weight if the target has one.
    pub labels: bool,
    /// Each row's fold.
    pub folds: bool,
    /// Whether a training row's outputs come from the other folds, which later steps must allow for.
    pub out_of_fold: bool,
    /// For a step with windows, how many periods must come before a row for them all to be full.
    pub lookback: Option<Period>,
    /// The rows in this order, as the context's sequence.
    pub order: Option<Order>,
    /// Categories that its first column must have codes for, even if no training row has them.
    pub categories: Vec<Category>,
    /// Names that are no longer features, though later steps can still read them.
    pub drops: Vec<String>,
}

/// An order for the training rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// A permutation drawn from the folds' seed.
    Shuffle,
    /// As they came.
    Rows,
    /// By the times in this column.
    Column(String),
}
