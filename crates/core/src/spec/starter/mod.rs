//! Proposes a spec for a file. This is the one place that guesses what a column is, and its
//! guesses go to the user to edit, never into a fit.

mod advice;
mod survey;
mod text;

use arrow_array::RecordBatch;
use rayon::prelude::*;

use self::survey::ColumnSurvey;
use crate::error::{Reason, Result};
use crate::frame::{ColumnSet, header};

/// A proposal in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
#[derive(Debug)]
pub struct Starter {
    target: String,
    columns: Vec<ColumnSurvey>,
}

impl Starter {
    /// Starts on a file whose target is the column `target`.
    pub fn new(target: &str) -> Self {
        Self { target: target.to_owned(), columns: Vec::new() }
    }

    /// Looks at the next rows.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let names = header(batch)?;
        ColumnSet::locate_one(&self.target, &names)?;
        if self.columns.is_empty() {
            self.columns = names.iter().map(|name| ColumnSurvey::new(name, names.len())).collect();
        }
        if !self.columns.iter().map(|column| &column.name).eq(&names) {
            return Err(Reason::InvalidData.because("the parts have different columns"));
        }
        self.columns.par_iter_mut().zip(batch.columns()).for_each(|(survey, cells)| survey.add(cells));
        Ok(())
    }

    /// The spec, as commented TOML.
    pub fn finish(mut self) -> Result<String> {
        let names: Vec<&str> = self.columns.iter().map(|column| column.name.as_str()).collect();
        let target = self.columns.remove(ColumnSet::locate_one(&self.target, &names)?);
        let proposal = advice::propose(&target, &self.columns).map_err(|error| error.in_column(&target.name))?;
        Ok(text::write(&proposal))
    }
}
