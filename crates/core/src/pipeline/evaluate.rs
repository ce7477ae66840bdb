//! Computes a graph's nodes. Fitting, serving and explaining all go through here.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{ArrayRef, Float64Array};
use rayon::prelude::*;

use super::graph::{Graph, Number, Origin};
use super::spec::Spec;
use crate::error::{Error, Reason, Result, first_error};
use crate::frame::{Code, Dictionary, count_where, map_each};
use crate::steps::{Encoder, Fitted};

/// Rows computed at a time, so that a chain of maps works in the first-level cache.
const TILE: usize = 2048;
/// Fewer cells than this are not worth waking other threads for.
pub const PARALLEL_CELLS: usize = 1 << 16;

const CHECKED: &str = "a graph is checked against its states";

/// Rows that have been read into numbers and codes.
pub(super) trait Source: Sync {
    /// Copies a number input's rows, from `first` on, into `values`.
    fn input(&self, input: usize, first: usize, values: &mut [f64]) -> Result<()>;

    /// A category column's codes.
    fn codes(&self, category: usize, rows: Range<usize>) -> Result<Cow<'_, [Code]>>;

    /// Encodes `codes`, which are the rows from `first` on.
    fn encode(
        &self,
        _unit: usize,
        encoder: &dyn Encoder,
        _first: usize,
        codes: &[Code],
        output: usize,
        values: &mut [f64],
    ) -> Result<()> {
        encoder.encode(codes, output, values);
        Ok(())
    }
}

/// A graph with its fitted states, over some rows.
pub(super) struct Evaluator<'a, S> {
    pub spec: &'a Spec,
    pub graph: &'a Graph,
    pub states: &'a [Fitted],
    pub source: &'a S,
}

impl<S> Clone for Evaluator<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Evaluator<'_, S> {}

impl<S: Source> Evaluator<'_, S> {
    /// Writes a node's rows, from `first` on, into `values`.
    pub fn number(&self, number: usize, first: usize, values: &mut [f64]) -> Result<()> {
        match self.graph.numbers[number] {
            Number::Input(input) => self.source.input(input, first, values),
            Number::Selected { from, .. } => self.number(from, first, values),
            Number::Mapped { unit, from } => {
                self.number(from, first, values)?;
                let map = self.states[unit].as_map().expect(CHECKED);
                map.apply(values).map_err(|error| self.blame(unit, error.after_rows(first)))
            }
            Number::Encoded { unit, category, output } => {
                let codes = self.source.codes(category, first..first + values.len())?;
                self.source.encode(unit, self.states[unit].as_encoder().expect(CHECKED), first, &codes, output, values)
            }
        }
    }

    /// A node's `rows`.
    pub fn column(&self, number: usize, rows: Range<usize>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; rows.len()];
        self.number(number, rows.start, &mut values)?;
        Ok(values)
    }

    /// The cells of a category column that steps make, to be read like an input's.
    pub fn cells<'d>(
        &self,
        category: usize,
        rows: Range<usize>,
        dictionary: impl Fn(usize) -> &'d Dictionary,
    ) -> Result<ArrayRef> {
        match &self.graph.categories[category].origin {
            Origin::Input => unreachable!("an input's cells come from the batch"),
            Origin::Number(number) => Ok(Arc::new(Float64Array::from(self.column(*number, rows)?))),
            Origin::Combined { unit, parts } => {
                let combiner = self.states[*unit].as_combiner().expect(CHECKED);
                let read = |&part: &usize| Ok((dictionary(part), self.source.codes(part, rows.clone())?));
                let parts = parts.iter().map(read).collect::<Result<Vec<_>>>()?;
                let mut cells = LargeStringBuilder::with_capacity(rows.len(), 16 * rows.len());
                let (mut keys, mut key) = (Vec::new(), String::new());
                for row in 0..rows.len() {
                    keys.clear();
                    keys.extend(parts.iter().map(|(dictionary, codes)| dictionary.key(codes[row])));
                    key.clear();
                    combiner.combine(&keys, &mut key);
                    cells.append_value(&key);
                }
                Ok(Arc::new(cells.finish()))
            }
        }
    }

    /// Every feature's `rows`, one column after another.
    pub fn features(&self, rows: Range<usize>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; rows.len() * self.graph.features.len()];
        let fill = |(feature, column): (usize, &mut [f64])| {
            let mut tiles = column.chunks_mut(TILE).zip(rows.clone().step_by(TILE));
            tiles.try_for_each(|(tile, first)| self.feature(feature, first, tile))
        };
        if values.len() >= PARALLEL_CELLS {
            first_error(values.par_chunks_mut(rows.len()).enumerate().map(fill).collect())?;
        } else if !values.is_empty() {
            values.chunks_mut(rows.len()).enumerate().try_for_each(fill)?;
        }
        Ok(values)
    }

    fn feature(&self, feature: usize, first: usize, values: &mut [f64]) -> Result<()> {
        let feature = &self.graph.features[feature];
        self.number(feature.number, first, values)?;
        if count_where(values, |x| !x.is_finite()) == 0 {
            return Ok(());
        }
        // Processors disagree on the bits of a NaN that has been through arithmetic.
        map_each(values, |x| if x.is_nan() { f64::NAN } else { x });
        match values.iter().position(|x| x.is_infinite()) {
            None => Ok(()),
            Some(row) => Err(Reason::InvalidValue
                .because("the value is so far from those of training that its feature overflows")
                .in_column(&feature.name)
                .at_row(first + row)
                .remedy("Correct it, or put a `clip` step first")),
        }
    }

    fn blame(&self, unit: usize, error: Error) -> Error {
        let unit = &self.graph.units[unit];
        self.spec.blame(unit.step, error.in_column(&unit.columns[0]))
    }
}
