//! The step's options.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lasso {
    pub(super) alpha: Alpha,
    /// Whether the penalty applies to unit-variance features, so that units cannot decide.
    pub(super) standardize: bool,
    /// Only alphas that keep at most this many features are chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_features: Option<usize>,
}

impl Default for Lasso {
    fn default() -> Self {
        Self { alpha: Alpha::CrossValidated, standardize: true, max_features: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(super) enum Alpha {
    CrossValidated,
    Fixed(f64),
}

impl TryFrom<Value> for Alpha {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_str(), value.as_f64()) {
            (Some("cv"), _) => Ok(Self::CrossValidated),
            (_, Some(alpha)) if alpha > 0.0 => Ok(Self::Fixed(alpha)),
            _ => Err("expected \"cv\" or a number above 0"),
        }
    }
}

impl From<Alpha> for Value {
    fn from(alpha: Alpha) -> Self {
        match alpha {
            Alpha::CrossValidated => "cv".into(),
            Alpha::Fixed(alpha) => alpha.into(),
        }
    }
}
