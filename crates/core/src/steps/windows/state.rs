//! A node's rule, and the history that it serves from.

use std::sync::Arc;

use serde_json::{Value, json};

use super::history::History;
use super::measure::Track;
use super::rule::{Formula, Rule};
use super::slider::{Series, Slider};
use super::sums::PeriodSums;
use crate::error::{Reason, Result};
use crate::frame::{ColumnMut, ValueType};
use crate::stats::{Period, Rows};
use crate::steps::state::{Kernel, State};

/// The state. It reads a key and a time.
#[derive(Debug)]
pub struct Windows {
    pub(super) rule: Arc<Rule>,
    pub(super) source: Source,
}

#[derive(Debug)]
pub(super) enum Source {
    /// It has been read from bytes, or no feature needs it.
    Nothing,
    /// It has just been fitted.
    Training(PeriodSums),
    /// One of a history's tracks, by its place.
    Track(Arc<History>, usize),
}

/// Finds the windows of one key after another.
struct Reader<'a> {
    history: &'a History,
    track: usize,
    slider: Slider<'a>,
    periods: Vec<Period>,
    cells: Vec<f64>,
}

impl Reader<'_> {
    /// The cell of each window that ends before `end`, for `key` or for all the keys.
    fn windows(&mut self, key: Option<&str>, end: Period) -> &[f64] {
        self.history.gather(self.track, key, end, &mut self.periods, &mut self.cells);
        self.slider.reset();
        self.slider.advance(Series { periods: &self.periods, cells: &self.cells }, end)
    }
}

impl Windows {
    /// Its track, if its keys are this category `input`.
    pub(crate) fn track(&self, input: usize) -> Track {
        self.rule.track(input)
    }

    /// The periods in each window, if it is a target encoding. One with no start has no number.
    pub(crate) fn encoded_spans(&self) -> Option<&[Option<Period>]> {
        self.rule.formula.measure().reads_labels().then_some(&self.rule.spans)
    }

    /// The sums of the training rows, if it has just been fitted.
    pub(crate) fn training_sums(&self) -> Option<&PeriodSums> {
        if let Source::Training(sums) = &self.source { Some(sums) } else { None }
    }

    /// The same rule, over the track at this place in a history, if it has one.
    pub(crate) fn over(&self, track: Option<(Arc<History>, usize)>) -> Self {
        Self {
            rule: self.rule.clone(),
            source: track.map_or(Source::Nothing, |(history, at)| Source::Track(history, at)),
        }
    }

    fn reader(&self) -> Result<Reader<'_>> {
        let Source::Track(history, track) = &self.source else {
            return Err(Reason::Damaged.because("the fit lacks the history of its windows"));
        };
        let slider = Slider::new(self.rule.formula.measure(), &self.rule.spans);
        Ok(Reader { history, track: *track, slider, periods: Vec::new(), cells: Vec::new() })
    }

    fn explain_row(&self, row: &Rows<'_>, place: usize) -> Result<Value> {
        let mut reader = self.reader()?;
        let History { timeline, horizon, .. } = reader.history;
        let formula = &self.rule.formula;
        let window = place / formula.outputs();
        let first = window * formula.measure().width();
        let (end, shortfall) = self.rule.end(timeline.periods(row.columns[1].times())?[0], timeline, *horizon);
        let cell = reader.windows(Some(row.columns[0].key(row.columns[0].codes()[0]).unwrap_or_default()), end)
            [first..]
            .to_vec();
        let from = self.rule.spans[window].map_or("the start".to_owned(), |span| timeline.name(end - span));
        let mut statistics = json!({ "from": from, "until": timeline.name(end), "n": cell[0], "S": cell[1] });
        if let Formula::Encoding { m_by_window, .. } = formula {
            let response = place % formula.outputs();
            statistics["S"] = cell[1 + response].into();
            statistics["m"] = m_by_window[window].into();
            statistics["prior"] = formula.prior(&reader.windows(None, end)[first..], response).into();
        }
        statistics["stale_by"] = shortfall.into();
        Ok(statistics)
    }
}

impl Kernel for Windows {
    fn compute(&self, rows: &Rows<'_>, _: usize, outputs: &mut [ColumnMut<'_>]) -> Result<()> {
        let mut reader = self.reader()?;
        let History { timeline, horizon, serves_from, .. } = reader.history;
        let keys = &rows.columns[0];
        let mut values = vec![0.0; outputs.len()];
        let mut all = (None, Vec::new());
        for (row, period) in timeline.periods(rows.columns[1].times())?.into_iter().enumerate() {
            if period < *serves_from {
                return Err(reader.history.too_early(period).at_row(row));
            }
            let (end, _) = self.rule.end(period, timeline, *horizon);
            if all.0 != Some(end) && self.rule.formula.measure().reads_labels() {
                all = (Some(end), reader.windows(None, end).to_vec());
            }
            let key = keys.key(keys.codes()[row]).expect("a window's keys keep their text");
            self.rule.write(reader.windows(Some(key), end), &all.1, &mut values);
            outputs.iter_mut().zip(&values).for_each(|(output, &value)| output.numbers()[row] = value);
        }
        Ok(())
    }
}

impl State for Windows {
    fn outputs(&self, columns: &[ValueType]) -> Option<Vec<ValueType>> {
        (columns == [ValueType::Category, ValueType::Time]).then(|| vec![ValueType::Number; self.rule.outputs()])
    }

    fn expansion(&self) -> Option<&[String]> {
        match &self.rule.formula {
            Formula::Encoding { classes, .. } if !classes.is_empty() => Some(classes),
            _ => None,
        }
    }

    fn describe(&self, _: &[String]) -> Value {
        let mut description = json!({ "periods": self.rule.spans.iter().map(|span| span.map_or(json!("all"), Value::from)).collect::<Value>() });
        if let Formula::Encoding { m_by_window, .. } = &self.rule.formula {
            description["m"] = json!(m_by_window);
        }
        description
    }

    fn explain(&self, row: &Rows<'_>, place: usize) -> Value {
        self.explain_row(row, place).unwrap_or_default()
    }
}
