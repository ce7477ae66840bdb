//! `echo`: a copy of a column, whose type the step works out, as an expression would.

use fitstore_core::error::Result;
use fitstore_core::frame::{Column, ColumnMut, ValueType};
use fitstore_core::stats::Rows;
use fitstore_core::steps::{
    Columns, Kernel, NodeContext, Port, Scope, Signature, State, Step, Takes, Wiring, register,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stored::stored_as_json;

#[derive(Debug, Serialize, Deserialize)]
struct Echo {
    of: String,
    name: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct Echoing;

stored_as_json!(Echoing);
register!(Echo);

impl Step for Echo {
    const NAME: &'static str = "echo";
    const TAKES: Takes = Takes { columns: Columns::Own, suffix: false, unseen: false };

    type Summary = ();
    type State = Echoing;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let kind = (scope.type_of)(&self.of).filter(|&kind| kind != ValueType::Category).unwrap_or(ValueType::Text);
        let reads = vec![Port::new(&self.of, kind)];
        Ok(Wiring::of([Signature { reads, writes: vec![Port::new(&self.name, kind)], ..Signature::default() }]))
    }

    fn start(&self, _: &NodeContext<'_>) {}

    fn finish(&self, (): &(), _: &NodeContext<'_>) -> Result<Echoing> {
        Ok(Echoing)
    }
}

impl Kernel for Echoing {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        match &rows.columns[0] {
            Column::Numbers(numbers) => outputs[0].numbers().copy_from_slice(numbers),
            Column::Times(times) => outputs[0].times().copy_from_slice(times),
            texts => texts.texts().iter().for_each(|text| outputs[0].texts().push(text)),
        }
        Ok(())
    }
}

impl State for Echoing {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        matches!(columns, [kind] if *kind != ValueType::Category).then(|| columns.to_vec())
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({})
    }
}
