//! `ordinal`: a category's index, from 0. Missing comes last, and unseen is −1.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fitted::{Encoder, Encodes, gather};
use super::step::{Context, Needs, Step, require};
use crate::error::{Reason, Result};
use crate::frame::{Category, Code, MISSING, sort_categories};
use crate::stats::{Counts, TargetType};

const UNSEEN_INDEX: f64 = -1.0;

/// The options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ordinal {
    /// The categories in order. By default, those of training, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    categories: Vec<Category>,
}

/// The fitted state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Indices {
    by_code: Vec<f64>,
}

impl Step for Ordinal {
    type Role = Encodes;
    type Stats = Counts;
    type State = Indices;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        let distinct: HashSet<&str> = self.categories.iter().map(AsRef::as_ref).collect();
        require(distinct.len() == self.categories.len(), "`categories` must name each category once")?;
        Ok(Needs { categories: &self.categories, ..Needs::default() })
    }

    fn bytes(&self, context: &Context<'_>) -> usize {
        context.dictionary.size() * 2 * size_of::<u64>()
    }

    fn start(&self, context: &Context<'_>) -> Counts {
        Counts::new(context.dictionary.size())
    }

    fn finish(&self, counts: &Counts, context: &Context<'_>) -> Result<Indices> {
        let key = |code: &Code| context.dictionary.key(*code).unwrap_or_default();
        let mut seen: Vec<Code> = counts.present().map(|(code, _)| code).filter(|&code| code != MISSING).collect();
        sort_categories(&mut seen, key);
        // A listed spelling of missing has no code of its own, and places missing there.
        let listed = self.categories.iter().map(|key| context.dictionary.find(key.as_ref()).unwrap_or(MISSING));
        let mut order: Vec<Code> = if self.categories.is_empty() { seen.clone() } else { listed.collect() };
        if counts.of(MISSING) > 0 && !order.contains(&MISSING) {
            order.push(MISSING);
        }

        let mut by_code = vec![UNSEEN_INDEX; counts.by_code.len()];
        order.iter().zip(0..).for_each(|(&code, index)| by_code[code as usize] = f64::from(index));
        match seen.iter().find(|&&code| by_code[code as usize] == UNSEEN_INDEX) {
            None => Ok(Indices { by_code }),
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

    fn summary(&self) -> Value {
        json!({ "categories": self.by_code.iter().filter(|&&index| index != UNSEEN_INDEX).count() })
    }
}
