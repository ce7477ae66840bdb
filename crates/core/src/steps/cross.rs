//! `cross`: one category made from several, for an encoder to read.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::NodeContext;
use super::refusals::require;
use super::state::{Kernel, State};
use super::step::{Columns, Step, Takes};
use super::wiring::{Port, Scope, Signature, Wiring};
use crate::error::Result;
use crate::frame::{ColumnMut, ValueType};
use crate::register;
use crate::stats::Rows;
use crate::stored::Stored;

/// Stands for a category that training lacked, whose text a code does not keep.
pub(super) const UNSEEN_PART: &str = "\\?";

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cross {
    /// The new column's name.
    name: String,
}

/// The state, which is empty: the new column's categories are learned like any other's.
#[derive(Debug)]
pub struct Joining {}

register!(Cross);

impl Step for Cross {
    const NAME: &'static str = "cross";
    const TAKES: Takes = Takes { columns: Columns::Several, suffix: false, unseen: false };

    type Summary = ();
    type State = Joining;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(!self.name.trim().is_empty(), "`name` must not be blank")?;
        let writes = vec![Port::new(&self.name, ValueType::Category)];
        Ok(Wiring::of([Signature { reads: scope.ports(ValueType::Category), writes, ..Signature::default() }]))
    }

    fn start(&self, _: &NodeContext<'_>) {}

    fn finish(&self, (): &(), _: &NodeContext<'_>) -> Result<Joining> {
        Ok(Joining {})
    }
}

impl Kernel for Joining {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let keys = outputs[0].texts();
        for row in 0..rows.columns[0].codes().len() {
            let parts = rows.columns.iter().map(|column| column.key(column.codes()[row]));
            keys.push_with(|key| join(parts, key));
        }
        Ok(())
    }
}

impl State for Joining {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        columns.iter().all(|&kind| kind == ValueType::Category).then(|| vec![ValueType::Text])
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({})
    }
}

/// Joins the parts with `|`. Backslashes keep `a|b`, `c` apart from `a`, `b|c`, and the escape `\?`
/// stands for an unseen part, which no training row can spell.
fn join<'a>(parts: impl Iterator<Item = Option<&'a str>>, key: &mut String) {
    for (place, part) in parts.enumerate() {
        if place > 0 {
            key.push('|');
        }
        match part {
            None => key.push_str(UNSEEN_PART),
            Some(text) if text.bytes().any(|byte| matches!(byte, b'|' | b'\\')) => {
                key.push_str(&text.replace('\\', "\\\\").replace('|', "\\|"));
            }
            Some(text) => key.push_str(text),
        }
    }
}

impl Stored for Joining {
    type Message = ();

    fn to_message(&self) {}

    fn from_message((): ()) -> Option<Self> {
        Some(Self {})
    }
}
