//! The columns that a command asks of a file.

use std::collections::HashSet;

use fitstore_core::frame::{ValueType, loose_name};

/// The columns to read. They also identify a text file's header line and delimiter.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// Those that must be there, and how they will be read.
    pub required: Vec<(String, ValueType)>,
    /// Those to read if they are there.
    pub optional: Vec<(String, ValueType)>,
    /// Those to copy to the output as they are.
    pub kept: Vec<String>,
    /// The spec's spellings of missing.
    pub missing: Vec<String>,
    /// The times that have a `format`, which alone says how their text is read.
    pub formatted: Vec<String>,
    /// Whether the training file wrote decimal commas.
    pub decimal_comma: bool,
    /// Reads every other column too, as numbers if it looks like them.
    pub all: bool,
}

impl Wanted {
    /// The loose names that must be there.
    pub(in crate::files) fn required_names(&self) -> HashSet<String> {
        self.required.iter().map(|(name, _)| name).chain(&self.kept).map(|name| loose_name(name)).collect()
    }

    /// Whether `names` has all of those.
    pub(in crate::files) fn is_met_by<T: AsRef<str>>(&self, names: &[T]) -> bool {
        self.required_names().is_subset(&names.iter().map(|name| loose_name(name.as_ref())).collect())
    }

    /// Whether the column that a file calls `name` is read as times.
    pub(in crate::files) fn is_time(&self, name: &str) -> bool {
        let mut columns = self.required.iter().chain(&self.optional);
        columns.any(|(column, kind)| *kind == ValueType::Time && loose_name(column) == loose_name(name))
    }

    /// The places in `names` to read. If a column is absent, or none is named, that is all of
    /// them, so that the error can list what the file does have.
    pub(in crate::files) fn select<T: AsRef<str>>(&self, names: &[T]) -> Vec<usize> {
        let mut wanted = self.required_names();
        wanted.extend(self.optional.iter().map(|(name, _)| loose_name(name)));
        let all = self.all || self.required.is_empty() || !self.is_met_by(names);
        (0..names.len()).filter(|&at| all || wanted.contains(&loose_name(names[at].as_ref()))).collect()
    }
}
