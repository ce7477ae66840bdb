//! `observe`.

use clap::Args;
use fitstore_core::error::Result;

use super::calls::upload;
use super::connection::Global;
use super::input::{self, InputFile};
use super::messages::messages;
use super::progress::ProgressMeter;
use super::{phrase, print};
use crate::files::Wanted;
use crate::grpc::{json, pb};

#[derive(Debug, Args)]
pub(super) struct ObserveCommand {
    /// A version. The split belongs to its original fit and all that fit's children
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    input: InputFile,
    /// The split's name, such as `test`. If DATA has the target column, the labels in it are recorded too
    #[arg(long)]
    split: String,
    /// Add to the rows that the split already holds
    #[arg(long, conflicts_with = "replace")]
    append: bool,
    /// Discard the rows that the split already holds
    #[arg(long)]
    replace: bool,
}

impl ObserveCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let data = self.input.open()?;
        let connection = global.connect()?;
        let version = connection.version(&self.reference)?;
        let progress = ProgressMeter::new();
        let required = version.inputs.iter().map(Into::into).collect();
        let optional = version.target.iter().chain(&version.weight).map(Into::into).collect();
        let wanted = Wanted { required, optional, ..input::wanted_by(&connection.signature(&self.reference)?) };
        let rows = self.input.rows(&data, &wanted, &progress)?;
        let mode = match (self.append, self.replace) {
            (true, _) => pb::ObserveMode::Append,
            (_, true) => pb::ObserveMode::Replace,
            _ => pb::ObserveMode::Unspecified,
        };
        let first = pb::ObserveRequest {
            reference: self.reference,
            split: self.split,
            mode: mode.into(),
            ..Default::default()
        };
        let messages = messages(first, rows, |batch| pb::ObserveRequest { batch: Some(batch), ..Default::default() });
        let reply =
            upload(messages, async |requests| Ok(connection.client.statistics().observe(requests).await?.into_inner()));
        progress.clear();
        let pb::ObserveResponse { split, changed } = reply?;
        let split = split.unwrap_or_default();
        if global.json {
            let mut value = json::to_json(&split);
            value["changed"] = changed.into();
            return print::line(value);
        }
        let verb = if changed { "now holds" } else { "already had these rows, and holds" };
        let rows = phrase::count(split.rows, "row");
        print::line(format_args!("the split {} {verb} {rows}, {} with labels", split.name, split.labelled_rows))
    }
}
