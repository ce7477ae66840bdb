//! The spec as users write it: read strictly, with every default filled in.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::syntax::{read_json, read_toml};
use super::time::TimeSpec;
use crate::error::{Error, Reason, Result};
use crate::frame::{Category, ValueType, loose_name};
use crate::limits;
use crate::stats::{TargetType, Timeline};
use crate::steps::{AnyStep, Columns, Kind, parse_options, windows};

/// The steps to fit.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Spec {
    pub(crate) missing: Vec<Category>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<TargetSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) time: Option<TimeSpec>,
    pub(crate) folds: FoldsSpec,
    pub(crate) steps: Vec<StepSpec>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TargetSpec {
    pub column: String,
    #[serde(rename = "type")]
    pub kind: TargetType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positive: Option<Category>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FoldsSpec {
    pub count: usize,
    pub seed: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// A field of the `Spec` message has one type, so there a list goes by the other name.
    #[serde(alias = "group_columns", skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
}

/// The columns in which rows must all be equal to be kept in one fold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a column's name, or a list of them")]
pub(crate) enum Group {
    One(String),
    Several(Vec<String>),
}

impl Group {
    fn columns(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

impl FoldsSpec {
    /// The columns that decide the folds.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.column.iter().chain(self.group.iter().flat_map(Group::columns)).map(String::as_str)
    }
}

impl Default for FoldsSpec {
    fn default() -> Self {
        Self { count: 5, seed: 0, column: None, group: None }
    }
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct StepSpec {
    #[serde(flatten)]
    pub common: Common,
    #[serde(flatten, serialize_with = "write_options")]
    pub step: Arc<dyn AnyStep>,
}

fn write_options<S: Serializer>(step: &Arc<dyn AnyStep>, serializer: S) -> Result<S::Ok, S::Error> {
    step.options().serialize(serializer)
}

impl PartialEq for StepSpec {
    fn eq(&self, other: &Self) -> bool {
        self.common == other.common && self.step.options() == other.step.options()
    }
}

/// The options that are not particular to one kind of step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Common {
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
pub(crate) enum Unseen {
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
        if text.trim_start().starts_with('{') { Self::parse_json(text) } else { Self::from_value(read_toml(text)?) }
    }

    /// Reads what is meant to be JSON, however it starts.
    pub fn parse_json(text: &str) -> Result<Self> {
        Self::from_value(read_json(text)?)
    }

    /// Reads a spec that is already parsed.
    pub fn from_value(value: Value) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "a spec")]
        struct Written {
            #[serde(default)]
            missing: Vec<Category>,
            target: Option<TargetSpec>,
            time: Option<TimeSpec>,
            #[serde(default)]
            folds: FoldsSpec,
            #[serde(default)]
            steps: Vec<Map<String, Value>>,
        }
        let Written { missing, target, time, folds, steps } = parse_options(value)?;
        let steps = steps.into_iter().enumerate().map(|(index, step)| StepSpec::parse(index, step, time.as_ref()));
        let steps = steps.collect::<Result<_>>()?;
        let spec = Self { missing, target, time, folds, steps };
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

    /// How time is cut into periods, if it has `[time]`.
    pub fn timeline(&self) -> Option<Timeline> {
        self.time.as_ref().map(|time| time.timeline)
    }

    /// The column of the labels' weights, if they have any.
    pub fn weight_column(&self) -> Option<&str> {
        self.target.as_ref()?.weight.as_deref()
    }

    /// The target's column, and how it is read.
    pub fn target(&self) -> Option<(String, ValueType)> {
        let kind = |target: &TargetSpec| {
            if target.kind == TargetType::Continuous { ValueType::Number } else { ValueType::Category }
        };
        self.target.as_ref().map(|target| (target.column.clone(), kind(target)))
    }

    /// The step at `index`.
    pub(crate) fn step(&self, index: usize) -> &dyn AnyStep {
        &*self.steps[index].step
    }

    /// Names the step at `index` in `error`.
    pub(crate) fn blame(&self, index: usize, error: Error) -> Error {
        error.in_step(index, self.step(index).kind().name)
    }

    fn check(&self) -> Result<()> {
        let problem = match (&self.target, &self.folds) {
            _ if self.steps.is_empty() => "the spec has no steps; add a [[steps]] table with `kind` and `columns`",
            (Some(TargetSpec { positive: Some(_), kind, .. }), _) if *kind != TargetType::Binary => {
                "`target.positive` needs `type = \"binary\"`"
            }
            (_, FoldsSpec { column: Some(_), group: Some(_), .. }) => "give `folds.column` or `folds.group`, not both",
            (_, FoldsSpec { group: Some(group), .. }) if group.columns().is_empty() => {
                "`folds.group` is empty; name at least one column"
            }
            (Some(TargetSpec { column, weight: Some(weight), .. }), _) if loose_name(column) == loose_name(weight) => {
                "`target.weight` must be another column than the target"
            }
            (_, FoldsSpec { count: ..2, .. }) => "`folds.count` must be at least 2",
            _ => return limits::FOLDS.check(self.folds.count),
        };
        Err(Reason::InvalidSpec.because(problem))
    }
}

impl StepSpec {
    fn parse(index: usize, mut written: Map<String, Value>, time: Option<&TimeSpec>) -> Result<Self> {
        let kind = written.get("kind").and_then(Value::as_str).unwrap_or("no kind").to_owned();
        let common = ["kind", "columns", "suffix", "unseen"].into_iter().filter_map(|key| written.remove_entry(key));
        let common = parse_options::<Common>(Value::Object(common.collect()));
        if let Some(time) = time.filter(|_| written.get("scheme").is_some_and(|scheme| scheme == "expanding")) {
            written.entry("order").or_insert(json!({ "column": time.column }));
        }
        let step = common.and_then(|common| match windows::parse(&kind, &written, time.is_some())? {
            Some(_) if common.unseen.is_some() => {
                Err(Reason::InvalidSpec.because("windows take no `unseen`, since their keys come and go"))
            }
            Some(step) => Self::new(common, step),
            None => Self::new(common, Kind::parse(&kind, Value::Object(written))?),
        });
        step.map_err(|error| error.in_step(index, &kind))
    }

    fn new(mut common: Common, step: Arc<dyn AnyStep>) -> Result<Self> {
        let takes = step.kind().takes;
        let problem = match (takes.columns, common.columns.as_deref()) {
            (Columns::Own, Some(_)) => "this kind of step takes no `columns`",
            (_, Some([])) => "`columns` is empty; name at least one",
            (Columns::Listed | Columns::Several, None) => "`columns` is absent; list the columns to read",
            (Columns::Several, Some([_])) => "`columns` must name at least two columns",
            _ if common.suffix.is_some() && !takes.suffix => "this kind of step takes no `suffix`",
            _ if common.unseen.is_some() && !takes.unseen => "`unseen` is for steps that encode categories",
            _ => {
                common.unseen = common.unseen.or(takes.unseen.then_some(Unseen::Allow));
                return Ok(Self { common, step });
            }
        };
        Err(Reason::InvalidSpec.because(problem))
    }
}
