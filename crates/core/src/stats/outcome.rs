//! The target, as the mathematics sees it.

use serde::{Deserialize, Serialize};

/// What kind of thing the target is. The spec declares it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetType {
    /// Two classes, one of them positive.
    Binary,
    /// Any number of classes.
    Multiclass,
    /// A number.
    Continuous,
}

/// A target's type and the classes that training had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The declared type.
    pub kind: TargetType,
    /// The classes, sorted. Empty if continuous.
    pub classes: Vec<String>,
    /// Whether each label comes with a weight.
    pub is_weighted: bool,
}

impl Outcome {
    /// How many responses the target stands for: a 0/1 indicator for each class, or just one.
    pub fn width(&self) -> usize {
        if self.kind == TargetType::Multiclass { self.classes.len() } else { 1 }
    }

    /// The value of one response for a row with this label.
    #[inline]
    pub fn response(&self, label: f64, response: usize) -> f64 {
        if self.kind == TargetType::Multiclass { f64::from(label as usize == response) } else { label }
    }

    /// What to call the class with this label.
    pub fn label_name(&self, label: usize) -> &str {
        match self.kind {
            TargetType::Multiclass => &self.classes[label],
            _ if label == 1 => "positive",
            _ => "negative",
        }
    }

    /// The classes' names, if each has a response of its own.
    pub fn response_names(&self) -> Option<&[String]> {
        (self.kind == TargetType::Multiclass).then_some(&self.classes)
    }
}
