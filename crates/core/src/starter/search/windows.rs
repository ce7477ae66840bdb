//! Ideas that look back from each row: a key's recent labels, how busy it has been, and what is usual for it.

use serde_json::{Value, json};

use super::ideas::TAMED;
use super::material::{Idea, strongest};
use crate::starter::columns::{Field, Role};
use crate::starter::draft::{Entry, Section};
use crate::starter::holdout::Holdout;
use crate::starter::log::Log;
use crate::starter::quoting::{quote, quote_all, quote_sql};
use crate::starter::screening::Strength;

/// Windows are tried on the strongest so many keys, and on so many columns of numbers.
const KEYS: usize = 8;
const QUANTITIES: usize = 2;

/// What it takes to compute windows for the sampled rows.
pub struct Replay<'a> {
    pub log: &'a Log,
    /// A spec without its steps.
    pub spec: Value,
    /// Where each sampled row is in the log.
    pub positions: Vec<usize>,
}

/// Each idea's subject is its own name. The name of its key comes with it.
pub(super) fn ideas(
    replay: &Replay<'_>,
    fields: &[Field],
    strengths: &[Strength],
    holdout: &Holdout,
) -> Vec<(String, Idea)> {
    let of_role = |role: Role, count| {
        let found: Vec<_> =
            fields.iter().zip(strengths).filter(|(field, _)| field.is_used() && field.role == role).collect();
        // A key with many values has no other feature, and its strength may lie all in its recent rows.
        let merit = |(field, strength): &(&Field, &Strength)| **strength + f64::from(!field.has_few);
        strongest(&found, count, merit).into_iter().map(|&(field, _)| field).collect::<Vec<&Field>>()
    };
    let quantities = of_role(Role::Number, QUANTITIES);
    let for_key = |key: &Field| {
        let ideas = of_key(replay, &key.name, &quantities, holdout);
        ideas.into_iter().map(|idea| (key.name.clone(), idea)).collect::<Vec<_>>()
    };
    of_role(Role::Category, KEYS).into_iter().flat_map(for_key).collect()
}

/// There are none if the windows cannot be fitted, as when a name that they write is in use.
fn of_key(replay: &Replay<'_>, key: &str, quantities: &[&Field], holdout: &Holdout) -> Vec<Idea> {
    let Log { timeline, windows, .. } = replay.log;
    let recent: Vec<String> = windows.iter().map(|&periods| timeline.duration(periods)).collect();
    let over = [&recent[..], &["all".to_owned()]].concat();
    let aggregate = |of: Option<&str>| json!({"kind": "aggregate", "columns": [key], "of": of, "over": over});
    let mut steps = vec![aggregate(None)];
    steps.extend(quantities.iter().map(|quantity| aggregate(Some(&quantity.name))));
    steps.push(json!({"kind": "target", "columns": [key], "over": over}));
    let mut spec = replay.spec.clone();
    spec["steps"] = steps.into();
    let Ok(features) = replay.log.rehearse(spec, &replay.positions) else { return Vec::new() };

    let mut features = features.into_iter();
    let mut ideas = Vec::new();
    let window = |kind: &str, text: &str, name: &str| {
        Entry::new(Section::Windows, kind, key).with("over", quote_all([text])).writing(name)
    };
    // A count with no start only grows, so later rows would all be past what training had.
    for (text, counts) in over.iter().zip(features.by_ref()).filter(|(text, _)| recent.contains(text)) {
        let name = format!("{key}_count_{text}");
        ideas.push(Idea::new(&name, vec![window("aggregate", text, &name), Entry::scale(&name)], [counts]));
    }
    for quantity in quantities {
        for (text, means) in over.iter().zip(features.by_ref()) {
            let name = format!("{key}_{}_mean_{text}", quantity.name);
            let mean = window("aggregate", text, &name).with("of", quote(&quantity.name));
            let entries = vec![mean, Entry::fill(Section::Refill, &name), Entry::scale(&name)];
            ideas.extend(surprise(quantity, &name, &means, &entries, holdout));
            ideas.push(Idea::new(&name, entries, [holdout.fill(&means)]));
        }
    }
    let encodings: Vec<Vec<f64>> = features.collect();
    for (text, by_class) in over.iter().zip(encodings.chunks(encodings.len() / over.len())) {
        let name = format!("{key}_{text}");
        let entries = vec![window("target", text, &name), Entry::fill(Section::Refill, &name)];
        ideas.push(Idea::new(&name, entries, by_class.iter().map(|values| holdout.fill(values))));
    }
    ideas
}

/// A `quantity` that is never negative over its `means` for the row's key, which `entries` write as `mean`.
fn surprise(quantity: &Field, mean: &str, means: &[f64], entries: &[Entry], holdout: &Holdout) -> Option<Idea> {
    quantity.range.filter(|&[least, _]| least >= 0.0)?;
    let ratios = holdout.fill(&quantity.numbers).into_iter().zip(means).map(|(value, mean)| value / mean);
    let ratios: Vec<f64> = ratios.map(|ratio| if ratio.is_finite() { ratio } else { f64::NAN }).collect();
    let name = format!("{}_per_{mean}", quantity.name);
    let own = [
        Entry::expression(Section::Expressions, &name, &format!("{} / {}", quote_sql(&quantity.name), quote_sql(mean))),
        Entry::fill(Section::Refill, &name),
        Entry::new(Section::Tame, "clip", &name).with("quantiles", format!("{TAMED:?}")),
        Entry::scale(&name),
    ];
    Some(Idea::new(&name, [&own[..], entries].concat(), [holdout.clip(&holdout.fill(&ratios), TAMED)]))
}
