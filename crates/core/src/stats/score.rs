//! How far some predictions were from their labels.

use super::label_sums::LabelSums;
use super::moments::is_rounding_noise;
use crate::error::{Reason, Result};

/// The sums that an R² follows from.
#[derive(Debug, Clone)]
pub struct Score {
    /// One cell, for all the rows.
    pub(crate) labels: LabelSums,
    /// Σ(y − prediction)², over every response.
    pub(crate) error: f64,
}

impl Score {
    /// 1 − error / Σ(y − ȳ)². `None` if the labels do not vary.
    pub fn r2(&self) -> Option<f64> {
        let total = self.labels.get(0)?;
        let responses = || 0..self.labels.responses();
        let deviation = |response| (total.spread(response) / total.count()).max(0.0).sqrt();
        let is_constant = responses().all(|response| is_rounding_noise(deviation(response), total.mean(response)));
        let spread: f64 = responses().map(|response| total.spread(response)).sum();
        Some(1.0 - self.error / spread).filter(|r2| r2.is_finite() && !is_constant)
    }

    pub(super) fn absorb(&mut self, other: &Self) -> Result<()> {
        if self.labels.shape != other.labels.shape {
            return Err(Reason::InvalidRequest.because("the statistics are those of another target"));
        }
        other.labels.cells().for_each(|cell| self.labels.absorb(0, cell));
        self.error += other.error;
        Ok(())
    }
}
