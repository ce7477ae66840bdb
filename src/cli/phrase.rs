//! Numbers, times and versions as a command words them.

use std::collections::BTreeMap;

use fitstore_core::error::some_of;
use serde_json::Value;

use crate::grpc::{from_timestamp, json, pb};

/// A count and its noun: `1 row`, `2 rows`.
pub(super) fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number to six significant digits. `--json` gives every digit.
pub(super) fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    match value.abs() {
        size if size.is_nan() => "missing".to_owned(),
        size if size < 1e15 && size.fract() == 0.0 => value.to_string(),
        1e-5..1e15 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A value from a message, briefly. An object is `name=value` pairs.
pub(super) fn value(value: &Value) -> String {
    const SHOWN: usize = 8;
    let join = |parts: Vec<String>, separator| match parts.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{}{separator}and {more} more", parts[..SHOWN].join(separator)),
        _ => parts.join(separator),
    };
    let nested =
        |inner: &Value| if inner.is_object() { format!("{{{}}}", self::value(inner)) } else { self::value(inner) };
    match value {
        Value::Null => "none".to_owned(),
        Value::Number(value) => number(value.as_f64().unwrap_or_default()),
        Value::String(text) => text.clone(),
        Value::Bool(flag) => flag.to_string(),
        Value::Array(items) => format!("[{}]", join(items.iter().map(nested).collect(), ", ")),
        Value::Object(fields) => {
            join(fields.iter().map(|(name, field)| format!("{name}={}", nested(field))).collect(), " ")
        }
    }
}

/// A message's time, to the millisecond.
pub(super) fn time(time: Option<prost_types::Timestamp>) -> String {
    time.and_then(|time| from_timestamp(time).ok()).map(|time| format!("{time:.3}")).unwrap_or_default()
}

/// Enough of a digest to use as a reference.
pub(super) fn short(digest: &str) -> String {
    digest.chars().take(15).collect()
}

/// A version's pinned reference and short digest.
pub(super) fn name(pipeline: &str, version: u64, digest: &str) -> String {
    match version {
        0 => format!("{pipeline}@{} (a draft)", short(digest)),
        _ => format!("{pipeline}@{version} ({})", short(digest)),
    }
}

/// Says that a version learned from some splits' labels, if it did.
pub(super) fn labels_warning(version: &pb::Version) -> Option<String> {
    version.resmoothing.as_ref().filter(|how| how.used_labels).map(|how| used_labels(&how.labels_used))
}

/// Says that the labels of `splits` were used.
pub(super) fn used_labels(splits: &[String]) -> String {
    format!("used the labels of {}, which is no longer a fair test", splits.join(", "))
}

/// Where a period starts: a date if that is at midnight.
pub(super) fn boundary(time: Option<prost_types::Timestamp>) -> Option<String> {
    Some(from_timestamp(time?).ok()?.to_string().trim_end_matches("T00:00:00Z").to_owned())
}

/// Where a version's rows and labels end, if it has windows.
pub(super) fn horizon(version: &pb::Version) -> Option<String> {
    let windows = version.windows.as_ref()?;
    let labels = boundary(windows.labels_until).map(|until| format!(" and labels until {until}"));
    Some(format!("rows until {}{}", boundary(windows.rows_until)?, labels.unwrap_or_default()))
}

/// Which training rows a model should learn from, if the version has a time. If there are none, it has a warning.
pub(super) fn training_range(version: &pb::Version) -> Option<String> {
    let (from, until) =
        version.train_from.zip(version.train_until).filter(|(from, until)| from.seconds < until.seconds)?;
    Some(format!("the rows from {} until {}", boundary(Some(from))?, boundary(Some(until))?))
}

/// The version that an update was made from, if it is one.
pub(super) fn updated_from(version: &pb::Version) -> Option<String> {
    let digest = version.windows.as_ref().map(|windows| &windows.parent_digest).filter(|digest| !digest.is_empty())?;
    Some(version.parent.map_or_else(|| short(digest), |number| format!("{}@{number}", version.pipeline)))
}

/// What `update` says when it had nothing new.
pub(super) fn unchanged(version: &pb::Version) -> String {
    let name = name(&version.pipeline, version.version, &version.digest);
    format!("nothing changed: {name} has {}", horizon(version).unwrap_or_default())
}

/// What `fit`, `update`, `resmooth` and `import` say of their version.
pub(super) fn stored(version: &pb::Version, is_new: bool) -> String {
    let features = count(version.feature_count.into(), "feature");
    let rows = count(version.rows, "row");
    let verb = if is_new { "stored" } else { "already stored as" };
    let name = name(&version.pipeline, version.version, &version.digest);
    let warning = labels_warning(version).map(|warning| format!("\nIt {warning}.")).unwrap_or_default();
    if let Some((parent, horizon)) = updated_from(version).zip(horizon(version)) {
        return format!("{verb} {name}: an update of {parent}, with {horizon}");
    }
    let horizon = horizon(version).map(|horizon| format!("\nIt holds {horizon}.")).unwrap_or_default();
    let range = training_range(version).map(|range| format!("\nTrain on {range}.")).unwrap_or_default();
    format!("{verb} {name}: {features} from {rows}{warning}{horizon}{range}")
}

/// Says which of the `given` labels a version lacks, because the pipeline had it already.
pub(super) fn unkept_labels(version: &pb::Version, given: &[(String, String)]) -> Option<String> {
    let given: BTreeMap<_, _> = given.iter().cloned().collect();
    let unkept = given.iter().filter(|(key, value)| version.labels.get(*key) != Some(value));
    let unkept: Vec<String> = unkept.map(|(key, value)| format!("{key}={value}")).collect();
    let why = "this fit was already stored, and a version's labels never change";
    (!unkept.is_empty()).then(|| format!("warning: {why}. These are not kept: {}", some_of(unkept)))
}

/// A category's text; the blank one is missing.
pub(super) fn category(key: &str) -> &str {
    if key.is_empty() { "(missing)" } else { key }
}

/// A version as JSON, with its spec as an object.
pub(super) fn version_json(version: &pb::Version) -> Value {
    let mut value = json::to_json(version);
    if let Some(Value::String(spec)) = value.as_object_mut().and_then(|fields| fields.shift_remove("spec_json")) {
        value["spec"] = serde_json::from_str(&spec).unwrap_or_default();
    }
    value
}
