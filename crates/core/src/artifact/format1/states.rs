//! The layout of each kind's state.

use bytes::Bytes;
use prost::Message;

use super::cursor::Unread;
use crate::steps::bins::BinningMessage;
use crate::steps::clip::BoundsMessage;
use crate::steps::frequency::SharesMessage;
use crate::steps::impute::FillingMessage;
use crate::steps::lasso::{CoefficientsMessage, PointMessage, SelectionMessage};
use crate::steps::minmax::RescalingMessage;
use crate::steps::onehot::IndicatorsMessage;
use crate::steps::ordinal::IndicesMessage;
use crate::steps::robust::RobustScalingMessage;
use crate::steps::standard::StandardisationMessage;
use crate::steps::target_encoding::TargetMessage;
use crate::stored::{pack_floats, pack_integers};

/// The `state` of a step of this `kind`, as the first version of its message.
pub(super) fn upgrade(kind: &str, state: Bytes) -> Option<Vec<u8>> {
    let mut old = Unread(state);
    Some(match kind {
        "cross" | "log1p" | "passthrough" => Vec::new(),
        "bins" => BinningMessage { edges: old.packed_floats()? }.encode_to_vec(),
        "clip" => BoundsMessage { low: old.float()?, high: old.float()?, flattens: false }.encode_to_vec(),
        "frequency" => SharesMessage { rows: old.integer()?, by_code: old.packed_floats()? }.encode_to_vec(),
        "impute" => FillingMessage { fill: old.float()?, category: None }.encode_to_vec(),
        "lasso" => old.selection()?.encode_to_vec(),
        "minmax" => old.rescaling()?.encode_to_vec(),
        "onehot" => old.indicators()?.encode_to_vec(),
        "ordinal" => IndicesMessage { by_code: old.packed_floats()? }.encode_to_vec(),
        "robust" => RobustScalingMessage { median: old.float()?, scale: old.float()? }.encode_to_vec(),
        "standard" => StandardisationMessage { mean: old.float()?, scale: old.float()? }.encode_to_vec(),
        "target" => old.target()?.encode_to_vec(),
        _ => return None,
    })
}

impl Unread<Bytes> {
    fn rescaling(&mut self) -> Option<RescalingMessage> {
        Some(RescalingMessage {
            min: self.float()?,
            scale: self.float()?,
            low: self.float()?,
            high: self.float()?,
            clip: self.flag()?,
        })
    }

    fn indicators(&mut self) -> Option<IndicatorsMessage> {
        let names = self.list(Self::text)?;
        let outputs = self.list(|unread| unread.optional(Self::index))?;
        let outputs = outputs.into_iter().map(|output| output.map_or(0, |output| u64::from(output) + 1));
        Some(IndicatorsMessage { names, outputs: pack_integers(outputs), other: self.optional(Self::index)? })
    }

    fn target(&mut self) -> Option<TargetMessage> {
        let mut message = TargetMessage {
            classes: self.optional(|unread| unread.list(Self::text))?.unwrap_or_default(),
            prior_is_pinned: self.flag()?,
            training: self.sums()?,
            pooled: self.optional(Self::sums)?,
            ..TargetMessage::default()
        };
        match self.integer()? {
            0 => message.m = Some(self.float()?),
            1 => message.variances = self.list(Self::float)?,
            _ => return None,
        }
        message.priors = self.list(Self::float)?;
        message.tables = self.list(Self::packed_floats)?;
        message.unseen = self.list(Self::float)?;
        Some(message)
    }

    fn selection(&mut self) -> Option<SelectionMessage> {
        Some(SelectionMessage { path: self.list(Self::point)?, chosen: self.point()?, scales: self.packed_floats()? })
    }

    fn point(&mut self) -> Option<PointMessage> {
        Some(PointMessage {
            alpha: self.float()?,
            responses: self.list(Self::coefficients)?,
            error: self.optional(Self::float)?,
        })
    }

    fn coefficients(&mut self) -> Option<CoefficientsMessage> {
        let pairs = self.list(|unread| Some((unread.integer()?, unread.float()?)))?;
        let (features, values): (Vec<u64>, Vec<f64>) = pairs.into_iter().unzip();
        Some(CoefficientsMessage { features: pack_integers(features.into_iter()), values: pack_floats(&values) })
    }
}
