//! Computes the matrix of features: in its own memory, a tile at a time, and on many threads if
//! it is large.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::evaluate::{Evaluator, Source};
use super::graph::{Graph, ValueId};
use super::routine::{Operand, Routine};
use crate::error::{Reason, Result, first_error};
use crate::frame::{Column, ColumnMut, count_where, map_each};
use crate::steps::Flow;

/// Rows computed at a time, so that a chain of maps works in the first-level cache.
pub(super) const TILE: usize = 2048;
/// The most rows of one strand that a thread takes at a time.
const SHARE: usize = 8 * TILE;
/// Fewer cells than this are not worth waking other threads for.
pub const PARALLEL_CELLS: usize = 1 << 16;

/// A graph's features, compiled. Nothing is compiled until a batch needs it.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    /// The outputs that the source holds beside its inputs.
    held: HashSet<ValueId>,
    /// All the features at once, for a small batch.
    whole: OnceLock<Strand>,
    /// The smallest groups of features that share no work, for a large one.
    strands: OnceLock<Vec<Strand>>,
}

/// Some features, and the routine that writes them.
#[derive(Debug)]
struct Strand {
    routine: Routine,
    /// Their places in the graph.
    features: Vec<usize>,
    /// The register that each ends up in.
    homes: Vec<usize>,
    /// The other registers.
    scratch: Vec<usize>,
}

impl Schedule {
    /// For a source that also holds these outputs.
    pub fn given(held: HashSet<ValueId>) -> Self {
        Self { held, ..Self::default() }
    }

    /// Every feature's `rows`, one column after another.
    pub fn compute<S: Source>(&self, evaluator: Evaluator<'_, S>, rows: Range<usize>) -> Result<Vec<f64>> {
        let graph = evaluator.graph;
        let mut values = vec![0.0; rows.len() * graph.features.len()];
        if values.is_empty() {
            return Ok(values);
        }
        let is_small = values.len() < PARALLEL_CELLS;
        if is_small && rows.len() <= TILE {
            let whole = self.whole.get_or_init(|| self.strand(graph, (0..graph.features.len()).collect()));
            whole.fill(evaluator, rows.clone(), values.chunks_mut(rows.len()))?;
            if !is_finite(&values) {
                let mut columns = values.chunks_mut(rows.len()).zip(&graph.features);
                columns.try_for_each(|(column, feature)| settle(column, &feature.name, rows.start))?;
            }
            return Ok(values);
        }

        let mut columns: Vec<&mut [f64]> = values.chunks_mut(rows.len()).collect();
        let mut shares = Vec::new();
        for strand in self.strands.get_or_init(|| self.split(graph)) {
            for rows in cut(rows.clone(), SHARE) {
                let parts = strand.features.iter().map(|&feature| take(&mut columns[feature], rows.len())).collect();
                shares.push((strand, rows, parts));
            }
        }
        let fill = |(strand, rows, parts): (&Strand, _, _)| strand.fill_tiles(evaluator, rows, parts);
        if is_small {
            shares.into_iter().try_for_each(fill)?;
        } else {
            first_error(shares.into_par_iter().map(fill).collect())?;
        }
        Ok(values)
    }

    fn strand(&self, graph: &Graph, features: Vec<usize>) -> Strand {
        let wanted: Vec<ValueId> = features.iter().map(|&feature| graph.features[feature].value).collect();
        let mut routine = Routine::given(graph, &wanted, &|value| self.held.contains(&value));
        let results = std::mem::take(&mut routine.results);
        let home = |result| match result {
            Operand::Register(register) => register,
            held @ Operand::Held(_) => routine.copy(held),
        };
        let homes: Vec<usize> = results.into_iter().map(home).collect();
        let mut is_scratch = vec![true; routine.registers.len()];
        homes.iter().for_each(|&home| is_scratch[home] = false);
        let scratch = (0..is_scratch.len()).filter(|&register| is_scratch[register]).collect();
        Strand { routine, features, homes, scratch }
    }

    /// Puts two features in one strand if the same call of a kernel lies behind both.
    fn split(&self, graph: &Graph) -> Vec<Strand> {
        // A forest in which each feature leads to the first of its strand.
        let mut leaders: Vec<usize> = (0..graph.features.len()).collect();
        let mut first_users = HashMap::new();
        for (feature, value) in graph.feature_values().into_iter().enumerate() {
            let mut stack = vec![value];
            while let Some(value) = stack.pop() {
                let ValueId::Output { node: index, place } = value else { continue };
                if self.held.contains(&value) {
                    continue;
                }
                let node = &graph.nodes[index];
                let call = (index, if node.state.flow() == Flow::Joint { 0 } else { place });
                match first_users.get(&call) {
                    Some(&earlier) => {
                        let roots = [earlier, feature].map(|member| root(&mut leaders, member));
                        leaders[roots[0].max(roots[1])] = roots[0].min(roots[1]);
                    }
                    None => {
                        first_users.insert(call, feature);
                        stack.extend(&node.reads[node.places_behind(place)]);
                    }
                }
            }
        }
        let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for feature in 0..leaders.len() {
            groups.entry(root(&mut leaders, feature)).or_default().push(feature);
        }
        groups.into_values().map(|features| self.strand(graph, features)).collect()
    }
}

impl Strand {
    /// Writes its features' `rows` into their `columns`, a tile at a time.
    fn fill_tiles<S: Source>(
        &self,
        evaluator: Evaluator<'_, S>,
        rows: Range<usize>,
        mut columns: Vec<&mut [f64]>,
    ) -> Result<()> {
        for rows in cut(rows, TILE) {
            self.fill(evaluator, rows.clone(), columns.iter_mut().map(|column| &mut column[..rows.len()]))?;
            for (column, &feature) in columns.iter_mut().zip(&self.features) {
                settle(take(column, rows.len()), &evaluator.graph.features[feature].name, rows.start)?;
            }
        }
        Ok(())
    }

    /// Writes its features' `rows` into their `columns`, which serve as their registers.
    fn fill<'c, S: Source>(
        &self,
        evaluator: Evaluator<'_, S>,
        rows: Range<usize>,
        columns: impl Iterator<Item = &'c mut [f64]>,
    ) -> Result<()> {
        let kinds = &self.routine.registers;
        let mut scratch: Vec<_> =
            self.scratch.iter().map(|&register| Column::blank(kinds[register], rows.len())).collect();
        let mut registers: Vec<_> = kinds.iter().map(|_| ColumnMut::Numbers(&mut [])).collect();
        for (&register, column) in self.homes.iter().zip(columns) {
            registers[register] = ColumnMut::Numbers(column);
        }
        for (&register, column) in self.scratch.iter().zip(&mut scratch) {
            registers[register] = column.as_mut();
        }
        evaluator.run(&self.routine, rows, &mut registers)
    }
}

fn root(leaders: &mut [usize], mut member: usize) -> usize {
    while leaders[member] != member {
        leaders[member] = leaders[leaders[member]];
        member = leaders[member];
    }
    member
}

/// `rows` in stretches of at most `size`.
pub(crate) fn cut(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Send {
    rows.clone().step_by(size).map(move |first| first..rows.end.min(first + size))
}

/// Splits the first so many `rows` off `column`.
fn take<'c>(column: &mut &'c mut [f64], rows: usize) -> &'c mut [f64] {
    column.split_off_mut(..rows).expect("a column has a place for each row")
}

fn is_finite(values: &[f64]) -> bool {
    count_where(values, |x| !x.is_finite()) == 0
}

/// Gives every NaN of a feature the same bits, and refuses an overflow. Its rows start at `first`.
fn settle(values: &mut [f64], name: &str, first: usize) -> Result<()> {
    if is_finite(values) {
        return Ok(());
    }
    // Processors disagree on the bits of a NaN that has been through arithmetic.
    map_each(values, |x| if x.is_nan() { f64::NAN } else { x });
    match values.iter().position(|x| x.is_infinite()) {
        None => Ok(()),
        Some(row) => Err(Reason::InvalidValue
            .because("the value is so far from those of training that its feature overflows")
            .in_column(name)
            .at_row(first + row)
            .remedy("Correct it, or put a `clip` step first")),
    }
}
