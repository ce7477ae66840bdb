//! `init`.

use clap::Args;
use fitstore_core::error::Result;
use fitstore_core::frame::ValueType;
use fitstore_core::starter::{MARKERS, Starter, Timing};

use super::input::InputFile;
use super::print;
use super::progress::ProgressMeter;
use crate::files::{Wanted, prefetch};

#[derive(Debug, Args)]
pub(super) struct InitCommand {
    #[command(flatten)]
    input: InputFile,
    /// The column to predict
    #[arg(long, value_name = "COL")]
    target: String,
    /// The column that has each row's time. Windows over it are proposed, and judged on the latest rows
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// How long after a row its label is known, such as 7d
    #[arg(long, value_name = "DURATION", requires = "time")]
    label_delay: Option<String>,
}

impl InitCommand {
    pub fn run(self) -> Result<()> {
        let mut wanted = Wanted {
            required: vec![(self.target.clone(), ValueType::Category)],
            missing: MARKERS.map(str::to_owned).into(),
            all: true,
            ..Wanted::default()
        };
        let mut starter = Starter::new(&self.target, self.input.date_order);
        if let Some(column) = self.time {
            wanted.required.push((column.clone(), ValueType::Time));
            starter = starter.with_time(Timing { column, label_delay: self.label_delay })?;
        }
        let progress = ProgressMeter::new();
        prefetch(self.input.rows(&self.input.open()?, &wanted, &progress)?, |rows| starter.push(&rows.batch))?;
        progress.start("searching");
        let spec = starter.finish(&|done| progress.set(done))?;
        progress.clear();
        print::line(spec.trim_end())
    }
}
