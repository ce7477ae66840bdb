//! A command's progress bar.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::print;

/// A bar on standard error, drawn only on a terminal, and cleared when it is dropped.
#[derive(Debug, Clone)]
pub(super) struct ProgressMeter(ProgressBar);

impl ProgressMeter {
    const STEPS: u64 = 1000;

    pub fn new() -> Self {
        let bar = ProgressBar::new(Self::STEPS).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    /// Begins a stage whose progress is known.
    pub fn start(&self, stage: &'static str) {
        self.restyle("{spinner} {msg:8} {bar:40} {percent:>3}%  {elapsed}", stage);
    }

    /// Begins a stage whose progress is not.
    pub fn spin(&self, stage: &'static str) {
        self.restyle("{spinner} {msg:8} {elapsed}", stage);
    }

    /// Says how much of the stage is done, from 0 to 1.
    pub fn set(&self, done: f64) {
        self.0.set_position((done * Self::STEPS as f64) as u64);
    }

    /// Writes a line to standard error, above the bar.
    pub fn note(&self, text: impl std::fmt::Display) {
        self.0.suspend(|| print::note(text));
    }

    /// Takes the bar off the screen.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }

    fn restyle(&self, template: &str, stage: &'static str) {
        self.0.set_style(ProgressStyle::with_template(template).expect("the templates are well formed"));
        self.0.set_message(stage);
        self.0.set_position(0);
    }
}
