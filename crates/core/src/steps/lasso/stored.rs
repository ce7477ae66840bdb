//! The stored form of a selection.

use bytes::Bytes;

use super::selection::{PathPoint, Selection};
use crate::stored::{Stored, pack_floats, pack_integers, repeated, unpack_floats, unpack_integers};

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SelectionMessage {
    #[prost(message, repeated, tag = 1)]
    pub(crate) path: Vec<PointMessage>,
    #[prost(message, required, tag = 2)]
    pub(crate) chosen: PointMessage,
    /// Packed floats.
    #[prost(bytes = "bytes", tag = 3)]
    pub(crate) scales: Bytes,
}

/// The solution at one alpha.
#[derive(Clone, PartialEq, prost::Message)]
pub struct PointMessage {
    #[prost(double, required, tag = 1)]
    pub(crate) alpha: f64,
    #[prost(message, repeated, tag = 2)]
    pub(crate) responses: Vec<CoefficientsMessage>,
    #[prost(double, optional, tag = 3)]
    pub(crate) error: Option<f64>,
}

/// One response's coefficients that are not zero.
#[derive(Clone, PartialEq, prost::Message)]
pub struct CoefficientsMessage {
    /// Packed integers.
    #[prost(bytes = "bytes", tag = 1)]
    pub(crate) features: Bytes,
    /// Packed floats, one for each of those.
    #[prost(bytes = "bytes", tag = 2)]
    pub(crate) values: Bytes,
}

impl Stored for Selection {
    type Message = SelectionMessage;

    fn to_message(&self) -> SelectionMessage {
        SelectionMessage {
            path: self.path.iter().map(PathPoint::to_message).collect(),
            chosen: self.chosen.to_message(),
            scales: pack_floats(&self.scales),
        }
    }

    fn from_message(message: SelectionMessage) -> Option<Self> {
        let path: Vec<PathPoint> = repeated(message.path)?;
        let chosen = PathPoint::from_message(message.chosen)?;
        let scales = unpack_floats(&message.scales)?;
        let mut coefficients = path.iter().flat_map(|point| point.coefficients.iter().flatten());
        coefficients.all(|&(feature, _)| feature < scales.len()).then_some(Self { path, chosen, scales })
    }
}

impl Stored for PathPoint {
    type Message = PointMessage;

    fn to_message(&self) -> PointMessage {
        let response = |sparse: &Vec<(usize, f64)>| CoefficientsMessage {
            features: pack_integers(sparse.iter().map(|&(feature, _)| feature as u64)),
            values: pack_floats(&sparse.iter().map(|&(_, value)| value).collect::<Vec<_>>()),
        };
        PointMessage {
            alpha: self.alpha,
            responses: self.coefficients.iter().map(response).collect(),
            error: self.error,
        }
    }

    fn from_message(PointMessage { alpha, responses, error }: PointMessage) -> Option<Self> {
        let response = |CoefficientsMessage { features, values }| {
            let pairs = unpack_integers(&features).zip(unpack_floats(&values)?);
            pairs.map(|(feature, value)| Some((feature? as usize, value))).collect()
        };
        Some(Self { alpha, coefficients: responses.into_iter().map(response).collect::<Option<_>>()?, error })
    }
}
