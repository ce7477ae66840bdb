//! The ideas that describe a row's category without the labels: its size, and what is usual in it.

use std::borrow::Cow;

use rayon::prelude::*;
use serde_json::json;

use super::material::{Feature, Grouping, Idea, Origin, Quantity};
use crate::frame::Column;
use crate::starter::draft::{Entry, Section};
use crate::starter::holdout::Holdout;
use crate::starter::quoting::{quote, quote_all, quote_sql};
use crate::stats::Moments;
use crate::steps::aggregate::Aggregate;

const STATISTICS: [&str; 2] = ["mean", "std"];

/// The ideas, by how often they pay.
pub(super) struct Summaries {
    /// The counts of the strongest keys, and what is usual in them of the strongest number.
    pub likely: Vec<Idea>,
    pub others: Vec<Idea>,
}

impl Summaries {
    /// Those of the columns that are `keys`, of some `crosses`, and of the `quantities` by key. Each
    /// list has its strongest first.
    pub fn new(keys: &[&Grouping], crosses: &[&Grouping], quantities: &[&Quantity], holdout: &Holdout) -> Self {
        const LIKELY_KEYS: usize = 3;
        let mut likely: Vec<Idea> = keys.par_iter().chain(crosses).filter_map(|key| count(key, holdout)).collect();
        let mut others = likely.split_off(likely.len().min(keys.len()).min(LIKELY_KEYS));

        // The mean of a count says, for example, whether a shop's customers are regulars.
        let counts = keys.iter().zip(&likely).take(2).flat_map(|(&counted, count)| {
            let others = keys.iter().take(4).filter(|key| key.columns != counted.columns);
            others.map(move |&key| (key, count))
        });
        others.par_extend(counts.collect::<Vec<_>>().into_par_iter().filter_map(|(key, count)| {
            let (mut idea, _) = usual(key, &count.subject, &count.features[0], holdout)?;
            idea.entries.extend_from_slice(&count.entries);
            Some(idea)
        }));

        let places = (0..keys.len().min(5)).flat_map(|key| (0..quantities.len().min(4)).map(move |of| (key, of)));
        let summarise = |(key, of): (usize, usize)| {
            let Quantity { name, values, origin, .. } = quantities[of];
            let (usual, gaps) = usual(keys[key], name, values, holdout)?;
            let gap = gap(keys[key], name, &usual, gaps);
            Some((key < LIKELY_KEYS && of == 0 && *origin == Origin::Measured, usual, gap))
        };
        let summarised: Vec<_> = places.collect::<Vec<_>>().into_par_iter().filter_map(summarise).collect();
        for (is_likely, usual, gap) in summarised {
            if is_likely { &mut likely } else { &mut others }.push(usual);
            others.push(gap);
        }
        Self { likely, others }
    }
}

/// How many rows each category of a `grouping` has.
fn count(grouping: &Grouping, holdout: &Holdout) -> Option<Idea> {
    let name = format!("{}_count", grouping.name());
    let count = Entry::new(Section::Counts, "aggregate", &grouping.name()).with("statistics", quote_all(["count"]));
    let entries = [vec![count.writing(&name), Entry::scale(&name)], grouping.entries()].concat();
    Some(Idea::new(&name, entries, [holdout.rehearse::<Aggregate>(json!({}), &[grouping.key.column()]).pop()?]))
}

/// The mean and spread in each category of the `values` that are called `of`, and each row's gap from that mean.
fn usual(grouping: &Grouping, of: &str, values: &Feature, holdout: &Holdout) -> Option<(Idea, Vec<f64>)> {
    let columns = [grouping.key.column(), Column::Numbers(Cow::Borrowed(values))];
    let statistics = holdout.rehearse::<Aggregate>(json!({"of": of, "statistics": STATISTICS}), &columns);
    let gaps = values.iter().zip(statistics.first()?).map(|(x, mean)| if mean.is_nan() { 0.0 } else { x - mean });
    let gaps: Vec<f64> = gaps.collect();
    // A number that its category all but fixes has nothing more to say.
    if Moments::of(&gaps).deviation < 0.05 * Moments::of(values).deviation {
        return None;
    }
    let names = STATISTICS.map(|statistic| format!("{}_{of}_{statistic}", grouping.name()));
    let step = Entry::new(Section::Aggregates, "aggregate", &grouping.name());
    let step = step.with("of", quote(of)).with("statistics", quote_all(STATISTICS));
    let mut entries = vec![names.iter().fold(step, |step, name| step.writing(name))];
    entries.extend(names.iter().flat_map(|name| [Entry::fill(Section::Refill, name), Entry::scale(name)]));
    Some((Idea::new(&names[0], entries, statistics.iter().map(|values| holdout.fill(values))), gaps))
}

/// How far each row's number, which is called `of`, is from what is `usual` in its category.
fn gap(grouping: &Grouping, of: &str, usual: &Idea, gaps: Vec<f64>) -> Idea {
    let name = format!("{of}_vs_{}", grouping.name());
    let sql = format!("coalesce({} - {}, 0)", quote_sql(of), quote_sql(&usual.subject));
    let entries = [Entry::expression(Section::Expressions, &name, &sql), Entry::scale(&name)];
    Idea::new(&name, [&entries[..], &usual.entries].concat(), [gaps])
}
