//! `init`.

use clap::Args;
use fitstore_core::error::Result;
use fitstore_core::frame::ValueType;
use fitstore_core::starter::{MARKERS, Starter};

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
}

impl InitCommand {
    pub fn run(self) -> Result<()> {
        let wanted = Wanted {
            required: vec![(self.target.clone(), ValueType::Category)],
            missing: MARKERS.map(str::to_owned).into(),
            all: true,
            ..Wanted::default()
        };
        let mut starter = Starter::new(&self.target, self.input.date_order);
        let progress = ProgressMeter::new();
        prefetch(self.input.rows(&self.input.open()?, &wanted, &progress)?, |rows| starter.push(&rows.batch))?;
        progress.start("searching");
        let spec = starter.finish(&|done| progress.set(done))?;
        progress.clear();
        print::line(spec.trim_end())
    }
}
