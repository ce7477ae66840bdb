//! `list`.

use clap::Args;
use fitstore_core::error::Result;
use serde_json::Value;

use super::calls::call;
use super::connection::Global;
use super::{phrase, print};
use crate::grpc::{json, pb};

const PAGE_VERSIONS: u32 = 500;

#[derive(Debug, Args)]
pub(super) struct ListCommand {
    /// List this pipeline's versions
    name: Option<String>,
}

impl ListCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let mut registry = global.connect()?.client.registry();
        let Some(pipeline) = self.name else {
            let pipelines = call(registry.list_pipelines(pb::ListPipelinesRequest {}))?.pipelines;
            if global.json {
                return pipelines.iter().try_for_each(print::json);
            }
            let row = |pipeline: pb::Pipeline| {
                let aliases: Vec<String> =
                    pipeline.aliases.iter().map(|(alias, version)| format!("{alias}={version}")).collect();
                [pipeline.name, pipeline.versions.to_string(), pipeline.latest.to_string(), aliases.join(" ")]
            };
            return print::table(["PIPELINE", "VERSIONS", "LATEST", "ALIASES"], pipelines.into_iter().map(row));
        };
        let mut request = pb::ListVersionsRequest { pipeline, page_size: PAGE_VERSIONS, page_token: String::new() };
        let mut versions = Vec::new();
        loop {
            let page = call(registry.list_versions(request.clone()))?;
            versions.extend(page.versions);
            if page.next_page_token.is_empty() {
                break;
            }
            request.page_token = page.next_page_token;
        }
        if global.json {
            return versions.iter().try_for_each(|version| print::line(brief_json(version)));
        }
        let row = |version: pb::Version| {
            let notes = [
                version.delete_time.map(|_| "deleted".to_owned()),
                version.resmoothing.as_ref().and(version.parent).map(|parent| format!("re-smoothed from {parent}")),
                phrase::updated_from(&version).map(|parent| format!("updated from {parent}")),
                phrase::horizon(&version),
                phrase::labels_warning(&version),
            ];
            [
                version.version.to_string(),
                phrase::short(&version.digest),
                phrase::time(version.create_time),
                version.rows.to_string(),
                version.feature_count.to_string(),
                version.aliases.join(" "),
                notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
            ]
        };
        print::table(
            ["VERSION", "DIGEST", "CREATED", "ROWS", "FEATURES", "ALIASES", "NOTES"],
            versions.into_iter().map(row),
        )
    }
}

/// A listed version, without the fields that a list leaves blank.
fn brief_json(version: &pb::Version) -> Value {
    let Value::Object(mut fields) = json::to_json(version) else { return Value::Null };
    let windows = fields.shift_remove_entry("windows").filter(|_| version.windows.is_some());
    fields.into_iter().take_while(|(name, _)| name != "children").chain(windows).collect()
}
