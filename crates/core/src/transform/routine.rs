//! Compiles the nodes behind some values into a list of instructions over registers.
//!
//! Each value is computed once. A number that has one use is rewritten where it lies, so a chain
//! of maps needs one register, which can be the feature's own memory.

use std::ops::Range;

use hashbrown::HashMap;

use super::graph::{Graph, ValueId};
use crate::frame::ValueType;
use crate::steps::Flow;

/// Where a value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    /// The source has it.
    Held(ValueId),
    /// An earlier instruction wrote it.
    Register(usize),
}

/// Every instruction reads only registers that come before those that it writes, so one split of
/// the registers lends it both.
#[derive(Debug)]
pub(super) enum Instruction {
    /// Copies numbers.
    Copy { from: Operand, to: usize },
    /// Has a node's kernel write its outputs from `place` on.
    Compute { node: usize, place: usize, reads: Vec<Operand>, writes: Range<usize> },
}

/// What it takes to compute some values for any rows.
#[derive(Debug, Default)]
pub(crate) struct Routine {
    pub(super) instructions: Vec<Instruction>,
    /// The type of each register.
    pub(super) registers: Vec<ValueType>,
    /// Where each of the values ends up.
    pub(super) results: Vec<Operand>,
}

impl Routine {
    /// Computes `wanted` from the graph's inputs.
    pub fn new(graph: &Graph, wanted: &[ValueId]) -> Self {
        Self::given(graph, wanted, &|_| false)
    }

    /// Computes `wanted` from the graph's inputs, and the outputs that the source also holds.
    pub(super) fn given(graph: &Graph, wanted: &[ValueId], holds: &dyn Fn(ValueId) -> bool) -> Self {
        let is_held = |value| matches!(value, ValueId::Input(..)) || holds(value);
        let uses = graph.uses(wanted, is_held);
        let written = HashMap::with_capacity(uses.len());
        let mut compiler = Compiler { graph, is_held: &is_held, uses, written, routine: Self::default() };
        let results = wanted.iter().map(|&value| compiler.operand(value)).collect();
        Self { results, ..compiler.routine }
    }

    /// Adds a register with a copy of the numbers `from`.
    pub(super) fn copy(&mut self, from: Operand) -> usize {
        let to = self.allocate(&[ValueType::Number]).start;
        self.instructions.push(Instruction::Copy { from, to });
        to
    }

    fn allocate(&mut self, kinds: &[ValueType]) -> Range<usize> {
        self.registers.extend(kinds);
        self.registers.len() - kinds.len()..self.registers.len()
    }
}

struct Compiler<'a> {
    graph: &'a Graph,
    is_held: &'a dyn Fn(ValueId) -> bool,
    uses: HashMap<ValueId, usize>,
    /// The register of each value so far.
    written: HashMap<ValueId, usize>,
    routine: Routine,
}

impl Compiler<'_> {
    /// Where `value` is, after the instructions that compute it.
    fn operand(&mut self, value: ValueId) -> Operand {
        match value {
            ValueId::Output { node, place } if !(self.is_held)(value) => {
                if !self.written.contains_key(&value) {
                    self.compute(node, place);
                }
                Operand::Register(self.written[&value])
            }
            held => Operand::Held(held),
        }
    }

    fn compute(&mut self, index: usize, wanted: usize) {
        let node = &self.graph.nodes[index];
        let flow = node.state.flow();
        let places = if flow == Flow::Joint { 0..node.outputs.len() } else { wanted..wanted + 1 };
        let mut reads = Vec::new();
        let writes = if flow == Flow::InPlace {
            let register = self.take_over(node.reads[wanted]);
            register..register + 1
        } else {
            reads.extend(node.reads.iter().map(|&read| self.operand(read)));
            self.routine.allocate(&node.outputs[places.clone()])
        };
        self.written.extend(places.clone().map(|place| ValueId::Output { node: index, place }).zip(writes.clone()));
        self.routine.instructions.push(Instruction::Compute { node: index, place: places.start, reads, writes });
    }

    /// A register with the numbers of `value`, which nothing else will read.
    fn take_over(&mut self, value: ValueId) -> usize {
        match self.operand(value) {
            Operand::Register(register) if self.uses[&value] == 1 => register,
            shared => self.routine.copy(shared),
        }
    }
}
