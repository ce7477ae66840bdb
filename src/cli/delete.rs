//! `delete`.

use clap::Args;
use fitstore_core::error::Result;

use super::calls::call;
use super::connection::Global;
use super::{phrase, print};
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct DeleteCommand {
    /// The version
    #[arg(value_name = "REF")]
    reference: String,
    /// Delete it even if it has children or journal records
    #[arg(long)]
    force: bool,
}

impl DeleteCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let request = pb::DeleteVersionRequest { reference: self.reference, force: self.force };
        let version = call(global.connect()?.client.registry().delete_version(request))?.version.unwrap_or_default();
        if global.json {
            return print::line(phrase::version_json(&version));
        }
        print::line(format_args!("deleted {}", phrase::name(&version.pipeline, version.version, &version.digest)))
    }
}
