//! The stored form of label sums, which both a step's state and a split may hold.

use bytes::Bytes;

use super::label_sums::{CellShape, LabelSums};
use crate::stored::{Stored, pack_floats, unpack_floats};

/// A table of label sums.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SumsMessage {
    /// How many responses each cell sums.
    #[prost(uint32, tag = 1)]
    pub responses: u32,
    /// Whether each cell has a W for each response.
    #[prost(bool, tag = 2)]
    pub keeps_spread: bool,
    /// Packed floats. For each cell: n, each S, each W if they are kept, then Σw² if rows have weights.
    #[prost(bytes = "bytes", tag = 3)]
    pub cells: Bytes,
    /// Whether the rows had weights.
    #[prost(bool, tag = 4)]
    pub is_weighted: bool,
}

impl Stored for LabelSums {
    type Message = SumsMessage;

    fn to_message(&self) -> SumsMessage {
        let CellShape { responses, keeps_spread, is_weighted } = self.shape;
        SumsMessage { responses: responses as u32, keeps_spread, cells: pack_floats(&self.values), is_weighted }
    }

    fn from_message(SumsMessage { responses, keeps_spread, cells, is_weighted }: SumsMessage) -> Option<Self> {
        let shape = CellShape { responses: responses as usize, keeps_spread, is_weighted };
        let values = unpack_floats(&cells)?;
        values.len().is_multiple_of(shape.stride()).then_some(Self { shape, values })
    }
}
