//! `ordinal`: a category's index, from 0. Missing comes last, and unseen is −1.

use std::collections::HashSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::NodeContext;
use super::encoder::{Encoder, Encoding, gather};
use super::refusals::require;
use super::step::{Meaning, Step, Takes};
use super::wiring::{Form, Needs, Scope, Wiring};
use crate::error::{Reason, Result};
use crate::frame::{Category, Code, MISSING};
use crate::register;
use crate::stats::Counts;
use crate::stored::{Stored, pack_floats, unpack_floats};

const UNSEEN_INDEX: f64 = -1.0;

/// The options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ordinal {
    /// The categories in order. By default, those of training, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    categories: Vec<Category>,
}

/// The state.
#[derive(Debug)]
pub struct Indices {
    by_code: Vec<f64>,
}

register!(Ordinal);

impl Step for Ordinal {
    const NAME: &'static str = "ordinal";
    const TAKES: Takes = Takes::ENCODER;
    const MEANING: Meaning = Meaning::Codes;

    type Summary = Counts;
    type State = Encoding<Indices>;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let distinct: HashSet<&str> = self.categories.iter().map(AsRef::as_ref).collect();
        require(distinct.len() == self.categories.len(), "`categories` must name each category once")?;
        let needs = Needs { categories: self.categories.clone(), ..Needs::default() };
        Ok(Wiring { needs, ..scope.encodes(Form::Fixed) })
    }

    fn bytes(&self, context: &NodeContext<'_>) -> usize {
        Counts::bytes_for(context.dictionary(0))
    }

    fn start(&self, context: &NodeContext<'_>) -> Counts {
        Counts::new(context.dictionary(0).size())
    }

    fn finish(&self, counts: &Counts, context: &NodeContext<'_>) -> Result<Self::State> {
        let key = |code: &Code| context.dictionary(0).key(*code).unwrap_or_default();
        let seen = counts.sorted(context.dictionary(0));
        // A listed spelling of missing has no code of its own, and places missing there.
        let listed = self.categories.iter().map(|key| context.dictionary(0).find(key.as_ref()).unwrap_or(MISSING));
        let mut order: Vec<Code> = if self.categories.is_empty() { seen.clone() } else { listed.collect() };
        if counts.of(MISSING) > 0 && !order.contains(&MISSING) {
            order.push(MISSING);
        }

        let mut by_code = vec![UNSEEN_INDEX; counts.by_code.len()];
        order.iter().zip(0..).for_each(|(&code, index)| by_code[code as usize] = f64::from(index));
        match seen.iter().find(|&&code| by_code[code as usize] == UNSEEN_INDEX) {
            None => Ok(Encoding(Indices { by_code })),
            Some(code) => Err(Reason::InvalidValue
                .because("is in the training rows but not in `categories`")
                .with_value(key(code))
                .remedy("Add it to the list")),
        }
    }
}

impl Encoder for Indices {
    fn encode(&self, codes: &[Code], _: usize, values: &mut [f64]) {
        gather(&self.by_code, UNSEEN_INDEX, codes, values);
    }

    fn knows(&self, code: Code) -> bool {
        self.by_code.get(code as usize).is_some_and(|&index| index != UNSEEN_INDEX)
    }

    fn describe(&self) -> Value {
        json!({ "categories": self.by_code.iter().filter(|&&index| index != UNSEEN_INDEX).count() })
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct IndicesMessage {
    /// Packed floats.
    #[prost(bytes = "bytes", tag = 1)]
    pub(crate) by_code: Bytes,
}

impl Stored for Indices {
    type Message = IndicesMessage;

    fn to_message(&self) -> IndicesMessage {
        IndicesMessage { by_code: pack_floats(&self.by_code) }
    }

    fn from_message(message: IndicesMessage) -> Option<Self> {
        Some(Self { by_code: unpack_floats(&message.by_code)? })
    }
}
