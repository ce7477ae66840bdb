//! `frequency`: a category's share of the training rows. Unseen is 0.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::NodeContext;
use super::encoder::{Encoder, Encoding, gather};
use super::step::{Step, Takes};
use super::wiring::{Form, Scope, Wiring};
use crate::error::Result;
use crate::frame::Code;
use crate::register;
use crate::stats::Counts;
use crate::stored::{Stored, pack_floats, unpack_floats};

/// The step, which has no options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frequency {}

/// The state.
#[derive(Debug)]
pub struct Shares {
    rows: u64,
    by_code: Vec<f64>,
}

register!(Frequency);

impl Step for Frequency {
    const NAME: &'static str = "frequency";
    const TAKES: Takes = Takes::ENCODER;

    type Summary = Counts;
    type State = Encoding<Shares>;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        Ok(scope.encodes(Form::Fixed))
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        Counts::bytes_for(context.dictionary(0))
    }

    fn start(&self, context: &NodeContext<'_>) -> Counts {
        Counts::new(context.dictionary(0).size())
    }

    fn finish(&self, counts: &Counts, _: &NodeContext<'_>) -> Result<Self::State> {
        let rows = counts.total();
        Ok(Encoding(Shares { rows, by_code: counts.by_code.iter().map(|&count| count as f64 / rows as f64).collect() }))
    }
}

impl Shares {
    fn of(&self, code: Code) -> f64 {
        self.by_code.get(code as usize).copied().unwrap_or(0.0)
    }
}

impl Encoder for Shares {
    fn encode(&self, codes: &[Code], _: usize, values: &mut [f64]) {
        gather(&self.by_code, 0.0, codes, values);
    }

    fn knows(&self, code: Code) -> bool {
        self.of(code) > 0.0
    }

    fn describe(&self) -> Value {
        json!({ "categories": self.by_code.iter().filter(|&&share| share > 0.0).count(), "rows": self.rows })
    }

    fn explain(&self, code: Code, _: usize) -> Value {
        json!({ "n": (self.of(code) * self.rows as f64).round(), "rows": self.rows })
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SharesMessage {
    #[prost(uint64, tag = 1)]
    pub(crate) rows: u64,
    /// Packed floats.
    #[prost(bytes = "bytes", tag = 2)]
    pub(crate) by_code: Bytes,
}

impl Stored for Shares {
    type Message = SharesMessage;

    fn to_message(&self) -> SharesMessage {
        SharesMessage { rows: self.rows, by_code: pack_floats(&self.by_code) }
    }

    fn from_message(message: SharesMessage) -> Option<Self> {
        Some(Self { rows: message.rows, by_code: unpack_floats(&message.by_code)? })
    }
}
