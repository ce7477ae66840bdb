//! Reads the target column, and its weights.

use arrow_array::Array;

use crate::error::{Error, Reason, Result, some_of};
use crate::frame::{
    CategoryReader, CellRules, Code, Dictionary, MISSING, Missing, Respeller, read_numbers, sort_categories,
    spells_missing,
};
use crate::limits;
use crate::spec::TargetSpec;
use crate::stats::{Outcome, TargetType};

/// Reads labels batch by batch, checking each class when it first appears.
#[derive(Debug)]
pub(crate) struct LabelReader {
    target: TargetSpec,
    classes: Dictionary,
    /// The classes, once training has fixed them.
    closed: Option<Respeller>,
    allows_missing: bool,
}

impl LabelReader {
    /// A reader of training labels that has already met these `classes`.
    pub fn resume(target: &TargetSpec, classes: Dictionary) -> Self {
        Self { target: target.clone(), classes, closed: None, allows_missing: false }
    }

    /// The classes met so far.
    pub fn classes(&self) -> &Dictionary {
        &self.classes
    }

    /// A reader of labels for a fit that had this `outcome`.
    pub fn after_training(target: &TargetSpec, outcome: &Outcome) -> Result<Self> {
        let classes = Dictionary::of(outcome.classes.iter().map(String::as_str))?;
        Ok(Self {
            target: target.clone(),
            closed: Some(Respeller::new(classes.clone().into(), false)),
            classes,
            allows_missing: false,
        })
    }

    /// The same, where a row may lack its label.
    pub fn allowing_missing(self) -> Self {
        Self { allows_missing: true, ..self }
    }

    /// Each row's label as the steps see it, once training has fixed the classes. Missing is NaN.
    pub fn read_labels(&mut self, array: &dyn Array, missing: &Missing) -> Result<Vec<f64>> {
        let mut labels = self.read(array, missing)?;
        let (_, by_code) = self.outcome();
        if !by_code.is_empty() {
            labels.iter_mut().filter(|label| !label.is_nan()).for_each(|label| *label = by_code[*label as usize]);
        }
        Ok(labels)
    }

    /// Each row's value if the target is continuous, and otherwise its class's code. Missing is NaN.
    pub fn read(&mut self, array: &dyn Array, missing: &Missing) -> Result<Vec<f64>> {
        let labels = match self.target.kind {
            TargetType::Continuous => read_numbers(array, missing).and_then(|values| {
                match values.iter().position(|y| y.is_nan() && !self.allows_missing) {
                    Some(row) => Err(missing_label(row)),
                    None => Ok(values),
                }
            }),
            TargetType::Binary | TargetType::Multiclass => self.read_classes(array, missing),
        };
        labels.map_err(|error| error.in_column(&self.target.column))
    }

    /// The target as the steps see it, and the label that each class's code stands for.
    pub fn outcome(&self) -> (Outcome, Vec<f64>) {
        let mut classes: Vec<&str> = self.classes.keys().skip(1).collect();
        // Training has put them in order, by the rules of its own release.
        if self.closed.is_none() {
            sort_categories(&mut classes, |class| *class);
        }
        let label = |key: &str| match self.target.kind {
            TargetType::Binary => f64::from(self.is_positive(key)),
            _ => classes.iter().take_while(|class| **class != key).count() as f64,
        };
        let labels = if classes.is_empty() { Vec::new() } else { self.classes.keys().map(label).collect() };
        let classes = classes.into_iter().map(str::to_owned).collect();
        (Outcome { kind: self.target.kind, classes, is_weighted: self.target.weight.is_some() }, labels)
    }

    fn is_positive(&self, key: &str) -> bool {
        self.target.positive.as_ref().map_or(matches!(key, "1" | "true"), |positive| positive.as_ref() == key)
    }

    fn read_classes(&mut self, array: &dyn Array, missing: &Missing) -> Result<Vec<f64>> {
        let mut next = self.classes.size() as Code;
        let reader =
            CategoryReader { rules: CellRules::LATEST, missing, respeller: self.closed.as_ref(), later_keys: None };
        let codes = reader.read(array, &mut &mut self.classes)?.codes;
        for (row, &code) in codes.iter().enumerate() {
            if code == MISSING && !self.allows_missing {
                return Err(missing_label(row));
            } else if code == next {
                self.check_new_class(code as usize).map_err(|error| error.at_row(row))?;
                next += 1;
            }
        }
        Ok(codes.into_iter().map(|code| if code == MISSING { f64::NAN } else { code.into() }).collect())
    }

    /// Checks the class that is the `count`th to appear.
    fn check_new_class(&self, count: usize) -> Result<()> {
        let seen: Vec<&str> = self.classes.keys().skip(1).take(count).collect();
        let new = seen[count - 1];
        let earlier = some_of(&seen[..count - 1]);
        let invalid =
            |problem: String, remedy: &str| Err(Reason::InvalidValue.because(problem).with_value(new).remedy(remedy));
        let untrained = || {
            let problem = format!("is not one of the training classes, {earlier}");
            invalid(problem, "Spell it as training did, or drop the row")
        };
        // Once training is over, no change to the spec can help.
        let refuse =
            |problem: String, remedy: &str| if self.closed.is_some() { untrained() } else { invalid(problem, remedy) };
        let is_named = self.target.positive.as_ref().is_some_and(|positive| positive.as_ref() == new);
        let is_foreign = self.closed.is_some() || self.target.positive.is_none() || count > 2;
        match (self.target.kind, &self.target.positive) {
            (TargetType::Binary, _) if self.allows_missing && spells_missing(new) && is_foreign && !is_named => {
                invalid(
                    "is not a label".into(),
                    "Leave a label that is not known empty, or list its spelling in the spec's `missing`",
                )
            }
            (TargetType::Multiclass, _) if self.closed.is_some() => untrained(),
            (TargetType::Binary, None) if !matches!(new, "0" | "1" | "false" | "true") => {
                refuse("is not 0, 1, true or false".into(), "Name the positive class with `positive` under [target]")
            }
            (TargetType::Binary, Some(_)) if count > 2 => {
                refuse(format!("is a third class, after {earlier}"), "Correct it, or use `type = \"multiclass\"`")
            }
            (TargetType::Binary, Some(positive)) if count == 2 && !seen.contains(&positive.as_ref()) => refuse(
                format!("and {earlier} are both other than `positive`, {:?}", positive.as_ref()),
                "Spell `positive` as the data does; case matters",
            ),
            _ => limits::CLASSES.check(count).map_err(|error| error.remedy("For numbers, use `type = \"continuous\"`")),
        }
    }
}

/// Gives each row whose label is NaN a weight of 0, and a label that a sum can take. `weights` may start empty.
pub(crate) fn leave_out_unlabelled(labels: &mut [f64], weights: &mut Vec<f64>) {
    weights.resize(labels.len(), 1.0);
    for (label, weight) in labels.iter_mut().zip(weights).filter(|(label, _)| label.is_nan()) {
        *label = 0.0;
        *weight = 0.0;
    }
}

/// The weights in `array`, which is the column `name`.
pub(crate) fn read_weights(array: &dyn Array, missing: &Missing, name: &str) -> Result<Vec<f64>> {
    check_weights(read_numbers(array, missing).map_err(|error| error.in_column(name))?, name)
}

/// The same, where a row whose label is NaN needs no weight, and gets 0.
pub(crate) fn read_weights_of(labels: &[f64], array: &dyn Array, missing: &Missing, name: &str) -> Result<Vec<f64>> {
    let weights = read_numbers(array, missing).map_err(|error| error.in_column(name))?;
    check_weights(
        weights.into_iter().zip(labels).map(|(weight, y)| if y.is_nan() { 0.0 } else { weight }).collect(),
        name,
    )
}

fn check_weights(weights: Vec<f64>, name: &str) -> Result<Vec<f64>> {
    let Some(row) = weights.iter().position(|&weight| weight.is_nan() || weight < 0.0) else { return Ok(weights) };
    let error = match weights[row] {
        weight if weight.is_nan() => Reason::InvalidValue.because("the weight is missing"),
        weight => Reason::InvalidValue.because("is a negative weight").with_value(weight),
    };
    Err(error.in_column(name).at_row(row).remedy("Give every row a weight of 0 or more"))
}

fn missing_label(row: usize) -> Error {
    Reason::InvalidValue.because("the target is missing").at_row(row).remedy("Drop the rows that have no label")
}
