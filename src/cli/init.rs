//! `init`.

use clap::Args;

use super::input::Input;
use super::print;
use super::progress::ProgressMeter;
use crate::error::Result;
use crate::files::{Wanted, prefetch};
use crate::frame::ValueType;
use crate::starter::Starter;

#[derive(Debug, Args)]
pub(super) struct InitCommand {
    #[command(flatten)]
    input: Input,
    /// The column to predict
    #[arg(long, value_name = "COL")]
    target: String,
}

impl InitCommand {
    pub fn run(self) -> Result<()> {
        let wanted =
            Wanted { required: vec![(self.target.clone(), ValueType::Category)], all: true, ..Wanted::default() };
        let mut starter = Starter::new(&self.target);
        let progress = ProgressMeter::new();
        prefetch(self.input.rows(&self.input.open()?, &wanted, &progress)?, |rows| starter.push(&rows.batch))?;
        progress.clear();
        print::line(starter.finish()?.trim_end())
    }
}
