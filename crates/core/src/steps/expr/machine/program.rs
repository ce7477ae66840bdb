//! A list of instructions, and how it is run and stored.

use std::cmp::Reverse;
use std::fmt;

use super::lanes::text_at;
use super::link::{Instruction, Operation, Register, link};
use crate::error::{Reason, Result};
use crate::frame::{Column, ColumnMut, ValueType};
use crate::limits;
use crate::stored::Stored;

/// The most rows computed at a time, so that an instruction finds its operands in the cache.
const TILE: usize = 2048;
/// The most operands that an operation takes.
const OPERANDS: usize = 3;
/// The types of column, as they are numbered in a stored program.
const COLUMN_TYPES: [ValueType; 3] = [ValueType::Number, ValueType::Text, ValueType::Time];

/// An instruction with its operation.
struct Line {
    instruction: Instruction,
    operation: Operation,
    /// The registers that nothing reads after it.
    frees: Vec<usize>,
}

/// A program that is still being written.
pub struct Draft {
    columns: usize,
    /// That of each register.
    types: Vec<ValueType>,
    lines: Vec<Line>,
}

/// Computes one column from some others.
pub struct Program {
    columns: Vec<ValueType>,
    lines: Vec<Line>,
    result: usize,
    gives: ValueType,
}

impl Draft {
    /// No instructions yet, for columns of these `types`.
    pub fn new(types: Vec<ValueType>) -> Self {
        Self { columns: types.len(), types, lines: Vec::new() }
    }

    /// Adds an instruction, and gives the register of its result.
    pub fn push(&mut self, instruction: Instruction) -> Result<Register> {
        let types: Option<Vec<_>> =
            instruction.operands.iter().map(|&at| self.types.get(at as usize).copied()).collect();
        let types = types.ok_or_else(|| Reason::Damaged.because("the program reads what it has not computed"))?;
        if instruction.operation == "regexp_extract" {
            let earlier = self.lines.iter().filter(|line| line.instruction.operation == instruction.operation);
            limits::EXPRESSION_PATTERNS.check(earlier.count() + 1)?;
        }
        let (operation, kind) = link(&instruction, &types)?;
        self.lines.push(Line { instruction, operation, frees: Vec::new() });
        self.types.push(kind);
        Ok(self.types.len() as Register - 1)
    }

    /// The program that computes `result`, without the instructions that it does not need.
    pub fn finish(self, result: Register) -> Program {
        let order = self.order(result as usize);
        let Self { columns, mut types, lines } = self;
        let mut renumbered: Vec<usize> = (0..types.len()).collect();
        order.iter().enumerate().for_each(|(place, &register)| renumbered[register] = columns + place);
        let mut drafted: Vec<Option<Line>> = lines.into_iter().map(Some).collect();
        let mut lines: Vec<Line> = order.iter().filter_map(|&register| drafted[register - columns].take()).collect();
        let mut is_read_later = vec![false; types.len()];
        for Line { instruction, frees, .. } in lines.iter_mut().rev() {
            for operand in &mut instruction.operands {
                let register = renumbered[*operand as usize];
                *operand = register as Register;
                frees.extend((!std::mem::replace(&mut is_read_later[register], true)).then_some(register));
            }
        }
        let gives = types[result as usize];
        types.truncate(columns);
        Program { columns: types, lines, result: renumbered[result as usize], gives }
    }

    /// The registers of the instructions behind `result`, each after its operands. The operand with
    /// the most behind it comes first, so that few values wait at once, even in a long `CASE`.
    fn order(&self, result: usize) -> Vec<usize> {
        let mut heights = vec![0; self.columns];
        for line in &self.lines {
            heights.push(1 + line.instruction.operands.iter().map(|&at| heights[at as usize]).max().unwrap_or(0));
        }
        let mut is_ready: Vec<bool> = heights.iter().map(|&height| height == 0).collect();
        let mut order = Vec::new();
        let mut stack = Vec::from_iter((!is_ready[result]).then_some(result));
        while let Some(&register) = stack.last() {
            let operands = self.lines[register - self.columns].instruction.operands.iter().map(|&at| at as usize);
            match operands.filter(|&at| !is_ready[at]).min_by_key(|&at| Reverse(heights[at])) {
                Some(operand) => stack.push(operand),
                None => {
                    is_ready[register] = true;
                    order.extend(stack.pop());
                }
            }
        }
        order
    }
}

impl Program {
    /// The types of its columns.
    pub fn columns(&self) -> &[ValueType] {
        &self.columns
    }

    /// The type of its result.
    pub fn gives(&self) -> ValueType {
        self.gives
    }

    /// Whether it has a `CAST` that some value could fail.
    pub fn can_refuse(&self) -> bool {
        self.lines.iter().any(|line| line.instruction.operation == "refuse")
    }

    /// Computes every row of `columns`, of which there is at least one.
    pub fn run(&self, columns: &[Column<'_>], output: &mut ColumnMut<'_>) -> Result<()> {
        let rows = columns[0].rows();
        let mut registers = Vec::with_capacity(columns.len() + self.lines.len());
        for tile in (0..rows).step_by(TILE).map(|first| first..rows.min(first + TILE)) {
            registers.clear();
            registers.extend(columns.iter().map(|column| column.slice(tile.clone())));
            for line in &self.lines {
                let Instruction { operands: places, .. } = &line.instruction;
                let mut operands = [&registers[0]; OPERANDS];
                operands.iter_mut().zip(places).for_each(|(operand, &at)| *operand = &registers[at as usize]);
                let result = line.operation.run(&operands, tile.len()).map_err(|error| error.after_rows(tile.start))?;
                line.frees.iter().for_each(|&at| registers[at] = Column::default());
                registers.push(result);
            }
            let result = &registers[self.result];
            match output {
                ColumnMut::Numbers(numbers) => numbers[tile].copy_from_slice(result.numbers()),
                ColumnMut::Times(times) => times[tile].copy_from_slice(result.times()),
                ColumnMut::Texts(texts) if result.rows() == tile.len() => texts.append(result.texts(), 0..tile.len()),
                ColumnMut::Texts(texts) => (0..tile.len()).map(text_at(result)).for_each(|text| texts.push(text)),
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_message().fmt(f)
    }
}

/// A stored program.
#[derive(Clone, PartialEq, prost::Message)]
pub struct ProgramMessage {
    /// The type of each column: 0 for numbers, 1 for text and 2 for times.
    #[prost(uint32, repeated, tag = 1)]
    columns: Vec<u32>,
    #[prost(message, repeated, tag = 2)]
    instructions: Vec<Instruction>,
    #[prost(uint32, tag = 3)]
    result: Register,
}

impl Stored for Program {
    type Message = ProgramMessage;

    fn to_message(&self) -> ProgramMessage {
        let number = |kind: &ValueType| COLUMN_TYPES.iter().take_while(|&other| other != kind).count() as u32;
        ProgramMessage {
            columns: self.columns.iter().map(number).collect(),
            instructions: self.lines.iter().map(|line| line.instruction.clone()).collect(),
            result: self.result as Register,
        }
    }

    fn from_message(ProgramMessage { columns, instructions, result }: ProgramMessage) -> Option<Self> {
        let types = columns.iter().map(|&number| COLUMN_TYPES.get(number as usize).copied());
        let mut draft = Draft::new(types.collect::<Option<_>>()?);
        instructions.into_iter().try_for_each(|instruction| draft.push(instruction).map(drop)).ok()?;
        ((result as usize) < draft.types.len()).then(|| draft.finish(result))
    }
}
