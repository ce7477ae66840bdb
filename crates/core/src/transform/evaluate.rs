//! Runs routines. Fitting, serving and explaining all compute their values here.

use std::borrow::Cow;
use std::ops::Range;

use super::graph::{Graph, ValueId};
use super::routine::{Instruction, Operand, Routine};
use crate::error::Result;
use crate::frame::{Column, ColumnMut};
use crate::spec::Spec;
use crate::stats::Rows;
use crate::steps::Kernel;

/// Rows whose inputs have been read.
pub(crate) trait Source: Sync {
    /// Some `rows` of a value that it holds.
    fn column(&self, value: ValueId, rows: Range<usize>) -> Result<Column<'_>>;

    /// Copies the numbers of a value that it holds, from the row `first` on.
    fn copy_numbers(&self, value: ValueId, first: usize, into: &mut [f64]) -> Result<()>;

    /// What computes these rows in place of a node's state, if anything does.
    fn training_kernel(&self, _node: usize) -> Option<&dyn Kernel> {
        None
    }

    /// The folds of `rows`, if they have any.
    fn folds(&self, _rows: Range<usize>) -> Result<Cow<'_, [u8]>> {
        Ok(Cow::default())
    }
}

/// A graph over some rows.
pub(crate) struct Evaluator<'a, S> {
    pub spec: &'a Spec,
    pub graph: &'a Graph,
    pub source: &'a S,
}

impl<S> Clone for Evaluator<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Evaluator<'_, S> {}

impl<'a, S: Source> Evaluator<'a, S> {
    /// These `rows` of the values that `routine` was compiled for.
    pub fn columns(&self, routine: &Routine, rows: Range<usize>) -> Result<Vec<Column<'a>>> {
        let mut registers = self.registers(routine, rows.clone())?;
        let mut last_places = vec![0; registers.len()];
        for (place, operand) in routine.results.iter().enumerate() {
            if let Operand::Register(at) = *operand {
                last_places[at] = place;
            }
        }
        let result = |(place, operand): (usize, &Operand)| match *operand {
            Operand::Held(value) => self.source.column(value, rows.clone()),
            Operand::Register(at) if place < last_places[at] => Ok(registers[at].clone()),
            Operand::Register(at) => Ok(std::mem::take(&mut registers[at])),
        };
        routine.results.iter().enumerate().map(result).collect()
    }

    /// Every register of `routine`, once it has run over `rows`.
    pub(super) fn registers(&self, routine: &Routine, rows: Range<usize>) -> Result<Vec<Column<'static>>> {
        let mut registers: Vec<_> = routine.registers.iter().map(|&kind| Column::blank(kind, rows.len())).collect();
        self.run(routine, rows, &mut registers.iter_mut().map(Column::as_mut).collect::<Vec<_>>())?;
        Ok(registers)
    }

    /// Runs `routine` over `rows`, for which each of `registers` has room.
    pub(super) fn run(&self, routine: &Routine, rows: Range<usize>, registers: &mut [ColumnMut<'_>]) -> Result<()> {
        for instruction in &routine.instructions {
            match *instruction {
                Instruction::Copy { from: Operand::Held(value), to } => {
                    self.source.copy_numbers(value, rows.start, registers[to].numbers())?;
                }
                Instruction::Copy { from: Operand::Register(from), to } => {
                    let (earlier, later) = registers.split_at_mut(to);
                    later[0].numbers().copy_from_slice(earlier[from].numbers());
                }
                Instruction::Compute { node, place, ref reads, ref writes } => {
                    let (earlier, outputs) = registers[..writes.end].split_at_mut(writes.start);
                    let read = |operand: &Operand| match *operand {
                        Operand::Held(value) => self.source.column(value, rows.clone()),
                        Operand::Register(at) => Ok(earlier[at].as_column()),
                    };
                    let mut compute =
                        |columns: &[Column<'_>]| self.compute(node, rows.clone(), columns, place, outputs);
                    // For a single row, an allocation would cost more than most kernels do.
                    match &reads[..] {
                        [] => compute(&[])?,
                        [only] => compute(&[read(only)?])?,
                        several => compute(&several.iter().map(read).collect::<Result<Vec<_>>>()?)?,
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn compute(
        &self,
        index: usize,
        rows: Range<usize>,
        columns: &[Column<'_>],
        place: usize,
        outputs: &mut [ColumnMut<'_>],
    ) -> Result<()> {
        let node = &self.graph.nodes[index];
        let block = Rows { first: rows.start, columns, ..Rows::default() };
        let computed = match self.source.training_kernel(index) {
            Some(kernel) => kernel.compute(&Rows { folds: &self.source.folds(rows)?, ..block }, place, outputs),
            None => node.state.compute(&block, place, outputs),
        };
        computed.map_err(|error| node.blame(self.spec, error.after_rows(block.first)))
    }
}
