//! The messages of format 2. Each step's state has a message of its own, beside the step.
//!
//! A tag is never renumbered or used again. A new field is safe to add if a program that skips it
//! still computes the same features; otherwise the fit must also list a requirement.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::frame::KeysMessage;
use crate::stats::SumsMessage;

/// A fit's first field alone, which is read before anything that a later release may have changed.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PrefaceMessage {
    #[prost(message, repeated, tag = 1)]
    pub requires: Vec<RequirementMessage>,
}

/// Something that a program must know in order to use a fit.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RequirementMessage {
    /// `step` or `rule`.
    #[prost(string, tag = 1)]
    pub family: String,
    #[prost(string, tag = 2)]
    pub name: String,
    /// That of a step's state, or of a rule.
    #[prost(uint32, tag = 3)]
    pub version: u32,
}

/// A fit.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FitMessage {
    /// Sorted.
    #[prost(message, repeated, tag = 1)]
    pub requires: Vec<RequirementMessage>,
    /// As JSON, with its defaults filled in.
    #[prost(string, tag = 2)]
    pub spec: String,
    /// The version of the rules for reading cells.
    #[prost(uint32, tag = 3)]
    pub cell_rules: u32,
    /// Those of each type are numbered in this order.
    #[prost(message, repeated, tag = 4)]
    pub inputs: Vec<InputMessage>,
    #[prost(message, repeated, tag = 5)]
    pub nodes: Vec<NodeMessage>,
    #[prost(message, repeated, tag = 6)]
    pub features: Vec<FeatureMessage>,
    #[prost(message, optional, tag = 7)]
    pub outcome: Option<OutcomeMessage>,
    #[prost(message, required, tag = 8)]
    pub training: DistributionMessage,
    #[prost(message, optional, tag = 9)]
    pub descent: Option<DescentMessage>,
    /// With `[time]`: the first period to train on, and the first after those.
    #[prost(sint32, repeated, tag = 10)]
    pub mature: Vec<i32>,
}

/// A value in the graph.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ValueMessage {
    /// An [input type](NUMBER), or 0 for the output of a node.
    #[prost(uint32, tag = 1)]
    pub input_type: u32,
    /// The input among those of its type, or the node.
    #[prost(uint32, tag = 2)]
    pub index: u32,
    /// The place among the node's outputs.
    #[prost(uint32, tag = 3)]
    pub place: u32,
}

/// The input types.
pub const NUMBER: u32 = 1;
pub const CATEGORY: u32 = 2;
pub const TEXT: u32 = 3;
pub const TIME: u32 = 4;

/// A column that is read from cells.
#[derive(Clone, PartialEq, prost::Message)]
pub struct InputMessage {
    #[prost(uint32, tag = 1)]
    pub input_type: u32,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(uint32, tag = 3)]
    pub step: u32,
    #[prost(message, optional, tag = 4)]
    pub made_from: Option<ValueMessage>,
    /// For categories.
    #[prost(message, optional, tag = 5)]
    pub dictionary: Option<KeysMessage>,
    /// For text.
    #[prost(bool, tag = 6)]
    pub had_leading_zeros: bool,
}

/// One step fitted to some values.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NodeMessage {
    #[prost(uint32, tag = 1)]
    pub step: u32,
    #[prost(message, repeated, tag = 2)]
    pub reads: Vec<ValueMessage>,
    #[prost(string, repeated, tag = 3)]
    pub columns: Vec<String>,
    #[prost(uint32, tag = 4)]
    pub state_version: u32,
    /// The message of the step's kind.
    #[prost(bytes = "bytes", tag = 5)]
    pub state: Bytes,
    #[prost(message, repeated, tag = 6)]
    pub learned_from: Vec<ValueMessage>,
}

/// A feature.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FeatureMessage {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub value: ValueMessage,
}

/// The target.
#[derive(Clone, PartialEq, prost::Message)]
pub struct OutcomeMessage {
    /// 0 is binary, 1 multiclass and 2 continuous.
    #[prost(uint32, tag = 1)]
    pub target_type: u32,
    #[prost(string, repeated, tag = 2)]
    pub classes: Vec<String>,
    #[prost(bool, tag = 3)]
    pub is_weighted: bool,
}

/// How a re-smoothed fit came from another.
#[derive(Clone, PartialEq, prost::Message)]
pub struct DescentMessage {
    #[prost(bytes = "bytes", tag = 1)]
    pub parent: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    pub origin: Bytes,
    /// 0 is mix, 1 mean, 2 pool and 3 shift.
    #[prost(uint32, tag = 3)]
    pub method: u32,
    #[prost(message, repeated, tag = 4)]
    pub splits: Vec<SplitMessage>,
}

/// A split that re-smoothing used.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SplitMessage {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub distribution: DistributionMessage,
    /// Numbered as the descent's, which stands in if this is absent.
    #[prost(uint32, optional, tag = 3)]
    pub method: Option<u32>,
}

/// What is recorded of training, a named split or a window of traffic.
#[derive(Clone, PartialEq, prost::Message)]
pub struct DistributionMessage {
    #[prost(uint64, tag = 1)]
    pub rows: u64,
    #[prost(message, repeated, tag = 2)]
    pub numbers: Vec<NumbersMessage>,
    #[prost(message, repeated, tag = 3)]
    pub categories: Vec<CategoriesMessage>,
    /// Set if the rows had a continuous target.
    #[prost(message, optional, tag = 4)]
    pub target_numbers: Option<NumbersMessage>,
    /// Set if they had classes.
    #[prost(message, optional, tag = 5)]
    pub target_classes: Option<CountsMessage>,
    #[prost(message, repeated, tag = 6)]
    pub texts: Vec<TraitsMessage>,
    #[prost(message, repeated, tag = 7)]
    pub times: Vec<TraitsMessage>,
    /// For a split with labels, one for each window of each target encoding that a feature depends on.
    #[prost(message, repeated, tag = 8)]
    pub windows: Vec<ScoreMessage>,
}

/// How far some predictions were from their labels.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ScoreMessage {
    /// One cell.
    #[prost(message, required, tag = 1)]
    pub labels: SumsMessage,
    /// The sum of the squared errors.
    #[prost(double, required, tag = 2)]
    pub error: f64,
}

/// A column of text or times.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TraitsMessage {
    /// For text: length, word and byte. For times: year, and hour of the week.
    #[prost(message, repeated, tag = 1)]
    pub counts: Vec<CountsMessage>,
}

/// The moments and histogram of a column of numbers.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NumbersMessage {
    #[prost(uint64, tag = 1)]
    pub count: u64,
    #[prost(double, required, tag = 2)]
    pub mean: f64,
    #[prost(double, required, tag = 3)]
    pub deviation: f64,
    #[prost(double, required, tag = 4)]
    pub min: f64,
    #[prost(double, required, tag = 5)]
    pub max: f64,
    /// Packed floats.
    #[prost(bytes = "bytes", tag = 6)]
    pub edges: Bytes,
    /// Packed integers.
    #[prost(bytes = "bytes", tag = 7)]
    pub counts: Bytes,
}

/// A column of categories.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CategoriesMessage {
    #[prost(message, required, tag = 1)]
    pub counts: CountsMessage,
    /// Those that training lacked.
    #[prost(message, required, tag = 2)]
    pub extra: KeysMessage,
    #[prost(message, optional, tag = 3)]
    pub labels: Option<SumsMessage>,
}

/// Counts by code. An hour of traffic touches few codes, so only those are listed.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CountsMessage {
    #[prost(uint64, tag = 1)]
    pub size: u64,
    /// Packed integers: for each code that has rows, its gap from the last and its count.
    #[prost(bytes = "bytes", tag = 2)]
    pub present: Bytes,
    #[prost(uint64, tag = 3)]
    pub beyond: u64,
}

/// An export.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ExportMessage {
    /// A [`LabelMessage`].
    #[prost(bytes = "bytes", tag = 1)]
    pub label: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    pub label_digest: Bytes,
    /// The fit's own bytes, in whichever format they have.
    #[prost(bytes = "bytes", tag = 3)]
    pub fit: Bytes,
}

/// What an export says of its fit.
#[derive(Clone, PartialEq, prost::Message)]
pub struct LabelMessage {
    #[prost(string, tag = 1)]
    pub pipeline: String,
    #[prost(bytes = "bytes", tag = 2)]
    pub digest: Bytes,
    #[prost(string, tag = 3)]
    pub source: String,
    #[prost(string, tag = 4)]
    pub source_fingerprint: String,
    #[prost(bool, tag = 5)]
    pub decimal_comma: bool,
    #[prost(string, tag = 6)]
    pub caller: String,
    #[prost(btree_map = "string, string", tag = 7)]
    pub labels: BTreeMap<String, String>,
}
