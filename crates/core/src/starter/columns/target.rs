//! What kind of target a column is, and the sampled rows' labels.

use std::cmp::Reverse;

use super::field::FEW;
use super::survey::Survey;
use crate::error::{Reason, Result};
use crate::frame::{Missing, Texts, canonical, parse_number};
use crate::limits;
use crate::stats::{Outcome, TargetType};

/// The search tells this many classes apart. The rarest of any more are taken together.
const JUDGED_CLASSES: usize = 5;

/// The target.
#[derive(Debug)]
pub struct Labels {
    pub name: String,
    pub kind: TargetType,
    /// Why that type.
    pub reason: String,
    pub positive: Option<String>,
    /// Every class of the file, the commonest first.
    pub classes: Vec<String>,
    /// The least and greatest label of a continuous target.
    pub range: Option<[f64; 2]>,
    /// Each sampled row's value, or its place among the classes.
    pub values: Vec<f64>,
}

impl Labels {
    /// Judges the column that has this `survey`, and these sampled `cells`. Rows that have a time `may_lack` labels.
    pub fn new(survey: &Survey, cells: &Texts, may_lack: bool) -> Result<Self> {
        if survey.rows == 0 {
            return Err(Reason::InvalidData.because("the file has a header and no rows"));
        }
        let counted = survey.counted.iter().flat_map(|(keys, counts)| keys.keys().zip(&counts.by_code).skip(1));
        let mut classes: Vec<(&str, u64)> = counted.map(|(key, &count)| (key, count)).collect();
        classes.sort_by_key(|&(_, count)| Reverse(count));
        let count = if survey.counted.is_some() { classes.len() } else { usize::MAX };
        let numbers = &survey.numbers;
        let are_numbers = numbers.fits() && (numbers.strays.is_empty() || count > FEW + numbers.strays.len());
        let is_continuous = are_numbers && (count > FEW || (numbers.way.has_fractions && count > 2));

        // Among numbered classes, a lone dash or error is a slip or a row of units, and no class.
        let slip = numbers.strays.iter().find(|stray| stray.is_marker && stray.count == 1 && numbers.cells > FEW);
        let stray = numbers.strays.first().filter(|_| is_continuous).or(slip);
        let signed = survey.amounts.iter().any(|amounts| amounts.fits() && amounts.way.has_sign()) && count > FEW;
        if let Some(stray) = stray.or(numbers.oddities().next().filter(|_| signed)) {
            let error = Reason::InvalidValue.because("is not a number").with_value(&stray.text).at_row(stray.row);
            return Err(error.remedy("Give a file in which every row has a plain number for its label"));
        } else if !is_continuous && (count > limits::CLASSES.most || !survey.is_readable) {
            return Err(Reason::InvalidValue
                .because(format_args!(
                    "it is not all numbers, and has over the limit of {} classes",
                    limits::CLASSES.most
                ))
                .remedy("Check `--target`"));
        }
        let labelled = if are_numbers { numbers.cells } else { classes.iter().map(|class| class.1 as usize).sum() };
        if labelled < survey.rows && !may_lack {
            let problem = format!("the target is missing in {} of {} rows", survey.rows - labelled, survey.rows);
            return Err(Reason::InvalidValue.because(problem).remedy("Give a file in which every row has a label"));
        } else if is_continuous && numbers.way.size() > 1e100 {
            return Err(Reason::InvalidValue
                .because("the labels are too large to learn from")
                .remedy("Use larger units"));
        }

        let name = survey.name.clone();
        let cells = cells.iter().map(Option::unwrap_or_default);
        if is_continuous {
            let range = [numbers.way.min, numbers.way.max];
            let reason = format!("numbers from {}", numbers.way);
            let values = cells.map(|cell| parse_number(cell, &Missing::default()).unwrap_or_default()).collect();
            let kind = TargetType::Continuous;
            return Ok(Self { name, kind, reason, positive: None, classes: Vec::new(), range: Some(range), values });
        }
        let kind = if count <= 2 { TargetType::Binary } else { TargetType::Multiclass };
        let hint = if count > 2 && are_numbers { "; if they are amounts, write \"continuous\"" } else { "" };
        let place = |cell| classes.iter().take_while(|class| class.0 != canonical(cell)).count() as f64;
        Ok(Self {
            name,
            kind,
            reason: format!("{count} classes{hint}"),
            positive: positive_class(&classes).filter(|_| kind == TargetType::Binary),
            values: cells.map(place).collect(),
            classes: classes.iter().map(|class| class.0.to_owned()).collect(),
            range: None,
        })
    }

    /// The target as the search sees it.
    pub fn outcome(&self) -> Outcome {
        Outcome {
            kind: self.kind,
            classes: self.classes.iter().take(JUDGED_CLASSES).cloned().collect(),
            is_weighted: false,
        }
    }

    /// The label of one `row` in that outcome.
    pub fn judged(&self, row: usize) -> f64 {
        if self.classes.is_empty() { self.values[row] } else { self.values[row].min((JUDGED_CLASSES - 1) as f64) }
    }
}

/// `None` for 0/1 and true/false. Otherwise the class that says yes, or else the rarer one.
fn positive_class(classes: &[(&str, u64)]) -> Option<String> {
    let are = |pair: [&str; 2]| classes.iter().all(|(key, _)| pair.contains(key));
    let says_yes = |key: &str| ["yes", "y", "t"].iter().any(|word| key.eq_ignore_ascii_case(word));
    let class = classes.iter().min_by_key(|&&(key, count)| (!says_yes(key), count));
    class.filter(|_| !are(["0", "1"]) && !are(["false", "true"])).map(|(key, _)| (*key).to_owned())
}
