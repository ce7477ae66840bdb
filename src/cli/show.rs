//! `show`.

use clap::Args;
use fitstore_core::error::Result;

use super::connection::Global;
use super::table::TableOptions;
use super::{phrase, print};
use crate::grpc::{json, pb};

#[derive(Debug, Args)]
pub(super) struct ShowCommand {
    /// The version
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    table: TableOptions,
}

impl ShowCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        if self.table.column.is_some() {
            return self.table.run(self.reference, global);
        }
        let version = global.connect()?.version(&self.reference)?;
        if global.json {
            return print::line(phrase::version_json(&version));
        }
        print::table(["", ""], facts(&version).filter(|[_, value]| !value.is_empty()))?;
        print::line("")?;
        if version.delete_time.is_some() {
            return print::line(format_args!("{:#}", phrase::version_json(&version)["spec"]));
        }
        let row = |step: &pb::FittedStep| {
            let columns = if let [column] = &step.columns[..] {
                column.clone()
            } else {
                phrase::value(&step.columns.clone().into())
            };
            [step.step.to_string(), step.kind.clone(), columns, phrase::value(&json::to_json(step)["statistics"])]
        };
        print::table(["STEP", "KIND", "COLUMN", "LEARNED"], version.steps.iter().map(row))
    }
}

fn facts(version: &pb::Version) -> impl Iterator<Item = [String; 2]> {
    fn list<T>(items: impl IntoIterator<Item = T>, describe: impl Fn(T) -> String) -> String {
        items.into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }
    let parent = version.resmoothing.as_ref().map(|how| {
        let parent = version
            .parent
            .map_or_else(|| phrase::short(&how.parent_digest), |number| format!("{}@{number}", version.pipeline));
        let uses = list(how.splits.iter().zip(how.split_methods()), |(split, method)| {
            format!("by {} with {split}", json::word(method.as_str_name()))
        });
        format!("{parent}, {}", if uses.is_empty() { "re-smoothed from training alone" } else { &uses })
    });
    let updated_from = phrase::updated_from(version);
    let rows = phrase::count(version.rows, "row");
    let rows = if updated_from.is_some() { format!("after a fit of {rows}") } else { rows };
    let windows = version.windows.as_ref();
    let facts = [
        ("version", format!("{}@{}", version.pipeline, version.version)),
        ("digest", version.digest.clone()),
        ("aliases", version.aliases.join(", ")),
        ("created", format!("{} by {}", phrase::time(version.create_time), version.creator)),
        ("deleted", phrase::time(version.delete_time)),
        ("source", format!("{}, {rows}", version.source).trim_start_matches(", ").to_owned()),
        ("labels", list(&version.labels, |(key, value)| format!("{key}={value}"))),
        ("fit", updated_from.as_ref().and(windows).map(|windows| windows.fit_digest.clone()).unwrap_or_default()),
        ("parent", parent.or(updated_from.map(|parent| format!("{parent}, updated"))).unwrap_or_default()),
        ("holds", phrase::horizon(version).unwrap_or_default()),
        ("serves from", windows.and_then(|windows| phrase::boundary(windows.serves_from)).unwrap_or_default()),
        ("train on", phrase::training_range(version).unwrap_or_default()),
        ("warning", phrase::labels_warning(version).unwrap_or_default()),
        ("warning", version.warnings.join("; ")),
        ("children", list(&version.children, u64::to_string)),
        (
            "splits",
            list(&version.splits, |split| {
                format!("{} ({}, {} labelled)", split.name, phrase::count(split.rows, "row"), split.labelled_rows)
            }),
        ),
        ("target", list(&version.target, |target| target.name.clone())),
        ("inputs", list(&version.inputs, |input| input.name.clone())),
        ("features", version.features.join(", ")),
    ];
    facts.into_iter().map(|(name, value)| [name.to_owned(), value])
}
