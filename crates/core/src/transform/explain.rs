//! Traces one row through the steps, with the code that serves it.

use arrow_array::RecordBatch;
use hashbrown::HashSet;
use serde_json::Value;

use super::batch::ReadBatch;
use super::graph::{NamedValue, ValueId};
use super::lexicon::Lexicon;
use super::plan::Plan;
use super::routine::Routine;
use crate::error::{Reason, Result};
use crate::frame::{Column, Time, ValueType, canonical};
use crate::stats::Rows;
use crate::steps::Flow;

/// How one feature was computed.
#[derive(Debug, Clone)]
pub struct FeatureTrace {
    /// The feature's name.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// The steps that led to it, in order.
    pub steps: Vec<StepTrace>,
}

/// What one step did. A value is a number, text, or null if missing.
#[derive(Debug, Clone)]
pub struct StepTrace {
    /// The step's number, from 1.
    pub step: usize,
    /// The step's kind.
    pub kind: &'static str,
    /// What it read.
    pub column: String,
    /// The value that it read, or a list if it read several.
    pub input: Value,
    /// The fitted numbers that it used, by name.
    pub statistics: Value,
    /// The value that it wrote.
    pub output: Value,
}

impl Plan {
    /// Traces every feature of the one row in `batch`.
    pub fn explain(&self, batch: &RecordBatch) -> Result<Vec<FeatureTrace>> {
        if batch.num_rows() != 1 {
            return Err(Reason::InvalidRequest
                .because(format_args!("one row can be explained at a time, not {}", batch.num_rows())));
        }
        let mut coders = self.coders();
        let read = self.read(batch, &mut coders)?;
        let values = self.features(batch, &read)?;
        let trace = |(feature, value): (&NamedValue, f64)| {
            let mut tracer = Tracer { plan: self, batch, read: &read, steps: Vec::new(), told: HashSet::new() };
            tracer.trace(feature.value)?;
            Ok(FeatureTrace { name: feature.name.clone(), value, steps: tracer.steps })
        };
        self.fit().graph.features.iter().zip(values.row(0)).map(trace).collect()
    }
}

struct Tracer<'a> {
    plan: &'a Plan,
    batch: &'a RecordBatch,
    read: &'a ReadBatch<'a, Lexicon<'a>>,
    steps: Vec<StepTrace>,
    /// The outputs so far that come from several values. Each is told once, or a trace could double
    /// with every step.
    told: HashSet<ValueId>,
}

impl<'a> Tracer<'a> {
    /// Records the steps that lead to `value`.
    fn trace(&mut self, value: ValueId) -> Result<()> {
        let fit = self.plan.fit();
        let (node, place) = match value {
            ValueId::Input(kind, at) => {
                return fit.graph.inputs[kind][at].made_from.map_or(Ok(()), |from| self.trace(from));
            }
            ValueId::Output { node, place } => (&fit.graph.nodes[node], place),
        };
        let behind = node.places_behind(place);
        let reads = &node.reads[behind.clone()];
        if reads.len() > 1 && !self.told.insert(value) {
            return Ok(());
        }
        reads.iter().try_for_each(|&read| self.trace(read))?;
        let columns = if node.state.flow() == Flow::InPlace { Vec::new() } else { self.columns(reads)? };
        let view = fit.view(node);
        let mut statistics = node.state.explain(&Rows { columns: &columns, ..Rows::default() }, place);
        if let (Some(statistics), Some(cells)) = (statistics.as_object_mut(), self.respelled(reads)?) {
            statistics.insert("respelled".to_owned(), cells);
        }
        self.steps.push(StepTrace {
            step: view.step,
            kind: view.kind,
            column: node.columns[behind].join(", "),
            input: match *reads {
                [only] => self.show(only)?,
                _ => reads.iter().map(|&read| self.show(read)).collect::<Result<_>>()?,
            },
            statistics,
            output: self.show(value)?,
        });
        Ok(())
    }

    /// The cell behind the one of `reads`, or a list for several, if any was another spelling of its category.
    fn respelled(&self, reads: &[ValueId]) -> Result<Option<Value>> {
        let cell = |read: &ValueId| match *read {
            ValueId::Input(ValueType::Category, at) if self.read.respelled.contains(&(at, 1)) => {
                let text = self.plan.category_cell(self.batch, self.read, at, 0)?;
                Ok(if text.trim().is_empty() { "(missing)".into() } else { text.into() })
            }
            _ => Ok(Value::Null),
        };
        let mut cells = reads.iter().map(cell).collect::<Result<Vec<Value>>>()?;
        let has_any = !cells.iter().all(Value::is_null);
        Ok(has_any.then(|| if cells.len() == 1 { cells.remove(0) } else { cells.into() }))
    }

    fn columns(&self, values: &[ValueId]) -> Result<Vec<Column<'a>>> {
        let fit = self.plan.fit();
        fit.evaluator(self.read).columns(&Routine::new(&fit.graph, values), 0..1)
    }

    /// What `value` is in the row.
    fn show(&self, value: ValueId) -> Result<Value> {
        Ok(match &self.columns(&[value])?[0] {
            Column::Numbers(numbers) => numbers[0].into(),
            Column::Texts(texts) => texts.get(0).into(),
            Column::Times(times) => show_time(times[0]).into(),
            column @ Column::Categories(codes, ..) => match (column.key(codes[0]), value) {
                (None, ValueId::Input(ValueType::Category, category)) => {
                    canonical(&self.plan.category_cell(self.batch, self.read, category, 0)?).into()
                }
                (key, _) => key.filter(|key| !key.is_empty()).into(),
            },
        })
    }
}

/// ISO 8601, with an offset only if the time had one.
fn show_time(time: Time) -> Option<String> {
    Some(format!("{}{}", time.clock()?, if time.has_offset() { "Z" } else { "" }))
}
