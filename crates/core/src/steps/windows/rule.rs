//! What a node computes from its windows. It is learned once, and no update changes it.

use super::measure::{Measure, Track};
use super::slider::Span;
use crate::stats::{Horizon, Period, Timeline};
use crate::steps::aggregate::{Statistic, Totals};
use crate::steps::target_encoding::shrink;

#[derive(Debug, Clone)]
pub(super) struct Rule {
    pub spans: Vec<Span>,
    pub formula: Formula,
}

#[derive(Debug, Clone)]
pub(super) enum Formula {
    /// Each of these, for each window.
    Statistics(Vec<Statistic>),
    /// (S + m·p) / (n + m) for each window, and for each of the `classes` if there are any.
    Encoding { m_by_window: Vec<f64>, pinned: Option<Vec<f64>>, classes: Vec<String> },
}

impl Formula {
    pub fn measure(&self) -> Measure {
        match self {
            Self::Statistics(statistics) if statistics.contains(&Statistic::Std) => Measure::Spread,
            Self::Statistics(_) => Measure::Values,
            Self::Encoding { classes, .. } if classes.is_empty() => Measure::Labels,
            Self::Encoding { classes, .. } => Measure::Classes(classes.len()),
        }
    }

    /// How many outputs each window has.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Statistics(statistics) => statistics.len(),
            Self::Encoding { classes, .. } => classes.len().max(1),
        }
    }

    /// p for one response, given the cell of `all` the keys in a window. With no label that is 0/0, which is missing.
    #[inline]
    pub fn prior(&self, all: &[f64], response: usize) -> f64 {
        match self {
            Self::Encoding { pinned: Some(priors), .. } => priors[response],
            _ => all[1 + response] / all[0],
        }
    }
}

impl Rule {
    pub fn outputs(&self) -> usize {
        self.spans.len() * self.formula.outputs()
    }

    /// Its track, if its keys are this category `input`.
    pub fn track(&self, input: usize) -> Track {
        Track {
            input,
            measure: self.formula.measure(),
            longest: self.spans.iter().flatten().copied().max().unwrap_or(0),
            runs: self.spans.contains(&None),
        }
    }

    /// The period before which a row's windows end, and how many periods short of its due that is.
    #[inline]
    pub fn end(&self, period: Period, timeline: &Timeline, horizon: Horizon) -> (Period, Period) {
        let (due, known) = match self.formula {
            Formula::Statistics(_) => (period, horizon.rows_until),
            Formula::Encoding { .. } => (period - timeline.label_delay, horizon.labels_until),
        };
        (due.min(known), (due - known).max(0))
    }

    /// Writes the `outputs` for a key that has these `windows`, when `all` the keys together have those.
    #[inline]
    pub fn write(&self, windows: &[f64], all: &[f64], outputs: &mut [f64]) {
        let width = self.formula.measure().width();
        let each = self.formula.outputs();
        for window in 0..self.spans.len() {
            let cell = &windows[window * width..][..width];
            let outputs = &mut outputs[window * each..][..each];
            match &self.formula {
                Formula::Statistics(statistics) => {
                    let totals = Totals::from_cell(cell);
                    outputs
                        .iter_mut()
                        .zip(statistics)
                        .for_each(|(output, statistic)| *output = statistic.of(&totals, 1.0));
                }
                Formula::Encoding { m_by_window, .. } => {
                    for (response, output) in outputs.iter_mut().enumerate() {
                        let prior = self.formula.prior(&all[window * width..], response);
                        *output = shrink(cell[0], cell[1 + response], m_by_window[window], prior);
                    }
                }
            }
        }
    }
}
