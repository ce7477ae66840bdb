//! Each kind of addition: its steps in the spec, and its features in the sample.

use std::borrow::Cow;

use serde_json::json;

use super::material::{Grouping, Idea, LEVELS, Origin, Quantity};
use crate::frame::Column;
use crate::starter::columns::{Field, Role};
use crate::starter::draft::{Entry, Section};
use crate::starter::holdout::{Holdout, Key};
use crate::starter::quoting::quote_sql;
use crate::stats::Moments;
use crate::steps::text::Text;

const BINS: usize = 8;
/// The quantiles between which a ratio is held.
pub(super) const TAMED: [f64; 2] = [0.001, 0.999];

/// The step that reads the letters of `field`, in place unless other steps read it too.
pub(super) fn text_entry(field: &Field) -> Entry {
    let entry = Entry::new(Section::Text, "text", &field.name);
    if field.role == Role::Text { entry } else { entry.suffixed("_text") }
}

/// The name that that step writes.
pub(super) fn text_name(field: &Field) -> String {
    if field.role == Role::Text { field.name.clone() } else { format!("{}_text", field.name) }
}

/// The target as predicted from the letters of `field`.
pub(super) fn text(field: &Field, holdout: &Holdout) -> Idea {
    let features = holdout.rehearse::<Text>(json!({}), &[Column::Texts(Cow::Borrowed(&field.texts))]);
    Idea { is_encoding: true, ..Idea::new(&field.name, vec![text_entry(field)], features) }
}

/// How many characters each cell of `field` has.
pub(super) fn length(field: &Field) -> Idea {
    let name = format!("{}_length", field.name);
    let sql = format!("coalesce(length({}), 0)", quote_sql(&field.name));
    let lengths = field.texts.iter().map(|text| text.unwrap_or_default().chars().count() as f64).collect();
    Idea::new(&name, vec![Entry::expression(Section::Lengths, &name, &sql), Entry::scale(&name)], [lengths])
}

/// The mean target of each of a `cross`'s categories.
pub(super) fn encoded(cross: Grouping, holdout: &Holdout) -> Idea {
    let name = cross.name();
    let mut entries = cross.entries();
    entries.push(Entry::new(Section::Encode, "target", &name));
    let mut columns = cross.columns.clone();
    columns.sort();
    let idea = Idea::new(&columns.join("\0"), entries, holdout.encode(&cross.key));
    Idea { is_encoding: true, grouping: Some(cross), ..idea }
}

/// The step that cuts the `values` under `name` into bins, the name that it writes, and those bins.
pub(super) fn binned(name: &str, values: &[f64], holdout: &Holdout) -> (Entry, String, Key) {
    let entry = Entry::new(Section::Bins, "bins", name).with("count", BINS).suffixed("_bin");
    (entry, format!("{name}_bin"), Key::of_numbers(&holdout.bins(values, BINS)))
}

/// The ways to let a linear model bend to a `quantity`.
pub(super) fn shapes(quantity: &Quantity, levels: Option<&Key>, holdout: &Holdout) -> Vec<Idea> {
    let Quantity { name, values, origin, .. } = quantity;
    let mut ideas = Vec::new();
    match levels {
        Some(levels) if levels.size() <= 2 => return ideas,
        Some(levels) if levels.size() <= LEVELS / 2 => {
            let entry = Entry::new(Section::Shapes, "onehot", name).suffixed("_is").with("max_categories", LEVELS / 2);
            ideas.push(Idea::new(name, vec![entry], levels.indicators()));
        }
        _ if *origin == Origin::Trend && holdout.clock.is_some() => return ideas,
        _ => {
            let (bins, binned, key) = binned(name, values, holdout);
            ideas.push(Idea::new(name, vec![bins, Entry::new(Section::OneHot, "onehot", &binned)], key.indicators()));
        }
    }
    if *origin == Origin::Measured && values.iter().all(|&x| x >= 0.0) {
        let sql = format!("ln(1 + greatest({}, 0))", quote_sql(name));
        let logarithm = format!("{name}_log");
        let entries = vec![Entry::expression(Section::Expressions, &logarithm, &sql), Entry::scale(&logarithm)];
        ideas.push(Idea::new(name, entries, [values.iter().map(|&x| libm::log(1.0 + x)).collect()]));
    }
    ideas
}

/// How two numbers are put together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Product,
    Ratio,
    Difference,
}

/// `left` and `right` in one number, if that means anything.
pub(super) fn combined(operation: Operation, left: &Quantity, right: &Quantity, holdout: &Holdout) -> Option<Idea> {
    let [a, b] = [left, right].map(|quantity| Moments::of(&quantity.values));
    let are = |origin| left.origin == origin && right.origin == origin;
    let (word, sign, apply): (_, _, fn(f64, f64) -> f64) = match operation {
        Operation::Product if a.deviation * b.deviation < 1e100 => ("times", '*', |a, b| a * b),
        Operation::Ratio if are(Origin::Measured) && b.min >= 0.0 && b.mean < 5.0 * b.deviation => {
            ("per", '/', |a, b| a / b)
        }
        // Only numbers in one unit can be subtracted, and those have a like size and spread.
        Operation::Difference if are(Origin::Trend) || (are(Origin::Measured) && are_alike(a, b)) => {
            ("minus", '-', |a, b| a - b)
        }
        _ => return None,
    };
    let values = left.values.iter().zip(&*right.values).map(|(&a, &b)| apply(a, b));
    let mut values: Vec<f64> = values.map(|x| if x.is_finite() { x } else { f64::NAN }).collect();
    if 10 * values.iter().filter(|x| x.is_nan()).count() > values.len() {
        return None;
    }
    let name = format!("{}_{word}_{}", left.name, right.name);
    let sql = format!("{} {sign} {}", quote_sql(&left.name), quote_sql(&right.name));
    let mut entries = vec![Entry::expression(Section::Expressions, &name, &sql), Entry::scale(&name)];
    if operation == Operation::Ratio {
        entries.push(Entry::fill(Section::Refill, &name));
        entries.push(Entry::new(Section::Tame, "clip", &name).with("quantiles", format!("{TAMED:?}")));
        values = holdout.clip(&holdout.fill(&values), TAMED);
    }
    let mut names = [&left.name[..], &right.name];
    names.sort_unstable();
    Some(Idea::new(&names.join("\0"), entries, [values]))
}

fn are_alike(a: Moments, b: Moments) -> bool {
    let spread = a.deviation.min(b.deviation);
    a.deviation.max(b.deviation) < 3.0 * spread && (a.mean - b.mean).abs() < 3.0 * spread
}
