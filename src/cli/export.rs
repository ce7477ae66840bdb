//! `export`.

use std::path::PathBuf;

use clap::Args;
use fitstore_core::error::Result;

use super::calls::{RUNTIME, call};
use super::connection::Global;
use super::output;
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct ExportCommand {
    /// The version
    #[arg(value_name = "REF")]
    reference: String,
    /// The file to write. It holds training statistics, so guard it like the store
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl ExportCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let request = pb::ExportVersionRequest { reference: self.reference };
        let mut replies = call(global.connect()?.client.registry().export_version(request))?;
        let mut file = Vec::new();
        while let Some(reply) = RUNTIME.block_on(replies.message())? {
            file.extend_from_slice(&reply.chunk);
        }
        output::write_file(&self.output, &file)
    }
}
