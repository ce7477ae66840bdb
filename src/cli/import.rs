//! `import`.

use std::path::PathBuf;

use bytes::Bytes;
use clap::Args;
use fitstore_core::error::{Context, Reason, Result};

use super::calls::call;
use super::connection::Global;
use super::{phrase, print};
use crate::grpc::{chunks, pb};

#[derive(Debug, Args)]
pub(super) struct ImportCommand {
    /// A file that `export` wrote
    file: PathBuf,
}

impl ImportCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let file = Bytes::from(
            std::fs::read(&self.file).context(Reason::Io, format_args!("cannot read {}", self.file.display()))?,
        );
        let chunks = chunks(file).map(|chunk| pb::ImportVersionRequest { chunk, draft: false });
        let reply = call(global.connect_or_create()?.client.registry().import_version(tokio_stream::iter(chunks)))?;
        let version = reply.version.unwrap_or_default();
        if global.json {
            print::line(phrase::version_json(&version))
        } else {
            print::line(phrase::stored(&version, reply.created))
        }
    }
}
