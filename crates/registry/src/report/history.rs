//! The tables: what each step learned, where the version came from, and what its aliases have meant.

use fitstore_core::steps::target_encoding::Method;
use fitstore_core::transform::Fit;
use maud::{Markup, html};
use serde_json::Value;

use super::charts::{brief, grouped};
use super::notes::omitted;
use super::privacy::Mask;
use crate::versions::{AliasMove, Pipeline, VersionRecord};

const MOST_ROWS: usize = 200;

pub(super) fn steps(fit: &Fit, mask: &Mask<'_>) -> Markup {
    let all = fit.learned();
    html! {
        section {
            h2 { "Steps" }
            table {
                tr { th { "Step" } th { "Kind" } th { "Column" } th { "Learned" } }
                @for learned in all.iter().take(MOST_ROWS) {
                    tr {
                        td { (learned.step) }
                        td { (learned.kind) }
                        td {
                            @if learned.columns.len() > 4 { (learned.columns.len()) " columns" }
                            @else { (learned.columns.iter().map(|name| mask.feature(name)).collect::<Vec<_>>().join(", ")) }
                        }
                        td { (facts(learned.kind, &learned.summary())) }
                    }
                }
            }
            (omitted(MOST_ROWS, all.len(), "rows"))
        }
    }
}

/// What can be told of a `summary` without naming a category.
fn facts(kind: &str, summary: &Value) -> String {
    let text = |key| summary[key].as_str().unwrap_or_default();
    match kind {
        "expr" => format!("{} = {}", text("name"), without_literals(text("sql"))),
        "date" => {
            let parts: Vec<&str> =
                summary["parts"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            format!("{} in {}", parts.join(", "), text("zone"))
        }
        _ => numbers(summary),
    }
}

/// `sql` without all that lies between its first quote and its last.
fn without_literals(sql: &str) -> String {
    match sql.find('\'').zip(sql.rfind('\'')) {
        Some((first, last)) => format!("{}'…{}", &sql[..first], &sql[last..]),
        None => sql.to_owned(),
    }
}

/// The numbers in a summary. Its text is left out, since that may name categories.
fn numbers(summary: &Value) -> String {
    let describe = |(name, value): (&String, &Value)| {
        let values: Vec<Value> = value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
        let numbers: Vec<String> =
            values.iter().take(12).map(|value| value.as_f64().map(brief)).collect::<Option<_>>()?;
        (!numbers.is_empty())
            .then(|| format!("{name} {}{}", numbers.join(", "), if values.len() > 12 { ", …" } else { "" }))
    };
    summary.as_object().into_iter().flatten().filter_map(describe).collect::<Vec<_>>().join(" · ")
}

pub(super) fn section(record: &VersionRecord, pipeline: &Pipeline) -> Markup {
    let parent = |record: &&VersionRecord| {
        pipeline.versions().get(&record.parent.as_ref()?.number?).map(|version| &version.record)
    };
    let mut family: Vec<&VersionRecord> = std::iter::successors(Some(record), parent).collect();
    family.reverse();
    family.extend(pipeline.children_of(record.digest).map(|number| &pipeline.versions()[&number].record));
    let mut moves: Vec<&AliasMove> = pipeline.histories().values().flatten().collect();
    moves.sort_by_key(|moved| std::cmp::Reverse(moved.time));
    html! {
        section {
            h2 { "Lineage" }
            table {
                tr { th { "Version" } th { "Stored" } th { "How" } th { "By" } th { "Labels" } }
                @for member in family {
                    tr.current[member.number == record.number] {
                        td { (member) @if member.deleted.is_some() { " (deleted)" } }
                        td { (format!("{:.0}", member.created)) }
                        td { (origin(member)) }
                        td { (member.lineage.caller) }
                        td { @for (key, value) in &member.lineage.labels { span.tag { (key) "=" (value) } } }
                    }
                }
            }
            h2 { "Alias history" }
            @if moves.is_empty() { p.note { "This pipeline has had no aliases." } } @else {
                table {
                    tr { th { "Time" } th { "Alias" } th { "Action" } th { "From" } th { "To" } th { "By" } }
                    @for moved in moves.iter().take(MOST_ROWS) {
                        tr.current[moved.version == Some(record.number)] {
                            td { (format!("{:.0}", moved.time)) }
                            td { (moved.alias) }
                            td { (word(moved.action)) }
                            @for version in [moved.previous, moved.version] { td { @if let Some(number) = version { (number) } @else { "none" } } }
                            td { (moved.caller) }
                        }
                    }
                }
                (omitted(MOST_ROWS, moves.len(), "moves"))
            }
        }
    }
}

fn origin(record: &VersionRecord) -> String {
    if let Some((windows, parent)) = record.windows.as_ref().zip(record.predecessor()) {
        let from = parent.number.map_or_else(|| parent.digest.to_string(), |number| format!("version {number}"));
        return format!("{from}, updated with rows until {}", windows.rows_until);
    }
    let Some(parent) = &record.parent else {
        let source =
            if record.lineage.source.is_empty() { String::new() } else { format!(" of {}", record.lineage.source) };
        return format!("fitted on {} rows{source}", grouped(record.rows));
    };
    let from = parent.number.map_or_else(|| parent.digest.to_string(), |number| format!("version {number}"));
    let describe = |(name, method): (&String, Method)| {
        format!("by {} with {}{name}", word(method), if method.uses_labels() { "the labels of " } else { "" })
    };
    match &parent.uses().map(describe).collect::<Vec<_>>()[..] {
        [] => format!("{from}, re-smoothed from training alone"),
        uses => format!("{from}, re-smoothed {}", uses.join(", ")),
    }
}

/// The word that an enum value is stored as.
fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
