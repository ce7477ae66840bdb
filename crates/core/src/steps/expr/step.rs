//! The step's options, and its state.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::language::{Checked, Fault, Mention, Reading, compile, infer, parse};
use super::machine::{Program, ProgramMessage};
use crate::error::Result;
use crate::frame::{Column, ColumnMut, ValueType, loose_name};
use crate::register;
use crate::stats::{Moments, Rows, Summary};
use crate::steps::context::NodeContext;
use crate::steps::refusals::require;
use crate::steps::state::{Kernel, State};
use crate::steps::step::{Columns, Step, Takes};
use crate::steps::wiring::{Port, Scope, Signature, Wiring};
use crate::stored::Stored;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expression {
    /// The new column's name.
    name: String,
    sql: String,
}

/// The state.
#[derive(Debug)]
pub struct Formula {
    /// Only to be shown.
    written: Expression,
    program: Arc<Program>,
}

/// Reads the training rows only to refuse those that serving would, if the program can refuse any.
#[derive(Serialize, Deserialize)]
pub struct Trial {
    #[serde(skip)]
    program: Option<Arc<Program>>,
}

register!(Expression);

impl Step for Expression {
    const NAME: &'static str = "expr";
    const TAKES: Takes = Takes { columns: Columns::Own, suffix: false, unseen: false };

    type Summary = Trial;
    type State = Formula;

    fn wire(&self, scope: &Scope<'_>) -> Result<Wiring> {
        require(!self.name.trim().is_empty(), "`name` must not be blank")?;
        self.signature(scope).map(|signature| Wiring::of([signature])).map_err(|fault| fault.within(&self.sql))
    }

    fn start(&self, context: &NodeContext<'_>) -> Trial {
        Trial { program: self.program(context).ok().filter(|program| program.can_refuse()) }
    }

    fn finish(&self, trial: &Trial, context: &NodeContext<'_>) -> Result<Formula> {
        let program = trial.program.clone().map_or_else(|| self.program(context), Ok);
        Ok(Formula { written: self.clone(), program: program.map_err(|fault| fault.within(&self.sql))? })
    }
}

impl Expression {
    fn signature(&self, scope: &Scope<'_>) -> Checked<Signature> {
        let mut tree = parse(&self.sql)?;
        for column in tree.columns.iter_mut().filter(|column| !column.is_exact) {
            column.name = (scope.spelling_of)(&column.name).unwrap_or_else(|| column.name.clone());
        }
        let is_target = |column: &&Mention| scope.target_column.map(loose_name) == Some(loose_name(&column.name));
        if let Some(target) = tree.columns.iter().find(is_target) {
            let fault = Fault::new(target.at, "an expression cannot read the target");
            return Err(fault.remedy("Serving has no labels. Use a `target` step to learn from them"));
        }
        let mut given: Vec<_> = tree.columns.iter().map(|column| (scope.type_of)(&column.name)).collect();
        let readings = infer(&tree, &given)?;
        for ((given, column), reading) in given.iter_mut().zip(&tree.columns).zip(readings) {
            // Where any type would do, the one that another step reads is free, and agrees with it on what is missing.
            let shared =
                (scope.read_elsewhere)(&column.name).filter(|_| given.is_none() && reading == Reading::Presence);
            *given = shared.or(Some(reading.input()));
        }
        let program = compile(&tree, &infer(&tree, &given)?)?;
        let reads = tree.columns.iter().zip(program.columns()).map(|(column, &kind)| Port::new(&column.name, kind));
        let writes = vec![Port::new(&self.name, program.gives())];
        Ok(Signature { reads: reads.collect(), writes, replaces: true, ..Signature::default() })
    }

    /// The program for the columns that it was wired to.
    fn program(&self, context: &NodeContext<'_>) -> Checked<Arc<Program>> {
        let tree = parse(&self.sql)?;
        let given: Vec<_> = context.types.iter().copied().map(Some).collect();
        compile(&tree, &infer(&tree, &given)?).map(Arc::new)
    }
}

impl Summary for Trial {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        let Some(program) = &self.program else { return Ok(()) };
        program.run(rows.columns, &mut Column::blank(program.gives(), rows.columns[0].rows()).as_mut())
    }

    fn merge(&mut self, _: Self) {}

    fn deduce(&mut self, _: Option<Moments>) -> bool {
        self.program.is_none()
    }
}

impl Kernel for Formula {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        self.program.run(rows.columns, &mut outputs[0])
    }
}

impl State for Formula {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == self.program.columns()).then(|| vec![self.program.gives()])
    }

    fn describe(&self, _: &[String]) -> Value {
        json!(self.written)
    }
}

/// The stored state.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FormulaMessage {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    sql: String,
    #[prost(message, required, tag = 3)]
    program: ProgramMessage,
}

impl Stored for Formula {
    type Message = FormulaMessage;

    fn to_message(&self) -> FormulaMessage {
        let Expression { name, sql } = self.written.clone();
        FormulaMessage { name, sql, program: self.program.to_message() }
    }

    fn from_message(FormulaMessage { name, sql, program }: FormulaMessage) -> Option<Self> {
        Some(Self { written: Expression { name, sql }, program: Arc::new(Program::from_message(program)?) })
    }
}
