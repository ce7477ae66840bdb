//! `history`: the sum of a key's labels at earlier times, as a window would give it.

use fitstore_core::error::Result;
use fitstore_core::frame::ValueType::{self, Category, Number, Time};
use fitstore_core::frame::{Code, ColumnMut};
use fitstore_core::stats::{Rows, Summary};
use fitstore_core::steps::{Kernel, Needs, NodeContext, Port, Scope, Signature, State, Step, Wiring, register};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stored::stored_as_json;

#[derive(Debug, Serialize, Deserialize)]
struct History {
    time: String,
}

/// The second, code and label of each row that has a time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Events(Vec<(i64, Code, f64)>);

fn seconds_and_codes(rows: &Rows<'_>) -> Vec<(Option<i64>, Code)> {
    let seconds = rows.columns[0].times().iter().map(|time| Some(time.since_epoch()?.as_secs()));
    seconds.zip(rows.columns[1].codes().iter().copied()).collect()
}

impl Summary for Events {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let labelled = seconds_and_codes(rows).into_iter().zip(rows.labels);
        self.0.extend(labelled.filter_map(|((second, code), &label)| Some((second?, code, label))));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    fn merge_recoded(&mut self, later: Self, codes: &[&[Code]]) {
        self.0.extend(later.0.into_iter().map(|(second, code, label)| (second, codes[1][code as usize], label)));
    }
}

stored_as_json!(Events);
register!(History);

impl Step for History {
    const NAME: &'static str = "history";

    type Summary = Events;
    type State = Events;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        let signature = |key: Port| Signature {
            writes: vec![Port::new(format!("{}_before", key.name), Number)],
            reads: vec![Port::new(&self.time, Time), key],
            ..Signature::default()
        };
        let needs = Needs { labels: true, ..Needs::default() };
        Ok(Wiring { needs, ..Wiring::of(scope.ports(Category).into_iter().map(signature)) })
    }

    fn start(&self, _: &NodeContext<'_>) -> Events {
        Events::default()
    }

    fn finish(&self, events: &Events, _: &NodeContext<'_>) -> Result<Events> {
        Ok(events.clone())
    }
}

impl Kernel for Events {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        for (value, (now, key)) in outputs[0].numbers().iter_mut().zip(seconds_and_codes(rows)) {
            let earlier = self.0.iter().filter(|&&(second, code, _)| code == key && Some(second) < now);
            *value = earlier.map(|&(.., label)| label).sum();
        }
        Ok(())
    }
}

impl State for Events {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [Time, Category]).then(|| vec![Number])
    }

    fn describe(&self, _: &[String]) -> Value {
        json!({ "events": self.0.len() })
    }
}
