//! What the search builds on, and what it builds.

use std::sync::Arc;

use crate::starter::draft::Entry;
use crate::starter::holdout::Key;
use crate::starter::screening::Strength;

/// Numbers with up to this many values can be crossed as categories are.
pub(super) const LEVELS: usize = 48;

/// One feature of the sampled rows.
pub(super) type Feature = Arc<[f64]>;

/// A name in the spec that holds numbers.
#[derive(Debug, Clone)]
pub(super) struct Quantity {
    pub name: String,
    pub values: Feature,
    pub strength: Strength,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// A column of numbers.
    Measured,
    /// A part of a date that comes round again.
    Cycle,
    /// The days since 1970.
    Trend,
    /// A prediction of the target.
    Encoding,
}

/// Categories that the spec has a name for, or would with some more steps.
#[derive(Debug, Clone)]
pub(super) struct Grouping {
    /// The columns that are crossed in it, or just one.
    pub columns: Vec<String>,
    pub key: Arc<Key>,
    pub strength: Strength,
    /// Whether it is a column of categories, and not of numbers.
    pub is_category: bool,
    /// The steps that make its columns, if the spec lacks any.
    pub needs: Vec<Entry>,
}

impl Grouping {
    pub fn name(&self) -> String {
        self.columns.join("_x_")
    }

    /// The steps that make it.
    pub fn entries(&self) -> Vec<Entry> {
        let cross = (self.columns.len() > 1).then(|| Entry::cross(&self.name(), &self.columns));
        cross.into_iter().chain(self.needs.iter().cloned()).collect()
    }

    /// Its cross with a `single` column, unless that would tell no more rows apart than one of them does.
    pub fn cross(&self, single: &Self) -> Option<Self> {
        let key = Arc::new(self.key.cross(&single.key));
        let columns = [&self.columns[..], &single.columns].concat();
        let is_new = 100 * key.size() > 102 * self.key.size().max(single.key.size());
        is_new.then(|| Self {
            columns,
            key,
            strength: self.strength.max(single.strength),
            is_category: true,
            needs: [&self.needs[..], &single.needs].concat(),
        })
    }
}

/// Something that could be added to the spec.
#[derive(Debug, Clone)]
pub(super) struct Idea {
    /// The first is the one that says what it gained.
    pub entries: Vec<Entry>,
    pub features: Vec<Feature>,
    /// What it is about. Of the ideas in one round that share this, only one is taken.
    pub subject: String,
    /// Whether its features predict the target themselves.
    pub is_encoding: bool,
    /// The categories that it encodes, if they can be crossed further.
    pub grouping: Option<Grouping>,
}

impl Idea {
    pub fn new(subject: &str, entries: Vec<Entry>, features: impl IntoIterator<Item = Vec<f64>>) -> Self {
        let features = features.into_iter().map(Feature::from).collect();
        Self { entries, features, subject: subject.to_owned(), is_encoding: false, grouping: None }
    }
}

/// The `count` strongest of `items`. Among equals the earlier comes first.
pub(super) fn strongest<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    count: usize,
    strength: impl Fn(&T) -> Strength,
) -> Vec<&'a T> {
    let mut items: Vec<&T> = items.into_iter().collect();
    items.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
    items.truncate(count);
    items
}
