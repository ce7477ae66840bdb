//! The rules of thumb that choose a target type and a step for each column.

use std::collections::HashMap;

use super::survey::{CategorySurvey, ColumnSurvey, NumberSurvey};
use crate::error::{Reason, Result};
use crate::frame::{Code, MISSING, loose_name};
use crate::limits;
use crate::stats::{LabelSums, Outcome, TargetType};

/// Up to this many categories are one-hot encoded, and up to this many whole numbers in a target
/// are taken for classes.
const FEW: usize = 10;
/// A column that alone explains this share of the target probably contains it.
const GIVES_AWAY: f64 = 0.9;
/// Numbers are judged by how well this many quantile bins of them predict.
const BINS: usize = 32;

#[derive(Debug)]
pub(super) struct Proposal<'a> {
    pub rows: u64,
    pub target: &'a str,
    pub kind: TargetType,
    /// Why that type.
    pub reason: String,
    pub positive: Option<&'a str>,
    pub columns: Vec<Advice<'a>>,
}

#[derive(Debug)]
pub(super) struct Advice<'a> {
    pub name: &'a str,
    pub treatment: Treatment,
    /// Why it should be left out, if it should.
    pub objection: Option<String>,
    pub note: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    Scale,
    OneHot,
    Encode,
    /// No step can read it.
    Unusable,
}

/// The sampled rows' labels.
struct Labels {
    outcome: Outcome,
    values: Vec<f64>,
}

pub(super) fn propose<'a>(target: &'a ColumnSurvey, others: &'a [ColumnSurvey]) -> Result<Proposal<'a>> {
    let (kind, reason, labels) = judge_target(target)?;
    let mut names: HashMap<String, usize> = HashMap::new();
    others.iter().chain([target]).for_each(|column| *names.entry(loose_name(&column.name)).or_default() += 1);
    let advise = |column: &'a ColumnSurvey| match names[&loose_name(&column.name)] {
        1 if !column.name.trim().is_empty() => advise(column, &labels),
        _ => unusable(column, "its name is blank, or the same as another's"),
    };
    let mut columns: Vec<Advice<'_>> = others.iter().map(advise).collect();
    if columns.iter().all(|column| column.objection.is_some()) {
        // A doubtful feature is better than a spec that does not fit.
        for column in columns.iter_mut().filter(|column| column.treatment != Treatment::Unusable) {
            column.note = format!("beware: {}", column.objection.take().unwrap_or_default());
        }
    }
    if columns.iter().all(|column| column.objection.is_some()) {
        return Err(Reason::CannotFit.because("no other column has values to make features from"));
    }
    let positive = target.categories.as_ref().filter(|_| kind == TargetType::Binary).and_then(positive_class);
    Ok(Proposal { rows: target.rows, target: &target.name, kind, reason, positive, columns })
}

fn judge_target(target: &ColumnSurvey) -> Result<(TargetType, String, Labels)> {
    let classes = target.categories.as_ref().map_or(usize::MAX, CategorySurvey::distinct);
    let missing = match (&target.numbers, &target.categories) {
        (Some(numbers), _) => target.rows - numbers.moments.count,
        (None, categories) => categories.as_ref().map_or(0, |categories| categories.counts.of(MISSING)),
    };
    if target.rows == 0 {
        return Err(Reason::InvalidData.because("the file has a header and no rows"));
    } else if missing > 0 {
        let problem = format!("the target is missing in {missing} of {} rows", target.rows);
        return Err(Reason::InvalidValue.because(problem).remedy("Give a file in which every row has a label"));
    }
    let is_quantity = |numbers: &&NumberSurvey| classes > FEW || (numbers.has_fractions && classes > 2);
    match (target.numbers.as_ref().filter(is_quantity), &target.categories) {
        (Some(NumberSurvey { moments, sample, .. }), _) => {
            let outcome = Outcome { kind: TargetType::Continuous, classes: Vec::new(), is_weighted: false };
            Ok((
                outcome.kind,
                format!("numbers from {} to {}", moments.min, moments.max),
                Labels { outcome, values: sample.clone() },
            ))
        }
        (None, Some(categories)) if classes <= limits::CLASSES.most => {
            let kind = if classes <= 2 { TargetType::Binary } else { TargetType::Multiclass };
            let hint = if classes > 2 && target.numbers.is_some() {
                "; if they are amounts, write \"continuous\""
            } else {
                ""
            };
            let outcome = Outcome {
                is_weighted: false,
                kind: TargetType::Multiclass,
                classes: categories.present().map(|(key, _)| key.to_owned()).collect(),
            };
            let values = categories.sample.iter().map(|&code| f64::from(code - 1)).collect();
            Ok((kind, format!("{classes} classes{hint}"), Labels { outcome, values }))
        }
        _ => Err(Reason::InvalidValue
            .because(format_args!("it is not all numbers, and has over the limit of {} classes", limits::CLASSES.most))
            .remedy("Check `--target`")),
    }
}

/// `None` for 0/1 and true/false. Otherwise the class that says yes, or else the rarer one.
fn positive_class(classes: &CategorySurvey) -> Option<&str> {
    if classes.present().all(|(key, _)| ["0", "1", "false", "true"].contains(&key)) {
        return None;
    }
    let says_yes = |key: &str| ["yes", "y", "t"].iter().any(|word| key.eq_ignore_ascii_case(word));
    classes.present().min_by_key(|&(key, count)| (!says_yes(key), count)).map(|(key, _)| key)
}

fn unusable<'a>(column: &'a ColumnSurvey, why: &str) -> Advice<'a> {
    Advice { name: &column.name, treatment: Treatment::Unusable, objection: Some(why.to_owned()), note: String::new() }
}

fn advise<'a>(column: &'a ColumnSurvey, labels: &Labels) -> Advice<'a> {
    let categories = column.categories.as_ref();
    let as_categories = categories.map_or(0.0, |categories| labels.explained_by(&categories.sample));
    let as_numbers = column.numbers.as_ref().map(|numbers| (numbers, labels.explained_by(&bins(&numbers.sample))));
    let as_numbers = as_numbers.filter(|(numbers, explained)| {
        numbers.has_fractions
            || !categories.is_some_and(|categories| {
                are_codes(&column.name, categories, as_categories > 2.0 * explained.max(0.01))
            })
    });
    let (treatment, explained, note, missing, is_constant, is_id) = match (as_numbers, categories) {
        (Some((NumberSurvey { moments, .. }, _)), _) if moments.count == 0 => return unusable(column, "it is empty"),
        (Some((NumberSurvey { moments, has_fractions, .. }, explained)), _) => {
            let counts_rows = !has_fractions && moments.max - moments.min < 2.0 * column.rows as f64;
            let is_id = counts_rows && categories.is_some_and(CategorySurvey::are_unique);
            let note = format!("{} to {}", moments.min, moments.max);
            (Treatment::Scale, explained, note, column.rows - moments.count, moments.is_constant(), is_id)
        }
        (None, Some(categories)) => {
            let distinct = categories.distinct();
            let missing = categories.counts.of(MISSING);
            let over = if categories.counts.beyond > 0 { "over " } else { "" };
            let codes = if column.numbers.is_some() { ", written as numbers" } else { "" };
            let treatment = if distinct <= FEW { Treatment::OneHot } else { Treatment::Encode };
            (
                treatment,
                as_categories,
                format!("{over}{distinct} categories{codes}"),
                missing,
                distinct == 1 && missing == 0,
                categories.are_unique(),
            )
        }
        (None, None) => return unusable(column, "its values are too long or nested, and are not numbers"),
    };
    let objection = match () {
        () if is_constant => Some("it is constant".to_owned()),
        () if is_id => Some("it looks like an id: nearly every row has its own value".to_owned()),
        () if explained >= GIVES_AWAY => {
            Some(format!("it gives the target away: alone it explains {:.0}% of it", 100.0 * explained))
        }
        () => None,
    };
    let note = if missing > 0 { format!("{note}; {missing} missing") } else { note };
    Advice { name: &column.name, treatment, objection, note }
}

/// Whether whole numbers are labels and not amounts: by the column's name, by leading zeros, by
/// one large and irregular value that keeps recurring, or because they predict far better `unordered`.
fn are_codes(name: &str, categories: &CategorySurvey, unordered: bool) -> bool {
    let last_word = name.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or_default().to_lowercase();
    let is_named = ["id", "code", "zip", "zipcode", "postcode"].contains(&last_word.as_str())
        || name.ends_with("Id")
        || name.ends_with("ID");
    let is_padded = categories.present().any(|(key, _)| key.len() > 1 && key.starts_with('0') && !key.contains('.'));
    let rows = categories.counts.total();
    let recurs = categories
        .present()
        .any(|(key, count)| key.len() >= 5 && !key.ends_with(['0', '9']) && count >= 50 && count * 20 >= rows);
    is_named || is_padded || recurs || (unordered && categories.distinct() > 4 * BINS)
}

/// Each value's quantile bin, from 1; missing is 0.
fn bins(values: &[f64]) -> Vec<Code> {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|x| !x.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let mut edges: Vec<f64> = (1..BINS).filter_map(|bin| sorted.get(bin * sorted.len() / BINS).copied()).collect();
    edges.dedup();
    // A value on an edge gets a bin of its own, which keeps apart the values of a flag.
    let bin = |x: &f64| 1 + edges.partition_point(|edge| edge < x) + edges.partition_point(|edge| edge <= x);
    values.iter().map(|x| if x.is_nan() { MISSING } else { bin(x) as Code }).collect()
}

impl Labels {
    /// The share of the target's variance that each row's group explains, leaving the row out.
    fn explained_by(&self, groups: &[Code]) -> f64 {
        let mut sums = LabelSums::new(&self.outcome, groups.iter().max().map_or(0, |&last| last as usize + 1));
        sums.add(groups.iter().map(|&group| group as usize), &self.values, &[]);
        let total = sums.total();
        let Some(all) = total.get(0) else { return 0.0 };
        let mut error = 0.0;
        let mut spread = 0.0;
        for response in 0..sums.responses() {
            spread += all.spread(response);
            for cell in sums.cells() {
                error += match cell.count() {
                    0.0 => 0.0,
                    1.0 => (cell.mean(response) - all.mean(response)).powi(2),
                    n => cell.spread(response) * (n / (n - 1.0)).powi(2),
                };
            }
        }
        if spread > 0.0 { 1.0 - error / spread } else { 0.0 }
    }
}
