//! Asks an encoder about categories, without a batch.

use crate::frame::{Code, Column, ColumnMut, Dictionary};
use crate::stats::Rows;
use crate::steps::State;

/// One output of an `encoder` for each of `codes`.
pub(super) fn encode(encoder: &dyn State, dictionary: &Dictionary, codes: &[Code], output: usize) -> Vec<f64> {
    let mut values = vec![0.0; codes.len()];
    let rows = Rows { columns: &[Column::Categories(codes.into(), dictionary, None)], ..Rows::default() };
    encoder.compute(&rows, output, &mut [ColumnMut::Numbers(&mut values)]).expect("an encoder takes any code");
    values
}
