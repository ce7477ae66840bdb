//! Reads the cells of a batch as a plan's inputs, and makes the categories that its steps write.

use std::borrow::Cow;

use arrow_array::{Array, RecordBatch};
use rayon::prelude::*;

use super::batch::{Inputs, ReadBatch};
use super::features::{PARALLEL_CELLS, TILE, cut};
use super::graph::ValueId;
use super::lexicon::{HeldKeys, Lexicon};
use super::plan::Plan;
use super::routine::Routine;
use super::stages::Stage;
use crate::error::{Result, first_error};
use crate::frame::ValueType::{Category, Number, Text, Time};
use crate::frame::{
    self, CategoryReader, Coded, Coder, Column, LaterKeys, MISSING, Missing, Texts, ValueType, cell_text, header,
    read_categories, read_numbers, read_texts, read_times, refuse_typed_numbers,
};

impl Plan {
    /// Reads `batch`, with one of `coders` for each category input.
    pub(crate) fn read<'c, C: Coder>(&self, batch: &RecordBatch, coders: &'c mut [C]) -> Result<ReadBatch<'c, C>> {
        let positions = self.locate(batch)?;
        let rules = self.fit.cell_rules;
        let batch = &*rules.without_extensions(batch, &positions)?;
        let cells =
            |kind, at: usize| self.places[kind][at].map(|place| -> &dyn Array { batch.column(positions[place]) });
        let blame = |kind, at: usize, error| self.fit.graph.inputs[kind][at].blame(&self.fit.spec, error);
        let read_number = |at| {
            let numbers = cells(Number, at).map_or(Ok(Vec::new()), |cells| read_numbers(cells, &self.missing));
            numbers.map_err(|error| blame(Number, at, error))
        };
        let read_category = |(at, coder): (usize, &mut C)| {
            let history = self.fit.history().filter(|_| self.open[at]);
            let held = history.map(|history| HeldKeys { history, input: at, training: &self.fit.dictionaries[at] });
            let later_keys = held.as_ref().map(|held| held as &dyn LaterKeys);
            let reader =
                CategoryReader { rules, missing: &self.missing, respeller: self.respellers[at].as_deref(), later_keys };
            let coded = cells(Category, at).map_or(Ok(Coded::default()), |cells| reader.read(cells, coder));
            coded.map_err(|error| blame(Category, at, error))
        };
        let rows = batch.num_rows();
        let number_inputs = 0..self.places[Number].len();
        let read_other = |&(kind, at): &(ValueType, usize)| {
            let cells = cells(kind, at).expect("it is required");
            let column = match kind {
                Text => self.read_text(at, cells).map(|texts| Column::Texts(Cow::Owned(texts))),
                _ => self.read_time(at, cells).map(|times| Column::Times(times.into())),
            };
            Ok((ValueId::Input(kind, at), column.map_err(|error| blame(kind, at, error))?))
        };
        let ((coded, others), numbers) = if rows * positions.len() < PARALLEL_CELLS {
            (
                (
                    collect_exact(coders.iter_mut().enumerate().map(read_category)),
                    collect_exact(self.others.iter().map(read_other)),
                ),
                collect_exact(number_inputs.map(read_number)),
            )
        } else {
            rayon::join(
                || {
                    rayon::join(
                        || first_error(coders.par_iter_mut().enumerate().with_max_len(1).map(read_category).collect()),
                        || first_error(self.others.par_iter().with_max_len(1).map(read_other).collect()),
                    )
                },
                || first_error(number_inputs.into_par_iter().map(read_number).collect()),
            )
        };
        let numbers = numbers?;
        let coded = coded?;
        let respelled =
            coded.iter().map(|coded| coded.respelled.len()).enumerate().filter(|&(_, rows)| rows > 0).collect();
        let inputs =
            Inputs { rows, numbers, codes: coded.into_iter().map(|coded| coded.codes).collect(), ..Inputs::default() };
        let mut read = ReadBatch { inputs, others: others?.into_iter().collect(), respelled, coders };
        self.stages.iter().try_for_each(|stage| self.make_category(stage, &mut read))?;
        Ok(read)
    }

    fn read_time(&self, at: usize, cells: &dyn Array) -> Result<Vec<frame::Time>> {
        read_times(cells, &self.missing, self.time_formats.of(&self.fit.graph.inputs[Time][at].name))
    }

    fn read_text(&self, at: usize, cells: &dyn Array) -> Result<Texts> {
        let texts = read_texts(cells, &self.missing)?;
        if self.fit.graph.inputs[Text][at].had_leading_zeros {
            refuse_typed_numbers(cells, &texts)?;
        }
        Ok(texts)
    }

    /// A coder for each category input, which knows its training categories.
    pub(crate) fn coders(&self) -> Vec<Lexicon<'_>> {
        let inputs = self.fit.dictionaries.iter().zip(&self.open);
        inputs.map(|(training, &is_open)| Lexicon { training, is_open, newcomers: None }).collect()
    }

    /// The cell that one `row` of a category input was read from, as text.
    pub(super) fn category_cell(
        &self,
        batch: &RecordBatch,
        read: &ReadBatch<'_, Lexicon<'_>>,
        category: usize,
        row: usize,
    ) -> Result<String> {
        if let Some(original) = self.fit.graph.copied_category(category)
            && read.inputs.codes[original][row] != MISSING
        {
            return self.category_cell(batch, read, original, row);
        }
        if let Some(place) = self.places[Category][category] {
            let position = self.locate(batch)?[place];
            return Ok(cell_text(self.fit.cell_rules.without_extensions(batch, &[position])?.column(position), row));
        }
        let routine = Routine::new(&self.fit.graph, self.fit.graph.inputs[Category][category].made_from.as_slice());
        let cells = self.fit.evaluator(read).columns(&routine, row..row + 1)?.pop();
        Ok(cells.map(|cells| cell_text(&cells.into_cells(), 0)).unwrap_or_default())
    }

    fn locate(&self, batch: &RecordBatch) -> Result<Vec<usize>> {
        self.columns.locate(&header(batch)?).map_err(|error| self.fit.graph.blame_reader(&self.fit.spec, error))
    }

    /// Makes a tile of rows at a time, so that only what later work needs is ever held whole.
    fn make_category<C: Coder>(&self, stage: &Stage, read: &mut ReadBatch<'_, C>) -> Result<()> {
        let input = &self.fit.graph.inputs[Category][stage.category];
        let shared = stage.keeps.iter().filter(|&&(value, _)| value != stage.from || stage.is_shared);
        let mut kept: Vec<_> =
            shared.map(|&(value, at)| (value, at, Column::blank(stage.routine.registers[at], 0))).collect();
        let mut codes = Vec::with_capacity(read.inputs.rows);
        for rows in cut(0..read.inputs.rows, TILE) {
            let mut registers = self.fit.evaluator(read).registers(&stage.routine, rows.clone())?;
            kept.iter_mut().for_each(|(_, at, column)| column.append(&registers[*at]));
            let cells = match stage.keeps.iter().find(|&&(value, _)| value == stage.from) {
                Some(&(_, at)) => std::mem::take(&mut registers[at]).into_cells(),
                None => read.others[&stage.from].slice(rows.clone()).into_cells(),
            };
            let coded = read_categories(&cells, &Missing::default(), &mut read.coders[stage.category]);
            codes.extend(coded.map_err(|error| input.blame(&self.fit.spec, error.after_rows(rows.start)))?);
        }
        read.others.extend(kept.into_iter().map(|(value, _, column)| (value, column)));
        read.inputs.codes[stage.category] = codes;
        Ok(())
    }
}

/// Collects into one allocation. `collect` on results grows its list, which a single row notices.
fn collect_exact<T>(results: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(results.len());
    for result in results {
        values.push(result?);
    }
    Ok(values)
}
