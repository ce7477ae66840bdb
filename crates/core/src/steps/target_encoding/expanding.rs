//! The `expanding` scheme: each training row gets the encoding learned from earlier rows only.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::encoding::TargetEncoding;
use super::smoothing::shrink;
use crate::error::Result;
use crate::frame::{Code, ColumnMut};
use crate::stats::{Outcome, Rows, Summary};
use crate::steps::context::Sequence;
use crate::steps::state::Kernel;

/// Every row's code, in row order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AllCodes(Vec<Code>);

impl Summary for AllCodes {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.0.extend_from_slice(rows.columns[0].codes());
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.0.extend(later.0);
    }
}

/// For each output, the value of each row.
pub(super) struct EarlierRows(Vec<Vec<f64>>);

/// The earlier rows of one category, and its m.
struct Earlier {
    count: f64,
    sum: f64,
    m: f64,
}

impl EarlierRows {
    pub fn new(state: &TargetEncoding, codes: &AllCodes, sequence: &Sequence, outcome: &Outcome) -> Self {
        let codes: Vec<Code> = sequence.rows.iter().map(|&row| codes.0[row as usize]).collect();
        let prior_follows_time = sequence.known.is_some() && state.pinned().is_none();
        let output = |response: usize| {
            let start = |cell| Earlier { count: 0.0, sum: 0.0, m: state.shrinkage.m(cell, response) };
            let mut categories: Vec<Earlier> = state.sums().cells().map(start).collect();
            let mut values = vec![0.0; codes.len()];
            // Rows before `counted` are in the sums. The labels of the others are not yet known.
            let mut counted = 0;
            let mut total = 0.0;
            let mut total_weight = 0.0;
            for (place, (&code, &row)) in codes.iter().zip(&sequence.rows).enumerate() {
                let known = sequence.known.as_ref().map_or(place, |known| known[place] as usize);
                for earlier in std::mem::replace(&mut counted, known)..known {
                    let category = &mut categories[codes[earlier] as usize];
                    let weight = sequence.weight(earlier);
                    let term = weight * outcome.response(sequence.labels[earlier], response);
                    category.count += weight;
                    category.sum += term;
                    total_weight += weight;
                    total += term;
                }
                // With no earlier rows this is 0/0, which is missing.
                let prior = if prior_follows_time { total / total_weight } else { state.shrinkage.priors[response] };
                let Earlier { count, sum, m } = categories[code as usize];
                values[row as usize] = shrink(count, sum, m, prior);
            }
            values
        };
        Self((0..outcome.width()).into_par_iter().map(output).collect())
    }
}

impl Kernel for EarlierRows {
    fn compute(&self, rows: &Rows<'_>, place: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let values = outputs[0].numbers();
        values.copy_from_slice(&self.0[place][rows.first..rows.first + values.len()]);
        Ok(())
    }
}
