//! The stored form of a target encoding.

use bytes::Bytes;

use super::encoding::TargetEncoding;
use super::smoothing::{Shrinkage, Weight};
use crate::stats::{LabelSums, SumsMessage};
use crate::stored::{Stored, optional, pack_floats, unpack_floats};

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TargetMessage {
    /// The classes if each has an output, and otherwise none.
    #[prost(string, repeated, tag = 1)]
    pub(crate) classes: Vec<String>,
    #[prost(bool, tag = 2)]
    pub(crate) prior_is_pinned: bool,
    #[prost(message, required, tag = 3)]
    pub(crate) training: SumsMessage,
    #[prost(message, optional, tag = 4)]
    pub(crate) pooled: Option<SumsMessage>,
    /// The m of every category, unless each has its own.
    #[prost(double, optional, tag = 5)]
    pub(crate) m: Option<f64>,
    /// Without `m`, the variance of each response, from which each category's follows.
    #[prost(double, repeated, tag = 6)]
    pub(crate) variances: Vec<f64>,
    #[prost(double, repeated, tag = 7)]
    pub(crate) priors: Vec<f64>,
    /// For each output, packed floats by code. They are kept so that no formula can change their bits.
    #[prost(bytes = "bytes", repeated, tag = 8)]
    pub(crate) tables: Vec<Bytes>,
    #[prost(double, repeated, tag = 9)]
    pub(crate) unseen: Vec<f64>,
}

impl Stored for TargetEncoding {
    type Message = TargetMessage;

    fn to_message(&self) -> TargetMessage {
        let (m, variances) = match &self.shrinkage.weight {
            Weight::Column(m) => (Some(*m), Vec::new()),
            Weight::ByCategory(variances) => (None, variances.clone()),
        };
        TargetMessage {
            classes: self.classes.clone().unwrap_or_default(),
            prior_is_pinned: self.prior_is_pinned,
            training: self.training.to_message(),
            pooled: self.pooled.as_ref().map(LabelSums::to_message),
            m,
            variances,
            priors: self.shrinkage.priors.clone(),
            tables: self.tables.iter().map(|table| pack_floats(table)).collect(),
            unseen: self.unseen.clone(),
        }
    }

    fn from_message(message: TargetMessage) -> Option<Self> {
        let weight = message.m.map_or(Weight::ByCategory(message.variances), Weight::Column);
        let encoding = Self {
            classes: Some(message.classes).filter(|classes| !classes.is_empty()),
            prior_is_pinned: message.prior_is_pinned,
            training: LabelSums::from_message(message.training)?,
            pooled: optional(message.pooled)?,
            shrinkage: Shrinkage { weight, priors: message.priors },
            tables: message.tables.into_iter().map(|table| unpack_floats(&table)).collect::<Option<_>>()?,
            unseen: message.unseen,
        };
        encoding.is_consistent().then_some(encoding)
    }
}
