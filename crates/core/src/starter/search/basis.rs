//! The steps that each column gets for its role alone.

use std::sync::Arc;

use rayon::prelude::*;

use super::dates::Calendar;
use super::ideas;
use super::material::{Feature, Grouping, LEVELS, Origin, Quantity, strongest};
use crate::limits;
use crate::starter::columns::{Field, Labels, Role};
use crate::starter::draft::{Draft, Entry, Section};
use crate::starter::holdout::{Holdout, Key};
use crate::starter::screening::Strength;
use crate::stats::TargetType;

/// The search looks at the strongest so many columns.
const SEARCHED: usize = 60;

/// A spec with no additions, and its features in the sample.
#[derive(Debug)]
pub(super) struct Basis {
    pub draft: Draft,
    pub calendars: Vec<Calendar>,
    pub quantities: Vec<Quantity>,
    pub groupings: Vec<Grouping>,
    /// Its features as a linear model would use them.
    pub for_linear: Vec<Feature>,
    /// The same for trees, which need only one feature to tell a column's categories apart.
    pub for_trees: Vec<Feature>,
    /// How many more features the spec has room for.
    pub room: usize,
}

impl Basis {
    pub fn new(fields: &[Field], strengths: &[Strength], labels: &Labels, holdout: &Holdout) -> Self {
        let used = || fields.iter().zip(strengths).filter(|(field, _)| field.is_used());
        let responses = if labels.kind == TargetType::Multiclass { labels.classes.len() } else { 1 };
        let width = |field: &Field| match field.role {
            Role::Category if field.has_few => field.dictionary.size(),
            Role::Category | Role::Text => responses,
            Role::Time(_) => 4,
            _ => 1,
        };
        let room = limits::COLUMNS.most.checked_sub(used().map(|(field, _)| width(field)).sum());
        let mut basis = Self {
            draft: Draft::new(fields.iter().map(|field| &field.name[..]).chain([&labels.name[..]])),
            calendars: Vec::new(),
            quantities: Vec::new(),
            groupings: Vec::new(),
            for_linear: Vec::new(),
            for_trees: Vec::new(),
            room: room.unwrap_or(0),
        };
        let named: Vec<_> =
            used().map(|(field, &strength)| (field, basis.enter(field, room.is_none(), holdout), strength)).collect();

        let searched = strongest(&named, SEARCHED, |(_, _, strength)| *strength);
        let numbers = searched.iter().filter(|(field, ..)| !field.numbers.is_empty());
        let numbers = numbers.map(|(field, name, strength)| {
            (name.clone(), holdout.fill(&field.numbers), Some(*strength), Origin::Measured)
        });
        let mut numbers: Vec<_> = numbers.collect();
        for calendar in basis.calendars.iter().take(SEARCHED / 10) {
            let trend = holdout.fill(&holdout.clip(&calendar.epoch, [0.0, 1.0]));
            numbers.push((calendar.name("epoch"), trend, None, Origin::Trend));
            let parts = calendar.parts.iter().filter(|part| part.is_chosen);
            numbers.extend(parts.map(|part| (calendar.name(part.name), part.values[0].clone(), None, Origin::Cycle)));
        }
        for (name, values, strength, origin) in numbers {
            let is_nameable = named.iter().all(|(field, known, _)| *known != name || is_exact(field));
            basis.add_numbers(name, values, strength, origin, is_nameable, holdout);
        }
        let categories: Vec<_> = searched
            .into_iter()
            .filter(|(field, ..)| field.role == Role::Category && (field.has_few || !holdout.has_windows))
            .collect();
        let keys: Vec<Key> = categories.par_iter().map(|(field, ..)| Key::of(field.codes.iter())).collect();
        let encodings: Vec<_> = keys.par_iter().map(|key| holdout.encode(key)).collect();
        for (((field, _, strength), key), encoding) in categories.into_iter().zip(keys).zip(encodings) {
            basis.add_categories(field, key, encoding, *strength);
        }
        basis
    }

    /// Writes the steps of `field`, and gives the name that it then has.
    fn enter(&mut self, field: &Field, is_too_wide: bool, holdout: &Holdout) -> String {
        let mut name = field.name.clone();
        let entry = match &field.role {
            Role::Number => Entry::fill(Section::Fill, &name),
            Role::Amount(sql) => {
                name += "_amount";
                while !self.draft.is_free(&name) {
                    name.push('_');
                }
                self.draft.add(Entry::expression(Section::Amounts, &name, sql));
                Entry::fill(Section::Fill, &name)
            }
            Role::Category if is_too_wide => Entry::new(Section::Ordinal, "ordinal", &name),
            Role::Category if field.has_few => Entry::new(Section::OneHot, "onehot", &name),
            Role::Category if holdout.has_windows => return name,
            Role::Category => Entry::new(Section::Encode, "target", &name),
            Role::Time(format) => {
                let calendar = Calendar::new(field, *format, holdout, &self.draft);
                calendar.names().for_each(|name| self.draft.reserve(&name));
                self.calendars.push(calendar);
                return name;
            }
            Role::Text | Role::Unusable => return name,
        };
        self.draft.add(entry.noting(&field.note));
        if !field.numbers.is_empty() {
            self.draft.add(Entry::scale(&name));
        }
        name
    }

    fn add_numbers(
        &mut self,
        name: String,
        values: Vec<f64>,
        strength: Option<Strength>,
        origin: Origin,
        is_nameable: bool,
        holdout: &Holdout,
    ) {
        let key = Key::of_numbers(&values);
        let has_levels = key.size() <= LEVELS;
        let strength = strength.unwrap_or_else(|| match has_levels {
            true => holdout.explained_by(&holdout.encode(&key)),
            false => holdout.explained_by_bins(&values, 32),
        });
        if has_levels && is_nameable && origin != Origin::Trend && key.size() > 1 {
            self.groupings.push(Grouping {
                columns: vec![name.clone()],
                key: Arc::new(key),
                strength,
                is_category: false,
                needs: Vec::new(),
            });
        }
        if !has_levels && origin == Origin::Measured {
            let (needs, binned, key) = ideas::binned(&name, &values, holdout);
            self.groupings.push(Grouping {
                columns: vec![binned],
                key: Arc::new(key),
                strength,
                is_category: false,
                needs: vec![needs],
            });
        }
        let values = Feature::from(values);
        self.for_linear.push(values.clone());
        self.for_trees.push(values.clone());
        self.quantities.push(Quantity { name, values, strength, origin });
    }

    fn add_categories(&mut self, field: &Field, key: Key, encoding: Vec<Vec<f64>>, strength: Strength) {
        let encoding: Vec<Feature> = encoding.into_iter().map(Feature::from).collect();
        match (field.has_few, &encoding[..]) {
            (true, _) => self.for_linear.extend(key.indicators().into_iter().skip(1).map(Feature::from)),
            (false, [only]) => {
                self.quantities.push(Quantity {
                    name: field.name.clone(),
                    values: only.clone(),
                    strength,
                    origin: Origin::Encoding,
                });
                self.for_linear.push(only.clone());
            }
            (false, several) => self.for_linear.extend_from_slice(several),
        }
        self.for_trees.extend(encoding);
        self.groupings.push(Grouping {
            columns: vec![field.name.clone()],
            key: Arc::new(key),
            strength,
            is_category: true,
            needs: Vec::new(),
        });
    }
}

/// Whether the numbers of `field` are small enough to be categories once a step has written them.
fn is_exact(field: &Field) -> bool {
    field.range.iter().flatten().chain(&field.numbers).all(|x| x.is_nan() || x.abs() < 1e12)
}
