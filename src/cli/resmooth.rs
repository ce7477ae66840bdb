//! `resmooth`.

use clap::{Args, ValueEnum};
use fitstore_core::error::Result;

use super::calls::call;
use super::connection::Global;
use super::{phrase, print, values};
use crate::grpc::{json, pb};

#[derive(Debug, Args)]
pub(super) struct ResmoothCommand {
    /// The parent version
    #[arg(value_name = "REF")]
    reference: String,
    /// A split to add to those that the parent used. May be repeated
    #[arg(long = "with", value_name = "SPLIT")]
    splits: Vec<String>,
    /// What the splits change
    #[arg(long, value_enum, default_value = "mix")]
    method: MethodName,
    /// A new m, or `auto` or `scikit-learn` [default: the parent's m]
    #[arg(long, value_name = "M")]
    smoothing: Option<String>,
    /// Leave out the splits that the parent used, and start again from the training statistics
    #[arg(long)]
    from_training: bool,
    /// A note to keep in the child's lineage. May be repeated
    #[arg(long = "label", value_parser = values::label, value_name = "KEY=VALUE")]
    labels: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum MethodName {
    /// The prior follows the splits' mix of categories. Uses no labels
    Mix,
    /// The prior is the mean of the training and split labels
    Mean,
    /// As mean, and each category's count and sum include the splits' rows
    Pool,
    /// The splits' mean residual is added to every training label, then as pool
    Shift,
}

impl ResmoothCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let method = match self.method {
            MethodName::Mix => pb::ResmoothMethod::Mix,
            MethodName::Mean => pb::ResmoothMethod::Mean,
            MethodName::Pool => pb::ResmoothMethod::Pool,
            MethodName::Shift => pb::ResmoothMethod::Shift,
        };
        let smoothing = self.smoothing.unwrap_or_default();
        let labels = self.labels.iter().cloned().collect();
        let request = pb::ResmoothRequest {
            reference: self.reference,
            splits: self.splits,
            method: method.into(),
            smoothing,
            labels,
            from_training: self.from_training,
        };
        let reply = call(global.connect()?.client.statistics().resmooth(request))?;
        let version = reply.version.unwrap_or_default();
        phrase::unkept_labels(&version, &self.labels).into_iter().for_each(print::note);
        if global.json {
            let mut value = phrase::version_json(&version);
            value["encodings"] = reply.encodings.iter().map(json::to_json).collect();
            return print::line(value);
        }
        print::line(phrase::stored(&version, reply.created))?;
        if phrase::labels_warning(&version).is_none() {
            print::line("It used no labels but those of training.")?;
        }
        if reply.encodings.is_empty() {
            print::line("No encoding moved.")
        } else {
            print::line("").and_then(|()| print::encoding_moves(&reply.encodings))
        }
    }
}
