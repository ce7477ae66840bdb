//! Scores target encodings over windows. Their values follow each row's time, so no sums by
//! category can stand for the rows, and they are computed while the rows are observed.

use crate::error::Result;
use crate::frame::{Code, Column, ColumnMut, Time};
use crate::stats::{LabelSums, Outcome, Rows, Score};
use crate::transform::{Node, Plan, Routine, Source};

/// The most values computed at a time.
const CHUNK_VALUES: usize = 1 << 14;

/// Some rows' labels, which are NaN where missing, and their weights if they have any.
#[derive(Clone, Copy)]
pub(super) struct Labels<'a> {
    pub values: &'a [f64],
    pub weights: &'a [f64],
}

impl Plan {
    /// A score of no rows for each window of each target encoding.
    pub(super) fn blank_scores(&self, outcome: &Outcome) -> Vec<Score> {
        let windows = self.live_windows().map(|(_, spans)| spans.len()).sum();
        vec![Score { labels: LabelSums::new(outcome, 1), error: 0.0 }; windows]
    }

    /// Adds to `scores` those rows of `source` that have a label, and a time that this version can serve.
    pub(super) fn score_windows(
        &self,
        source: &impl Source,
        labels: Labels<'_>,
        mut scores: &mut [Score],
    ) -> Result<()> {
        let fit = self.fit();
        let (Some(history), Some(outcome)) = (fit.history(), fit.outcome()) else { return Ok(()) };
        let is_served = |time: Time| history.timeline.periods(&[time]).is_ok_and(|of| of[0] >= history.serves_from);
        for (node, spans) in self.live_windows() {
            let scores = scores.split_off_mut(..spans.len()).expect("each window has a score");
            let columns =
                fit.evaluator(source).columns(&Routine::new(&fit.graph, &node.reads), 0..labels.values.len())?;
            let mut rows: Vec<usize> = (0..labels.values.len()).collect();
            rows.retain(|&row| !labels.values[row].is_nan() && is_served(columns[1].times()[row]));
            for rows in rows.chunks(CHUNK_VALUES.div_ceil(node.outputs.len())) {
                let outputs = serve(node, &columns, rows)?;
                for (score, outputs) in scores.iter_mut().zip(outputs.chunks_exact(outcome.width())) {
                    add(score, outputs, rows, labels, outcome);
                }
            }
        }
        Ok(())
    }
}

/// Each output of `node`, for some `rows` of its keys and times.
fn serve(node: &Node, columns: &[Column<'_>], rows: &[usize]) -> Result<Vec<Vec<f64>>> {
    let [Column::Categories(codes, dictionary, newcomers), Column::Times(times)] = columns else {
        unreachable!("windows read a key and a time")
    };
    let codes: Vec<Code> = rows.iter().map(|&row| codes[row]).collect();
    let times: Vec<Time> = rows.iter().map(|&row| times[row]).collect();
    let columns = &[Column::Categories(codes.into(), dictionary, *newcomers), Column::Times(times.into())];
    let mut outputs = vec![vec![0.0; rows.len()]; node.outputs.len()];
    let mut places: Vec<_> = outputs.iter_mut().map(|output| ColumnMut::Numbers(output)).collect();
    node.state.compute(&Rows { columns, ..Rows::default() }, 0, &mut places)?;
    Ok(outputs)
}

/// Adds `rows` one by one, so that batch sizes stay out of the rounding. A window that holds no label predicts nothing.
fn add(score: &mut Score, outputs: &[Vec<f64>], rows: &[usize], labels: Labels<'_>, outcome: &Outcome) {
    for (at, &row) in rows.iter().enumerate().filter(|&(at, _)| !outputs[0][at].is_nan()) {
        let label = labels.values[row];
        let weight = labels.weights.get(row).copied().unwrap_or(1.0);
        let error = |(response, output): (usize, &Vec<f64>)| (outcome.response(label, response) - output[at]).powi(2);
        score.error += weight * outputs.iter().enumerate().map(error).sum::<f64>();
        score.labels.add(std::iter::once(0), &[label], &[weight]);
    }
}
