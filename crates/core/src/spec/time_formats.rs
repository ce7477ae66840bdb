//! Which columns a spec reads with a `format`.

use std::collections::BTreeMap;

use super::written::Spec;
use crate::error::{Reason, Result};
use crate::frame::{TimeFormat, loose_name};
use crate::steps::date::Date;

/// The `format` that `date` steps give each column. It describes the column's cells, so it holds
/// for every step that reads them as times.
#[derive(Debug, Clone, Default)]
pub struct TimeFormats(BTreeMap<String, TimeFormat>);

impl TimeFormats {
    /// Those of `spec`, which may give a column only one.
    pub fn new(spec: &Spec) -> Result<Self> {
        let mut formats = BTreeMap::new();
        for (index, written) in spec.steps.iter().enumerate() {
            let Some(format) = written.step.downcast::<Date>().and_then(|date| date.format.as_ref()) else { continue };
            for column in written.common.columns.iter().flatten() {
                if formats.insert(loose_name(column), format.clone()).is_some_and(|earlier| earlier != *format) {
                    let error = Reason::InvalidSpec.because("an earlier step gives it another `format`");
                    return Err(spec.blame(index, error.in_column(column).remedy("Give it one, which all steps share")));
                }
            }
        }
        Ok(Self(formats))
    }

    /// The [loose](loose_name) names of the columns that have one.
    pub fn columns(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// That of `column`, if it has one.
    pub fn of(&self, column: &str) -> Option<&TimeFormat> {
        if self.0.is_empty() { None } else { self.0.get(&loose_name(column)) }
    }
}
