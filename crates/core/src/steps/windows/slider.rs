//! Adds up one key's periods into windows. This is the only place that does.

use super::measure::Measure;
use crate::stats::Period;

/// How many periods a window has. `None` if it has no start.
pub(super) type Span = Option<Period>;

/// One key's cells, oldest first.
#[derive(Debug, Clone, Copy)]
pub(super) struct Series<'a> {
    pub periods: &'a [Period],
    pub cells: &'a [f64],
}

/// Windows that move forward along one series.
///
/// Each is added up afresh, oldest period first. Subtracting what has left would be quicker, but the bits
/// would then depend on where the series starts, and a version holds only its latest periods.
#[derive(Debug)]
pub(super) struct Slider<'a> {
    measure: Measure,
    spans: &'a [Span],
    /// The place in the series where each window starts, and where they all end.
    starts: Vec<usize>,
    end: usize,
    /// A cell for each window.
    windows: Vec<f64>,
}

impl<'a> Slider<'a> {
    pub fn new(measure: Measure, spans: &'a [Span]) -> Self {
        Self { measure, spans, starts: vec![0; spans.len()], end: 0, windows: vec![0.0; spans.len() * measure.width()] }
    }

    /// Starts on another series.
    pub fn reset(&mut self) {
        self.starts.fill(0);
        self.end = 0;
        self.windows.fill(0.0);
    }

    /// The cell of each window that ends before the period `end`, which never goes back.
    #[inline]
    pub fn advance(&mut self, Series { periods, cells }: Series<'_>, end: Period) -> &[f64] {
        let width = self.measure.width();
        let old_end = self.end;
        self.end += periods[old_end..].iter().take_while(|&&period| period < end).count();
        for (at, (span, start)) in self.spans.iter().zip(&mut self.starts).enumerate() {
            let window = &mut self.windows[at * width..][..width];
            let has_left = |period: &&Period| span.is_some_and(|span| **period < end - span);
            let left = periods[*start..self.end].iter().take_while(has_left).count();
            if left > 0 {
                *start += left;
                // A call to clear two floats would cost more than adding up the window.
                match window {
                    [n, sum] => [*n, *sum] = [0.0; 2],
                    _ => window.fill(0.0),
                }
            }
            // While its start stands, going on from its last sum is the same as starting again.
            let from = if left > 0 { *start } else { old_end };
            self.measure.absorb(window, &cells[from * width..self.end * width]);
        }
        &self.windows
    }
}
