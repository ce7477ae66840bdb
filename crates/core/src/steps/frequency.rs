//! `frequency`: a category's share of the training rows. Unseen is 0.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fitted::{Encoder, Encodes, gather};
use super::step::{Context, Step};
use crate::error::Result;
use crate::frame::Code;
use crate::stats::Counts;

/// The step, which has no options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frequency {}

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Shares {
    rows: u64,
    by_code: Vec<f64>,
}

impl Step for Frequency {
    type Role = Encodes;
    type Stats = Counts;
    type State = Shares;

    fn bytes(&self, context: &Context<'_>) -> usize {
        context.dictionary.size() * 2 * size_of::<u64>()
    }

    fn start(&self, context: &Context<'_>) -> Counts {
        Counts::new(context.dictionary.size())
    }

    fn finish(&self, counts: &Counts, _: &Context<'_>) -> Result<Shares> {
        let rows = counts.total();
        Ok(Shares { rows, by_code: counts.by_code.iter().map(|&count| count as f64 / rows as f64).collect() })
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

    fn summary(&self) -> Value {
        json!({ "categories": self.by_code.iter().filter(|&&share| share > 0.0).count(), "rows": self.rows })
    }

    fn explain(&self, code: Code, _: usize) -> Value {
        json!({ "n": (self.of(code) * self.rows as f64).round(), "rows": self.rows })
    }
}
