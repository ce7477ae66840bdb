//! What differs between two fits.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde_json::Value;

use super::encoded::encode;
use super::meaning::Redefinition;
use crate::error::some_of;
use crate::frame::{Code, FeatureNames, UNSEEN, ValueType};
use crate::transform::{Fit, NodeView, Plan};

/// The categories whose values are compared at a time.
const TILE: usize = 4096;

/// The differences from one fit to another.
#[derive(Debug, Clone, Default)]
pub struct Diff {
    /// How the feature list changed.
    pub features: FeatureChange,
    /// The first feature that both have, and that means something else in the second.
    pub redefinition: Option<Redefinition>,
    /// The options of the spec that differ.
    pub spec: Vec<Change>,
    /// The fitted numbers that differ, in steps that both have.
    pub statistics: Vec<Change>,
    /// How the values of categories moved, in encoders that both have.
    pub encodings: Vec<EncodingMove>,
}

/// How one feature list differs from another.
#[derive(Debug, Clone, Default)]
pub struct FeatureChange {
    /// The features that only the second has.
    pub added: Vec<String>,
    /// The features that only the first has.
    pub removed: Vec<String>,
    /// Whether the features that both have are in another order.
    pub reordered: bool,
}

impl FeatureChange {
    /// Compares two lists.
    pub fn between(before: &FeatureNames, after: &FeatureNames) -> Self {
        let split = |names: &FeatureNames, others: &FeatureNames| -> (Vec<String>, Vec<String>) {
            let others: HashSet<&String> = others.iter().collect();
            names.iter().cloned().partition(|name| others.contains(name))
        };
        let (kept, removed) = split(before, after);
        let (kept_after, added) = split(after, before);
        Self { added, removed, reordered: kept != kept_after }
    }

    /// Whether the lists are the same.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && !self.reordered
    }
}

impl fmt::Display for FeatureChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "added {}; removed {}", some_of(&self.added), some_of(&self.removed))?;
        if self.reordered { f.write_str("; the order differs") } else { Ok(()) }
    }
}

/// One value that differs. Null stands for absent.
#[derive(Debug, Clone)]
pub struct Change {
    /// Where it is, such as `steps.2.smoothing`.
    pub path: String,
    /// Its value in the first fit.
    pub before: Value,
    /// Its value in the second.
    pub after: Value,
}

/// How far one encoder's values moved, over the categories that either fit knows.
#[derive(Debug, Clone, Default)]
pub struct EncodingMove {
    /// The step's kind.
    pub kind: &'static str,
    /// The column.
    pub column: String,
    /// The categories that only the second fit knows.
    pub added: u64,
    /// The categories that only the first fit knows.
    pub removed: u64,
    /// The mean absolute change of a value.
    pub mean_change: f64,
    /// The largest.
    pub max_change: f64,
    /// The category whose value changed most.
    pub most_changed: String,
    /// The largest change of what an unseen category gets.
    pub unseen_change: f64,
}

/// Compares two fits.
pub fn diff(before: &Plan, after: &Plan) -> Diff {
    let mut diff = Diff {
        features: FeatureChange::between(before.names(), after.names()),
        redefinition: Redefinition::between(before.fit(), after.fit()),
        ..Diff::default()
    };
    compare("", &before.fit().spec().to_json(), &after.fit().spec().to_json(), &mut diff.spec);

    let later: HashMap<String, NodeView<'_>> = by_name(after.fit()).collect();
    for (name, before) in by_name(before.fit()) {
        if let Some(after) = later.get(&name) {
            compare(&name, &before.summary(), &after.summary(), &mut diff.statistics);
            diff.encodings.extend(encoding_move(&before, after).filter(EncodingMove::is_change));
        }
    }
    diff
}

/// Names each node by kind and column, which outlast a step being added before it.
fn by_name(fit: &Fit) -> impl Iterator<Item = (String, NodeView<'_>)> {
    let mut seen: HashMap<String, usize> = HashMap::new();
    fit.learned().into_iter().map(move |node| {
        let name = match node.columns {
            [column] => format!("{}({column})", node.kind),
            _ => node.kind.to_owned(),
        };
        match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => (name, node),
            count => (format!("{name}#{count}"), node),
        }
    })
}

fn compare(path: &str, before: &Value, after: &Value, changes: &mut Vec<Change>) {
    let inside = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match (before, after) {
        _ if before == after => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
                compare(&inside(key), &before[key], &after[key], changes);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.iter().all(Value::is_object) && !ours.is_empty() => {
            for at in 0..ours.len().max(theirs.len()) {
                compare(&inside(&(at + 1).to_string()), &before[at], &after[at], changes);
            }
        }
        _ => changes.push(Change { path: path.to_owned(), before: before.clone(), after: after.clone() }),
    }
}

impl EncodingMove {
    fn is_change(&self) -> bool {
        self.added + self.removed > 0 || self.max_change + self.unseen_change > 0.0
    }
}

fn encoding_move(before: &NodeView<'_>, after: &NodeView<'_>) -> Option<EncodingMove> {
    let old = before.state;
    let new = after.state;
    let (old_keys, _) = before.categories?;
    let (new_keys, _) = after.categories?;
    let kept = old_keys.keys().zip(0..).map(|(key, from)| (from, new_keys.find(key).unwrap_or(UNSEEN)));
    let added = new_keys.keys().zip(0..).filter(|(key, _)| old_keys.find(key).is_none()).map(|(_, to)| (UNSEEN, to));
    let (from, to): (Vec<Code>, Vec<Code>) =
        kept.chain(added).filter(|&(from, to)| old.knows(from) || new.knows(to)).unzip();
    let mut moved = EncodingMove {
        kind: before.kind,
        column: before.columns[0].clone(),
        added: from.iter().filter(|&&code| !old.knows(code)).count() as u64,
        removed: to.iter().filter(|&&code| !new.knows(code)).count() as u64,
        ..EncodingMove::default()
    };
    let changes = |from: &[Code], to: &[Code], output: usize| {
        let old_values = encode(old, old_keys, from, output);
        // A value that is missing on either side has not moved by any amount.
        old_values.into_iter().zip(encode(new, new_keys, to, output)).map(|(from, to)| (to - from).abs().max(0.0))
    };
    // Values are comparable only where the outputs are the same.
    let [outputs, new_outputs] =
        [old, new].map(|state| state.outputs(&[ValueType::Category]).map_or(0, |all| all.len()));
    let outputs = if old.expansion() == new.expansion() && outputs == new_outputs { outputs } else { 0 };
    for output in 0..outputs {
        let tiles = from.chunks(TILE).zip(to.chunks(TILE)).flat_map(|(from, to)| changes(from, to, output));
        for (at, change) in tiles.enumerate() {
            moved.mean_change += change / (from.len() * outputs) as f64;
            if change > moved.max_change {
                moved.max_change = change;
                moved.most_changed = old_keys.key(from[at]).or(new_keys.key(to[at])).unwrap_or_default().to_owned();
            }
        }
        moved.unseen_change = changes(&[UNSEEN], &[UNSEEN], output).fold(moved.unseen_change, f64::max);
    }
    Some(moved)
}
