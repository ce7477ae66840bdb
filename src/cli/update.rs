//! `update`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use fitstore_core::error::{Reason, Result};
use jiff::Timestamp;

use super::backlog::{Backlog, BacklogSink};
use super::calls::upload;
use super::connection::Global;
use super::input::{self, InputFile};
use super::messages::messages;
use super::progress::ProgressMeter;
use super::{output, phrase, print, values};
use crate::files::Wanted;
use crate::grpc::{decode_arrow, pb, to_timestamp};

#[derive(Debug, Args)]
pub(super) struct UpdateCommand {
    /// The version to start from, which must have windows
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    input: InputFile,
    /// Where the periods that DATA replaces start [default: its first period]
    #[arg(long, value_parser = values::time, value_name = "TIME")]
    from: Option<Timestamp>,
    /// Where they end [default: the end of its latest row's period]
    #[arg(long, value_parser = values::time, value_name = "TIME")]
    until: Option<Timestamp>,
    /// Move this alias to the child. If it no longer points at REF, nothing is stored
    #[arg(long)]
    alias: Option<String>,
    /// Write each row's features here, as of its own period
    #[arg(short, long, value_name = "FEATURES")]
    output: Option<PathBuf>,
    /// Input columns to copy to the output, before the features
    #[arg(long, value_delimiter = ',', value_name = "COLS", requires = "output")]
    keep: Vec<String>,
    /// Let the labels fall further behind the rows. DATA then needs no target column
    #[arg(long)]
    rows_only: bool,
    /// Let a period be left with fewer rows or labels than it had
    #[arg(long)]
    force: bool,
    /// A note to keep in the version's lineage. May be repeated
    #[arg(long = "label", value_parser = values::label, value_name = "KEY=VALUE")]
    labels: Vec<(String, String)>,
}

impl UpdateCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let data = self.input.open()?;
        let output = self.output.as_deref().map(|path| output::create(Some(path), &[&self.input.data])).transpose()?;
        let connection = global.connect()?;
        let parent = connection.version(&self.reference)?;
        // An alias may move meanwhile, and the columns must be those of the version that is updated.
        let reference = format!("{}@{}", parent.pipeline, parent.digest);
        let wanted = self.wanted(&parent, &connection.signature(&reference)?);
        if parent.windows.is_none() {
            return Err(Reason::InvalidRequest
                .because(format_args!("{} has no windows, so there is nothing to update", self.reference))
                .remedy("Fit a spec that has [time], with a `target` or `aggregate` step"));
        }
        let progress = ProgressMeter::new();
        let backlog = Arc::new(Backlog::default());
        let rows = backlog.clone().record(self.input.rows(&data, &wanted, &progress)?, progress.clone(), "updating");
        let mut sink = output.map(|output| BacklogSink::new(output, backlog, progress.clone()));
        let first = pb::UpdateRequest {
            reference,
            batch: None,
            since: self.from.map(to_timestamp),
            until: self.until.map(to_timestamp),
            alias: self.alias.unwrap_or_default(),
            return_features: sink.is_some(),
            rows_only: self.rows_only,
            force: self.force,
            source: data.name().to_owned(),
            labels: self.labels.iter().cloned().collect(),
        };
        let requests = messages(first, rows, |batch| pb::UpdateRequest { batch: Some(batch), ..Default::default() });
        let updated = upload(requests, async |requests| {
            let mut replies = connection.client.fit().update(requests).await?.into_inner();
            while let Some(reply) = replies.message().await? {
                if let (Some(features), Some(sink)) = (reply.features, &mut sink) {
                    sink.write(&decode_arrow(features.arrow_ipc)?)?;
                }
                if let Some(version) = reply.version {
                    return Ok((version, reply.created));
                }
            }
            Err(Reason::Unavailable.because("the server ended the update without a version"))
        });
        progress.clear();
        let (version, is_new) = updated?;
        sink.map_or(Ok(()), |sink| sink.finish(&version))?;

        phrase::unkept_labels(&version, &self.labels).into_iter().for_each(print::note);
        let summary = match global.json {
            true => phrase::version_json(&version).to_string(),
            false if version.digest == parent.digest => phrase::unchanged(&version),
            false => phrase::stored(&version, is_new),
        };
        if self.output.as_deref() == Some(Path::new("-")) {
            print::note(summary);
            return Ok(());
        }
        print::line(summary)
    }

    /// The columns that the windows add up, and with `-o` all that the features need.
    fn wanted(&self, parent: &pb::Version, signature: &pb::GetSignatureResponse) -> Wanted {
        let is_label = |input: &&pb::Input| parent.target.iter().chain(&parent.weight).any(|label| label == *input);
        let summed = parent.windows.iter().flat_map(|windows| &windows.inputs);
        // It is for the rules of an update to say whether labels may be absent.
        let (labels, summed): (Vec<_>, Vec<_>) = summed.partition(is_label);
        let mut required = if self.output.is_some() { parent.inputs.iter().collect() } else { Vec::new() };
        required.extend(summed.into_iter().filter(|input| self.output.is_none() || !parent.inputs.contains(input)));
        Wanted {
            required: required.into_iter().map(Into::into).collect(),
            optional: labels.into_iter().map(Into::into).collect(),
            kept: self.keep.clone(),
            ..input::wanted_by(signature)
        }
    }
}
