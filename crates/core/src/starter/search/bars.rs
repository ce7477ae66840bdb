//! How good an idea must be to be taken, and what the spec then says of it.

use crate::starter::holdout::{Holdout, Verdict};
use crate::starter::screening::Strength;

/// The least verdict for one kind of idea, and how many of that kind are taken.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    pub gain: f64,
    pub certainty: f64,
    pub most: usize,
}

pub(super) const TEXT: Bar = Bar { gain: 0.0002, certainty: 1.5, most: 8 };
pub(super) const SHAPE: Bar = Bar { gain: 0.002, certainty: 1.5, most: 6 };
pub(super) const PAIR: Bar = Bar { gain: 0.0003, certainty: 1.5, most: 8 };
pub(super) const TRIPLE: Bar = Bar { most: 4, ..PAIR };
pub(super) const COMBINATION: Bar = Bar { gain: 0.003, certainty: 2.5, most: 4 };
pub(super) const WINDOW: Bar = Bar { gain: 0.0005, certainty: 1.5, most: 12 };
/// For a summary, where the summaries pay as a whole.
pub(super) const SUMMARY: Bar = Bar { gain: 0.0002, certainty: 1.0, most: 12 };
/// For any other idea that the trees judge.
pub(super) const UNLIKELY: Bar = Bar { certainty: 3.5, ..SUMMARY };

impl Bar {
    /// The bar once other ideas have `gained` so much, beside which a small gain is not worth its lines.
    pub fn after(self, gained: f64) -> Self {
        Self { gain: self.gain.max(gained / 250.0), ..self }
    }

    fn is_met_by(self, verdict: Verdict) -> bool {
        verdict.gain >= self.gain && verdict.certainty >= self.certainty
    }

    /// The note for an idea whose `verdict` from this `model` meets the bar.
    pub fn note(self, verdict: Verdict, model: &str) -> Option<String> {
        let points = 100.0 * verdict.gain;
        self.is_met_by(verdict).then(|| format!("+{points:.0$} {model}", if points < 0.1 { 2 } else { 1 }))
    }
}

/// The note for an idea of a kind that usually pays, if it predicts alone and its `verdict` shows no
/// harm. A few thousand rows are too few to prove a small gain.
pub(super) fn benefit_of_doubt(verdict: Verdict, strength: Strength, holdout: &Holdout) -> Option<String> {
    let predicts = strength > 0.01 + 10.0 / holdout.learned() as f64;
    let least = if holdout.clock.is_some() { 0.0 } else { -1.5 };
    (predicts && verdict.certainty >= least).then(|| format!("alone it explains {:.0}%", 100.0 * strength))
}
