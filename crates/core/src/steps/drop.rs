//! `drop`: its columns are no longer features. Later steps can still read them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::NodeContext;
use super::state::{Kernel, State};
use super::step::{Columns, Step, Takes};
use super::wiring::{Form, Needs, Scope, Signature, Wiring};
use crate::error::Result;
use crate::frame::{ColumnMut, ValueType};
use crate::register;
use crate::stats::Rows;
use crate::stored::Stored;

/// The step, which has no options and learns nothing. Its node writes nothing and never runs: it
/// is there for `show` and `diff`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dropping {}

register!(Dropping);

impl Step for Dropping {
    const NAME: &'static str = "drop";
    const TAKES: Takes = Takes { columns: Columns::Listed, suffix: false, unseen: false };

    type Summary = ();
    type State = Self;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let mut reads = scope.ports(ValueType::Number);
        reads.retain(|read| (scope.type_of)(&read.name) == Some(ValueType::Number));
        let signature =
            (!reads.is_empty()).then(|| Signature { reads, form: Form::AllFeatures, ..Signature::default() });
        Ok(Wiring { needs: Needs { drops: scope.columns.to_vec(), ..Needs::default() }, ..Wiring::of(signature) })
    }

    fn start(&self, _: &NodeContext<'_>) {}

    fn finish(&self, (): &(), _: &NodeContext<'_>) -> Result<Self> {
        Ok(Self {})
    }
}

impl Kernel for Dropping {
    fn compute(&self, _: &Rows<'_>, _: usize, _: &mut [ColumnMut<'_>]) -> Result<()> {
        Ok(())
    }
}

impl State for Dropping {
    fn outputs(&self, _: &[ValueType]) -> Option<Vec<ValueType>> {
        Some(Vec::new())
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({})
    }
}

impl Stored for Dropping {
    type Message = ();

    fn to_message(&self) {}

    fn from_message((): ()) -> Option<Self> {
        Some(Self {})
    }
}
