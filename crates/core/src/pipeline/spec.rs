//! The spec as users write it: read strictly, with every default filled in.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Context, Error, Reason, Result};
use crate::frame::{Category, ValueType};
use crate::limits;
use crate::stats::TargetType;
use crate::steps::{Kind, Shape, parse_options};

/// The steps to fit.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Spec {
    pub(super) missing: Vec<Category>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) target: Option<TargetSpec>,
    pub(super) folds: FoldsSpec,
    pub(super) steps: Vec<StepSpec>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TargetSpec {
    pub column: String,
    #[serde(rename = "type")]
    pub kind: TargetType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive: Option<Category>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct FoldsSpec {
    pub count: usize,
    pub seed: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl Default for FoldsSpec {
    fn default() -> Self {
        Self { count: 5, seed: 0, column: None, group: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct StepSpec {
    #[serde(flatten)]
    pub common: Common,
    #[serde(flatten)]
    pub options: Kind,
}

/// The options that are not particular to one kind of step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Common {
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen: Option<Unseen>,
}

/// What an encoder does with a category that training lacked.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Unseen {
    Allow,
    Error,
}

impl Spec {
    /// The spellings of missing that it adds.
    pub fn missing_spellings(&self) -> Vec<String> {
        self.missing.iter().map(|spelling| spelling.as_ref().to_owned()).collect()
    }

    /// Reads JSON if `text` starts with a brace, which TOML never does, and otherwise TOML.
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim_start().starts_with('{') {
            return Self::from_value(
                serde_json::from_str(text).context(Reason::InvalidSpec, "the spec is not valid JSON")?,
            );
        }
        let value: Value = toml::from_str(text).context(Reason::InvalidSpec, "the spec is not valid TOML")?;
        // TOML has no null, so one can only be a float that JSON cannot hold.
        if has_null(&value) {
            return Err(Reason::InvalidSpec.because("a spec's numbers must be finite, not `nan` or `inf`"));
        }
        Self::from_value(value)
    }

    /// Reads a spec that is already parsed.
    pub fn from_value(value: Value) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "a spec")]
        struct Written {
            #[serde(default)]
            missing: Vec<Category>,
            target: Option<TargetSpec>,
            #[serde(default)]
            folds: FoldsSpec,
            #[serde(default)]
            steps: Vec<Map<String, Value>>,
        }
        let Written { missing, target, folds, steps } = parse_options(value)?;
        let steps = steps.into_iter().enumerate().map(|(index, step)| StepSpec::parse(index, step));
        let spec = Self { missing, target, folds, steps: steps.collect::<Result<_>>()? };
        spec.check()?;
        Ok(spec)
    }

    /// The spec as JSON, with its defaults filled in. Reading it back gives the same spec.
    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("a spec is plain data")
    }

    /// The target's column, if there is a target.
    pub fn target_column(&self) -> Option<&str> {
        self.target.as_ref().map(|target| target.column.as_str())
    }

    /// The target's column, and how it is read.
    pub fn target(&self) -> Option<(String, ValueType)> {
        let kind = |target: &TargetSpec| {
            if target.kind == TargetType::Continuous { ValueType::Number } else { ValueType::Category }
        };
        self.target.as_ref().map(|target| (target.column.clone(), kind(target)))
    }

    /// Names the step at `index` in `error`.
    pub(super) fn blame(&self, index: usize, error: Error) -> Error {
        error.in_step(index, self.steps[index].options.name())
    }

    fn check(&self) -> Result<()> {
        let problem = match (&self.target, &self.folds) {
            _ if self.steps.is_empty() => "the spec has no steps; add a [[steps]] table with `kind` and `columns`",
            (Some(TargetSpec { positive: Some(_), kind, .. }), _) if *kind != TargetType::Binary => {
                "`target.positive` needs `type = \"binary\"`"
            }
            (_, FoldsSpec { column: Some(_), group: Some(_), .. }) => "give `folds.column` or `folds.group`, not both",
            (_, FoldsSpec { count: ..2, .. }) => "`folds.count` must be at least 2",
            _ => return limits::FOLDS.check(self.folds.count),
        };
        Err(Reason::InvalidSpec.because(problem))
    }
}

impl StepSpec {
    fn parse(index: usize, mut written: Map<String, Value>) -> Result<Self> {
        let kind = written.get("kind").and_then(Value::as_str).unwrap_or("no kind").to_owned();
        let common = ["kind", "columns", "suffix", "unseen"].into_iter().filter_map(|key| written.remove_entry(key));
        let common = parse_options::<Common>(Value::Object(common.collect()));
        let step = common.and_then(|common| Self::new(common, Kind::parse(&kind, Value::Object(written))?));
        step.map_err(|error| error.in_step(index, &kind))
    }

    fn new(mut common: Common, options: Kind) -> Result<Self> {
        let shape = options.step().shape();
        let problem = match (shape, common.columns.as_deref()) {
            (_, Some([])) => "`columns` is empty; name at least one",
            (Shape::Map | Shape::Encoder | Shape::Combiner, None) => "`columns` is absent; list the columns to read",
            (Shape::Combiner, Some([_])) => "`columns` must name at least two columns",
            (Shape::Combiner | Shape::Selector, _) if common.suffix.is_some() => "this kind of step takes no `suffix`",
            (Shape::Encoder, _) => {
                common.unseen.get_or_insert(Unseen::Allow);
                return Ok(Self { common, options });
            }
            _ if common.unseen.is_some() => "`unseen` is for steps that encode categories",
            _ => return Ok(Self { common, options }),
        };
        Err(Reason::InvalidSpec.because(problem))
    }
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(fields) => fields.values().any(has_null),
        scalar => scalar.is_null(),
    }
}
