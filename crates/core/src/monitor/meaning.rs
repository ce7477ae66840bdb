//! Finds a feature that has kept its name between two fits, and come to mean something else.

use std::fmt;

use hashbrown::{HashMap, HashSet};
use serde_json::Value;

use super::encoded::encode;
use crate::error::some_of;
use crate::frame::{Code, loose_name};
use crate::spec::TargetSpec;
use crate::steps::Meaning;
use crate::transform::{Fit, Input, Node, ValueId};

/// How one feature's meaning changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Redefinition {
    /// The feature.
    pub feature: String,
    /// What changed behind it.
    pub change: String,
}

impl fmt::Display for Redefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} means something else: {}", some_of([&self.feature]), self.change)
    }
}

impl Redefinition {
    /// The first among the features that both fits have. What a refit on new rows learns is none.
    pub fn between(before: &Fit, after: &Fit) -> Option<Self> {
        let later: HashMap<&String, ValueId> = after.graph.features.iter().map(|it| (&it.name, it.value)).collect();
        let mut walk = Walk { before, after, values: HashSet::new(), nodes: HashSet::new() };
        before.graph.features.iter().find_map(|feature| {
            let change = walk.change_behind(feature.value, *later.get(&feature.name)?)?;
            Some(Self { feature: feature.name.clone(), change })
        })
    }
}

/// Goes back through two graphs in step, and compares each pair of values and of nodes once.
struct Walk<'a> {
    before: &'a Fit,
    after: &'a Fit,
    values: HashSet<(ValueId, ValueId)>,
    nodes: HashSet<(usize, usize)>,
}

/// Where a value comes from.
enum Origin<'a> {
    Column(&'a str),
    Node { index: usize, place: usize },
}

impl Walk<'_> {
    fn change_behind(&mut self, old: ValueId, new: ValueId) -> Option<String> {
        let mut pairs = vec![(old, new)];
        while let Some((old, new)) = pairs.pop() {
            if !self.values.insert((old, new)) {
                continue;
            }
            let old = origin(self.before, old);
            let new = origin(self.after, new);
            let replaced = || Some(format!("{} is now {}", old.describe(self.before), new.describe(self.after)));
            match (&old, &new) {
                (Origin::Column(old), Origin::Column(new)) if loose_name(old) == loose_name(new) => {}
                (&Origin::Node { index: old, place: old_place }, &Origin::Node { index: new, place: new_place }) => {
                    let old_node = &self.before.graph.nodes[old];
                    let new_node = &self.after.graph.nodes[new];
                    if self.before.view(old_node).kind != self.after.view(new_node).kind {
                        return replaced();
                    }
                    if self.nodes.insert((old, new))
                        && let Some(change) = self.change_in(old_node, new_node)
                    {
                        return Some(format!("in `{}`, {change}", self.after.view(new_node).kind));
                    }
                    pairs.extend(sources(old_node, old_place).zip(sources(new_node, new_place)));
                }
                _ => return replaced(),
            }
        }
        None
    }

    /// What differs between two nodes of one kind.
    fn change_in(&self, old: &Node, new: &Node) -> Option<String> {
        let old_step = self.before.spec.step(old.step);
        let own = match old_step.kind().meaning {
            Meaning::Options { except } => {
                changed_option(&old_step.options(), &self.after.spec.step(new.step).options(), except)
            }
            Meaning::Target => {
                let [old, new] = [self.before, self.after].map(|fit| fit.spec.target.as_ref().map(definition));
                changed_option(&old?, &new?, &[]).map(|change| format!("the target's {change}"))
            }
            Meaning::Codes => {
                changed_code(&categories_by_output(self.before, old), &categories_by_output(self.after, new))
            }
            Meaning::Unchanged => None,
        };
        let [old_names, new_names] = [old, new].map(|node| node.columns.iter().map(|name| loose_name(name)));
        let reads = || format!("the columns {} are now {}", some_of(&old.columns), some_of(&new.columns));
        own.or_else(|| old_names.ne(new_names).then(reads))
    }
}

impl Origin<'_> {
    fn describe(&self, fit: &Fit) -> String {
        match *self {
            Self::Column(name) => format!("the column {}", some_of([name])),
            Self::Node { index, .. } => format!("the output of `{}`", fit.view(&fit.graph.nodes[index]).kind),
        }
    }
}

/// It looks through made categories, and through steps that change no value.
fn origin(fit: &Fit, mut value: ValueId) -> Origin<'_> {
    loop {
        value = match value {
            ValueId::Input(kind, at) => match &fit.graph.inputs[kind][at] {
                Input { made_from: Some(from), .. } => *from,
                Input { name, .. } => return Origin::Column(name),
            },
            ValueId::Output { node: index, place } => {
                let node = &fit.graph.nodes[index];
                match (fit.spec.step(node.step).kind().meaning, node.reads.get(place)) {
                    (Meaning::Unchanged, Some(&read)) => read,
                    _ => return Origin::Node { index, place },
                }
            }
        };
    }
}

/// The values that the output at `place` was computed or learned from.
fn sources(node: &Node, place: usize) -> impl Iterator<Item = ValueId> {
    node.reads[node.places_behind(place)].iter().chain(&node.learned_from).copied()
}

/// The target as the spec writes it, without a `positive` that is the default.
fn definition(target: &TargetSpec) -> Value {
    let positive = target.positive.clone().filter(|class| !matches!(class.as_ref(), "1" | "true"));
    let weight = target.weight.as_deref().map(loose_name);
    serde_json::json!(TargetSpec { column: loose_name(&target.column), kind: target.kind, positive, weight })
}

fn changed_option(old: &Value, new: &Value, except: &[&str]) -> Option<String> {
    let mut names = [old, new].into_iter().filter_map(Value::as_object).flat_map(|options| options.keys());
    let name = names.find(|name| !except.contains(&name.as_str()) && old[name] != new[name])?;
    let show = |value: &Value| match value {
        Value::Null => "unset".to_owned(),
        Value::String(text) => some_of([text]),
        other => other.to_string(),
    };
    Some(match old[name] {
        Value::Object(_) => format!("`{name}` differs"),
        _ => format!("`{name}` was {} and is now {}", show(&old[name]), show(&new[name])),
    })
}

/// The category that each output of an encoder stands for, from 0.
fn categories_by_output<'a>(fit: &'a Fit, node: &'a Node) -> Vec<Option<&'a str>> {
    let Some((dictionary, _)) = fit.view(node).categories else { return Vec::new() };
    let known: Vec<Code> = (0..dictionary.size() as Code).filter(|&code| node.state.knows(code)).collect();
    let mut categories = vec![None; known.len()];
    for (&code, output) in known.iter().zip(encode(&*node.state, dictionary, &known, 0)) {
        if let Some(category) = categories.get_mut(output as usize) {
            *category = dictionary.key(code);
        }
    }
    categories
}

fn changed_code(old: &[Option<&str>], new: &[Option<&str>]) -> Option<String> {
    let code = old.iter().zip(new).position(|(old, new)| old != new)?;
    let show = |category: Option<&str>| {
        category.filter(|key| !key.is_empty()).map_or("missing".to_owned(), |key| some_of([key]))
    };
    Some(format!("the code {code} was {} and is now {}", show(old[code]), show(new[code])))
}
