//! `report`.

use std::path::PathBuf;

use clap::Args;
use fitstore_core::error::Result;

use super::calls::call;
use super::connection::Global;
use super::output;
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct ReportCommand {
    /// The version
    #[arg(value_name = "REF")]
    reference: String,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
}

impl ReportCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let reply =
            call(global.connect()?.client.statistics().get_report(pb::GetReportRequest { reference: self.reference }))?;
        output::write_file(&self.output, reply.html.as_bytes())
    }
}
