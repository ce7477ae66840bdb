//! `diff`.

use clap::Args;
use fitstore_core::error::{Result, some_of};
use serde_json::Value;

use super::calls::call;
use super::connection::Global;
use super::{phrase, print};
use crate::grpc::{json, pb};

#[derive(Debug, Args)]
pub(super) struct DiffCommand {
    /// The first version
    #[arg(value_name = "REF")]
    before: String,
    /// The second
    #[arg(value_name = "REF")]
    after: String,
}

impl DiffCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let request = pb::DiffVersionsRequest { before: self.before, after: self.after };
        let diff = call(global.connect()?.client.registry().diff_versions(request))?;
        if global.json {
            return print::json(&diff);
        }
        for (sign, version) in [("-", &diff.before), ("+", &diff.after)]
            .into_iter()
            .filter_map(|(sign, version)| Some((sign, version.as_ref()?)))
        {
            let warning = phrase::labels_warning(version).map(|warning| format!("; {warning}")).unwrap_or_default();
            let name = phrase::name(&version.pipeline, version.version, &version.digest);
            let horizon = phrase::horizon(version).map(|horizon| format!("; holds {horizon}")).unwrap_or_default();
            print::line(format_args!("{sign} {name}, {}{warning}{horizon}", phrase::count(version.rows, "row")))?;
        }
        let features = [
            (!diff.added_features.is_empty()).then(|| format!("added {}", some_of(&diff.added_features))),
            (!diff.removed_features.is_empty()).then(|| format!("removed {}", some_of(&diff.removed_features))),
            diff.reordered.then(|| "reordered".to_owned()),
            (!diff.redefinition.is_empty()).then(|| diff.redefinition.clone()),
        ];
        let features: Vec<String> = features.into_iter().flatten().collect();
        print::line(format_args!(
            "\nfeatures: {}",
            if features.is_empty() { "the same".to_owned() } else { features.join("; ") }
        ))?;
        for (title, changes) in [("SPEC", &diff.spec), ("STATISTIC", &diff.statistics)]
            .into_iter()
            .filter(|(_, changes)| !changes.is_empty())
        {
            let row = |change: Value| ["path", "before", "after"].map(|field| phrase::value(&change[field]));
            print::line("")?;
            print::table([title, "BEFORE", "AFTER"], changes.iter().map(json::to_json).map(row))?;
        }
        if diff.encodings.is_empty() {
            Ok(())
        } else {
            print::line("").and_then(|()| print::encoding_moves(&diff.encodings))
        }
    }
}
