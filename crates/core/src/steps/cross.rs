//! `cross`: one category made from several, for an encoder to read.

use serde::{Deserialize, Serialize};

use super::fitted::{Combiner, Combines};
use super::step::{Context, Needs, Step, require};
use crate::error::Result;
use crate::stats::TargetType;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cross {
    /// The new column's name.
    name: String,
}

/// The fitted state, which is empty: the new column's categories are learned like any other's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Joining {}

impl Step for Cross {
    type Role = Combines;
    type Stats = ();
    type State = Joining;

    fn check(&self, _: Option<TargetType>) -> Result<Needs<'_>> {
        require(!self.name.trim().is_empty(), "`name` must not be blank")?;
        Ok(Needs { name: Some(&self.name), ..Needs::default() })
    }

    fn start(&self, _: &Context<'_>) {}

    fn finish(&self, (): &(), _: &Context<'_>) -> Result<Joining> {
        Ok(Joining {})
    }
}

impl Combiner for Joining {
    /// Joins the parts with `|`. Backslashes keep `a|b`, `c` apart from `a`, `b|c`, and the
    /// escape `\?` stands for an unseen part, which no training row can spell.
    fn combine(&self, parts: &[Option<&str>], key: &mut String) {
        for (place, part) in parts.iter().enumerate() {
            if place > 0 {
                key.push('|');
            }
            match part {
                None => key.push_str("\\?"),
                Some(text) if text.bytes().any(|byte| matches!(byte, b'|' | b'\\')) => {
                    key.push_str(&text.replace('\\', "\\\\").replace('|', "\\|"));
                }
                Some(text) => key.push_str(text),
            }
        }
    }
}
