//! Traces one row through the steps, with the code that serves it.

use arrow_array::RecordBatch;
use serde_json::Value;

use super::graph::{Number, Origin};
use super::plan::{Inputs, Plan};
use crate::error::{Reason, Result};
use crate::frame::{canonical, cell_text};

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

/// What one step did. A value is a number, a category's text, or null if missing.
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
        let transformed = self.transform(batch)?;
        let features = self.fit().graph.features.iter().zip(transformed.features.row(0));
        features
            .map(|(feature, value)| {
                let mut tracer = Tracer { plan: self, batch, inputs: &transformed.inputs, steps: Vec::new() };
                tracer.number(feature.number)?;
                Ok(FeatureTrace { name: feature.name.clone(), value, steps: tracer.steps })
            })
            .collect()
    }
}

struct Tracer<'a> {
    plan: &'a Plan,
    batch: &'a RecordBatch,
    inputs: &'a Inputs,
    steps: Vec<StepTrace>,
}

impl Tracer<'_> {
    fn number(&mut self, number: usize) -> Result<Value> {
        let fit = self.plan.fit();
        let output = Value::from(fit.evaluator(self.inputs).column(number, 0..1)?[0]);
        let (unit, place, input, statistics) = match fit.graph.numbers[number] {
            Number::Input(_) => return Ok(output),
            Number::Mapped { unit, from } => (unit, 0, self.number(from)?, Some(fit.states[unit].state().fields())),
            Number::Selected { unit, from, place } => (
                unit,
                place,
                self.number(from)?,
                fit.states[unit].as_selector().map(|selector| selector.explain(place)),
            ),
            Number::Encoded { unit, category, output } => {
                let code = self.inputs.codes[category][0];
                let statistics = fit.states[unit].as_encoder().map(|encoder| {
                    let mut statistics = encoder.explain(code, output);
                    statistics["unseen"] = (!encoder.knows(code)).into();
                    statistics
                });
                (unit, 0, self.category(category)?, statistics)
            }
        };
        let column = fit.graph.units[unit].columns[place].clone();
        Ok(self.record(unit, column, input, statistics.unwrap_or_default(), output))
    }

    fn category(&mut self, category: usize) -> Result<Value> {
        let fit = self.plan.fit();
        let key = match fit.dictionaries[category].key(self.inputs.codes[category][0]) {
            Some("") => Value::Null,
            Some(key) => key.into(),
            None => canonical(&cell_text(&self.plan.category_cells(category, self.batch, self.inputs)?, 0)).into(),
        };
        match &fit.graph.categories[category].origin {
            Origin::Input => Ok(key),
            Origin::Number(number) => self.number(*number).map(|_| key),
            Origin::Combined { unit, parts } => {
                let input = parts.iter().map(|&part| self.category(part)).collect::<Result<_>>()?;
                Ok(self.record(
                    *unit,
                    fit.graph.units[*unit].columns.join(", "),
                    input,
                    fit.states[*unit].state().fields(),
                    key,
                ))
            }
        }
    }

    fn record(&mut self, unit: usize, column: String, input: Value, statistics: Value, output: Value) -> Value {
        let learned = self.plan.fit().unit(unit);
        self.steps.push(StepTrace {
            step: learned.step,
            kind: learned.kind,
            column,
            input,
            statistics,
            output: output.clone(),
        });
        output
    }
}
