//! The parts of a column of times, and the steps that write those which are chosen.

use std::borrow::Cow;

use serde_json::json;

use crate::frame::{Column, TimeFormat};
use crate::starter::columns::Field;
use crate::starter::draft::{Draft, Entry, Section};
use crate::starter::holdout::Holdout;
use crate::starter::quoting::{quote, quote_all};
use crate::stats::Moments;
use crate::steps::date::Date;

/// Each part that comes round, and the days that the rows must span for later rows to repeat it.
const CYCLES: [(&str, f64); 6] =
    [("hour", 0.9), ("weekday", 6.0), ("month", 330.0), ("yearday", 330.0), ("day", 56.0), ("minute", 0.04)];
/// The parts that every spec has where they vary. The others must pay.
const USUAL: [&str; 3] = ["hour", "weekday", "month"];

/// A column of times.
#[derive(Debug)]
pub(super) struct Calendar {
    pub column: String,
    note: String,
    format: Option<&'static TimeFormat>,
    /// What keeps its parts' names apart from the file's own.
    suffix: String,
    /// The days since 1970, with NaN for missing.
    pub epoch: Vec<f64>,
    pub parts: Vec<Part>,
}

#[derive(Debug)]
pub(super) struct Part {
    pub name: &'static str,
    /// Its value, sine and cosine.
    pub values: [Vec<f64>; 3],
    pub is_chosen: bool,
    /// What its sine and cosine gained, if they are chosen too.
    pub cyclic: Option<String>,
}

impl Calendar {
    pub fn new(field: &Field, format: Option<&'static TimeFormat>, holdout: &Holdout, draft: &Draft) -> Self {
        let times = [Column::Times(Cow::Borrowed(&field.times))];
        let epoch = holdout.rehearse::<Date>(json!({"parts": ["epoch"]}), &times).concat();
        let Moments { min, max, .. } = Moments::of(&epoch);
        let names: Vec<&str> = CYCLES.iter().filter(|&&(_, days)| max - min >= days).map(|&(name, _)| name).collect();
        let mut outputs = holdout.rehearse::<Date>(json!({"parts": names, "cyclic": true}), &times).into_iter();
        let part = |&name: &&'static str| {
            let values = [outputs.next()?, outputs.next()?, outputs.next()?].map(|values| holdout.fill(&values));
            let varies = values[0].iter().any(|&value| value != values[0][0]);
            varies.then_some(Part { name, values, is_chosen: USUAL.contains(&name), cyclic: None })
        };
        let parts = names.iter().filter_map(part).collect();
        let mut calendar =
            Self { column: field.name.clone(), note: field.note.clone(), format, suffix: String::new(), epoch, parts };
        for count in 2.. {
            if calendar.names().all(|name| draft.is_free(&name)) {
                break;
            }
            calendar.suffix = format!("_{count}");
        }
        calendar
    }

    /// The name of the feature that is its `part`.
    pub fn name(&self, part: &str) -> String {
        format!("{}{}_{part}", self.column, self.suffix)
    }

    /// Every name that it might write.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let cycles =
            self.parts.iter().flat_map(|part| ["", "_sin", "_cos"].map(|ending| self.name(part.name) + ending));
        cycles.chain([self.name("epoch")])
    }

    /// The steps for its chosen parts.
    pub fn entries(&self) -> Vec<Entry> {
        let chosen = || self.parts.iter().filter(|part| part.is_chosen);
        let parts: Vec<&str> = chosen().map(|part| part.name).chain(["epoch"]).collect();
        let gains: Vec<String> =
            chosen().filter_map(|part| Some(format!("{} as a cycle {}", part.name, part.cyclic.as_ref()?))).collect();
        let (cyclic, plain): (Vec<&str>, _) =
            parts.iter().partition(|&&name| chosen().any(|part| part.name == name && part.cyclic.is_some()));
        let step = |parts: &[&str]| {
            let entry = Entry::new(Section::Dates, "date", &self.column).with("parts", quote_all(parts));
            let format = self.format.map(|format| ("format", format.as_str()));
            let suffix = Some(("suffix", &self.suffix[..])).filter(|_| !self.suffix.is_empty());
            format.into_iter().chain(suffix).fold(entry, |entry, (option, value)| entry.with(option, quote(value)))
        };
        let mut entries = vec![step(&plain).noting(&self.note)];
        entries.extend((!cyclic.is_empty()).then(|| step(&cyclic).with("cyclic", true).noting(gains.join("; "))));
        entries.push(Entry::new(Section::Trends, "clip", &self.name("epoch")).with("quantiles", "[0, 1]"));
        let waves = cyclic.iter().flat_map(|part| ["_sin", "_cos"].map(|ending| self.name(part) + ending));
        entries.extend(
            parts.iter().map(|part| self.name(part)).chain(waves).map(|name| Entry::fill(Section::Fill, &name)),
        );
        entries.extend(parts.iter().map(|part| Entry::scale(&self.name(part))));
        entries
    }
}
