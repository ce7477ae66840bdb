//! Finds columns by name.

use arrow_array::RecordBatch;
use hashbrown::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Reason, Result, some_of};
use crate::limits;

/// The form in which names that differ only by case or surrounding spaces are equal.
pub fn loose_name(name: &str) -> String {
    name.trim().nfc().collect::<String>().to_lowercase()
}

/// The names of a batch's columns, unless there are too many.
pub fn header(batch: &RecordBatch) -> Result<Vec<&str>> {
    limits::COLUMNS.check(batch.num_columns())?;
    Ok(batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect())
}

/// The distinct names of the columns that a job reads.
#[derive(Debug, Clone, Default)]
pub struct ColumnSet {
    names: Vec<String>,
    places: HashMap<String, usize>,
}

impl ColumnSet {
    /// Adds `name` if it is new, and returns its place.
    pub fn add(&mut self, name: &str) -> usize {
        *self.places.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    /// The place of a name that was added.
    pub fn place(&self, name: &str) -> usize {
        self.places[name]
    }

    /// The names, by place.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Where each name is in `header`: its exact match, or else its only [loose](loose_name) one.
    pub fn locate(&self, header: &[&str]) -> Result<Vec<usize>> {
        const NOWHERE: usize = usize::MAX;
        let mut found = vec![NOWHERE; self.names.len()];
        for (position, name) in header.iter().enumerate() {
            if let Some(&place) = self.places.get(*name)
                && std::mem::replace(&mut found[place], position) != NOWHERE
            {
                return Err(ambiguous(name, [name, name]));
            }
        }
        if !found.contains(&NOWHERE) {
            return Ok(found);
        }

        let mut loose: HashMap<String, Vec<usize>> = HashMap::default();
        for (position, name) in header.iter().enumerate() {
            loose.entry(loose_name(name)).or_default().push(position);
        }
        let mut readers: Vec<Option<&String>> =
            header.iter().map(|name| self.places.get_key_value(*name).map(|(name, _)| name)).collect();
        for (name, found) in self.names.iter().zip(&mut found).filter(|(_, found)| **found == NOWHERE) {
            *found = match loose.get(&loose_name(name)).map_or(&[][..], Vec::as_slice) {
                [] => return Err(absent(name, header)),
                &[only] => only,
                several => return Err(ambiguous(name, several.iter().map(|&at| header[at]))),
            };
            if let Some(other) = readers[*found].replace(name) {
                return Err(Reason::ColumnMismatch
                    .because(format_args!("it and {other:?} both mean the input's {:?}", header[*found]))
                    .in_column(name)
                    .remedy("Spell the column one way throughout, and never use the target as a feature"));
            }
        }
        Ok(found)
    }

    /// Where `name` is in `header`, by the rules of [`Self::locate`].
    pub fn locate_one(name: &str, header: &[&str]) -> Result<usize> {
        let mut set = Self::default();
        set.add(name);
        Ok(set.locate(header)?[0])
    }
}

fn absent(name: &str, header: &[&str]) -> Error {
    Reason::ColumnMismatch
        .because(format_args!("the input has no such column; it has {}", some_of(header)))
        .in_column(name)
        .remedy("Add the column, or correct its name")
}

fn ambiguous<T: AsRef<str>>(name: &str, matches: impl IntoIterator<Item = T>) -> Error {
    Reason::ColumnMismatch
        .because(format_args!("the name matches several of the input's columns: {}", some_of(matches)))
        .in_column(name)
        .remedy("Rename all but one")
}
