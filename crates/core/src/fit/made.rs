//! Learns the categories that steps make, as reading the batches did for those of the rows.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::scan::BLOCK_ROWS;
use super::settings::Settings;
use super::spill::SpillColumn;
use super::survey::changed_rows;
use super::table::Table;
use crate::error::{Result, first_error};
use crate::frame::{Code, Dictionary, Missing, ValueType, read_categories};
use crate::spec::Spec;
use crate::stats::Exchange;
use crate::transform::{Evaluator, Graph, Input, Routine, cut};

/// The rows whose categories are made between two checks of memory.
const STRETCH_ROWS: usize = 8 * BLOCK_ROWS;

/// A made category, as far as its rows have been read.
struct Made<'a> {
    input: &'a Input,
    /// Its key in an exchange.
    key: String,
    routine: Routine,
    dictionary: Dictionary,
    codes: SpillColumn<Code>,
    /// The size of the dictionary that all partitions have agreed on, if they have.
    extent: Option<usize>,
}

/// Gives `table` the dictionary and codes of each category input that it lacks, beside the `held`
/// bytes of the fit. It gives none if they need another round of a distributed fit.
pub(super) fn learn(spec: &Spec, graph: &Graph, table: &mut Table, settings: &Settings, held: usize) -> Result<()> {
    let new = graph.inputs[ValueType::Category].iter().enumerate().skip(table.dictionaries.len());
    let start = |(category, input)| Made::start(graph, category, input, table.exchange.as_deref());
    let mut all = new.map(start).collect::<Result<Vec<_>>>()?;
    for rows in cut(0..table.rows, STRETCH_ROWS) {
        let bytes = |made: &Made<'_>| made.dictionary.bytes_after(rows.len());
        let Some(largest) = all.iter().max_by_key(|made| bytes(made)) else { break };
        let needed = held + all.iter().map(bytes).sum::<usize>();
        table.make_room(needed, 0).map_err(|error| largest.input.blame(spec, error))?;
        let evaluator = Evaluator { spec, graph, source: &*table };
        let read = |made: &mut Made<'_>| {
            made.read(evaluator, rows.clone(), settings).map_err(|error| made.input.blame(spec, error))
        };
        first_error(settings.compute(|| all.par_iter_mut().map(read).collect()))?;
    }
    let settle = |made: Made<'_>| {
        let input = made.input;
        made.settle(table.exchange.as_deref()).map_err(|error| input.blame(spec, error))
    };
    let settled = first_error(settings.compute(|| all.into_par_iter().map(settle).collect()))?;
    for (dictionary, codes) in settled.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default() {
        table.dictionaries.push(Arc::new(dictionary));
        table.categories.push(codes);
    }
    Ok(())
}

impl<'a> Made<'a> {
    fn start(graph: &Graph, category: usize, input: &'a Input, exchange: Option<&Exchange>) -> Result<Self> {
        let key = format!("categories of {category}");
        let agreed: Option<Dictionary> = exchange.map_or(Ok(None), |exchange| exchange.known(&key))?;
        Ok(Self {
            input,
            key,
            routine: Routine::new(graph, input.made_from.as_slice()),
            extent: agreed.as_ref().map(Dictionary::size),
            dictionary: agreed.unwrap_or_default(),
            codes: SpillColumn::default(),
        })
    }

    fn read(&mut self, evaluator: Evaluator<'_, Table>, rows: Range<usize>, settings: &Settings) -> Result<()> {
        for block in cut(rows, BLOCK_ROWS) {
            settings.job.cancel().check()?;
            let cells = evaluator.columns(&self.routine, block.clone())?.remove(0).into_cells();
            let codes = read_categories(&cells, &Missing::default(), &mut &mut self.dictionary);
            self.codes.append(codes.map_err(|error| error.after_rows(block.start))?, &evaluator.source.spill)?;
        }
        Ok(())
    }

    /// Its dictionary and codes, unless other partitions have yet to add theirs.
    fn settle(self, exchange: Option<&Exchange>) -> Result<Option<(Dictionary, SpillColumn<Code>)>> {
        match (exchange, self.extent) {
            (Some(exchange), None) => {
                exchange.contribute(&self.key, self.dictionary, |ours, theirs| ours.absorb(&theirs).map(drop))?;
                Ok(None)
            }
            (_, Some(extent)) if extent != self.dictionary.size() => Err(changed_rows()),
            _ => Ok(Some((self.dictionary, self.codes))),
        }
    }
}
