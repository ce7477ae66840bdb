//! `fit`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use fitstore_core::artifact::Lineage;
use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::Features;
use fitstore_core::spec::Blueprint;
use fitstore_core::stats::Cutoff;
use fitstore_registry::versions::{check_alias_name, check_name};
use jiff::Timestamp;

use super::backlog::{Backlog, BacklogSink};
use super::calls::{call, upload};
use super::connection::Global;
use super::input::InputFile;
use super::messages::messages;
use super::output::{self, BATCH_CELLS};
use super::progress::ProgressMeter;
use super::{phrase, print, values};
use crate::files::{FileRows, Wanted, prefetch, read_spec};
use crate::grpc::{Client, decode_arrow, pb, to_timestamp};
use crate::service::{FitOrder, Keeping, Owner, to};

#[derive(Debug, Args)]
pub(super) struct FitCommand {
    /// The pipeline to add a version to
    name: String,
    #[command(flatten)]
    input: InputFile,
    /// The steps to fit, as TOML or JSON
    #[arg(long, value_name = "FILE")]
    spec: PathBuf,
    /// Write the training rows' features here. Their target encodings leave out each row's own label
    #[arg(short, long, value_name = "TRAINING_FEATURES")]
    output: Option<PathBuf>,
    /// Input columns to copy to the output, before the features
    #[arg(long, value_delimiter = ',', value_name = "COLS", requires = "output")]
    keep: Vec<String>,
    /// With `[time]`, where the rows that the version holds end [default: the end of the latest row's period]
    #[arg(long, value_parser = values::time, value_name = "TIME")]
    until: Option<Timestamp>,
    /// Then point this alias at the version
    #[arg(long)]
    alias: Option<String>,
    /// Move the alias even if the features, or what they mean, would change
    #[arg(long, requires = "alias")]
    force: bool,
    /// A note to keep in the version's lineage. May be repeated
    #[arg(long = "label", value_parser = values::label, value_name = "KEY=VALUE")]
    labels: Vec<(String, String)>,
}

impl FitCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        check_name("pipeline", &self.name)?;
        self.alias.as_deref().map_or(Ok(()), check_alias_name)?;
        let spec = read_spec(&self.spec)?;
        let missing = spec.missing_spellings();
        let blueprint = Blueprint::new(spec)?.cut_off(Cutoff::at(self.until))?;
        let data = self.input.open()?;
        let mut lineage = Lineage {
            source: data.name().to_owned(),
            source_fingerprint: data.fingerprint()?,
            labels: self.labels.iter().cloned().collect(),
            ..Lineage::default()
        };
        lineage.check()?;
        let output = self
            .output
            .as_deref()
            .map(|path| output::create(Some(path), &[&self.input.data, &self.spec]))
            .transpose()?;
        let connection = global.connect_or_create()?;

        let progress = ProgressMeter::new();
        let backlog = Arc::new(Backlog::default());
        let wanted = Wanted {
            required: blueprint.columns(),
            kept: self.keep.clone(),
            missing,
            formatted: blueprint.time_formats().columns(),
            ..Wanted::default()
        };
        let mut rows =
            backlog.clone().record(self.input.rows(&data, &wanted, &progress)?, progress.clone(), "fitting").peekable();
        lineage.decimal_comma = matches!(rows.peek(), Some(Ok(first)) if first.decimal_comma);
        let mut sink = output.map(|output| BacklogSink::new(output, backlog, progress.clone()));
        let order = FitOrder { pipeline: self.name.clone(), lineage, keeping: Keeping::Version };
        let fitted = match &connection.owner {
            Some(owner) => fit_here(owner, blueprint, order, rows, sink.as_mut()),
            None => fit_there(&connection.client, &blueprint, self.until, order, rows, sink.as_mut()),
        };
        progress.clear();
        let (mut version, is_new) = fitted?;
        sink.map_or(Ok(()), |sink| sink.finish(&version))?;

        phrase::unkept_labels(&version, &self.labels).into_iter().for_each(print::note);
        version.warnings.iter().for_each(|warning| print::note(format_args!("warning: {warning}")));
        let moved = self.alias.as_ref().map_or(Ok(()), |alias| self.set_alias(&connection.client, alias, &mut version));
        let summary =
            if global.json { phrase::version_json(&version).to_string() } else { phrase::stored(&version, is_new) };
        if self.output.as_deref() == Some(Path::new("-")) {
            print::note(summary);
        } else {
            print::line(summary)?;
        }
        moved
    }

    fn set_alias(&self, client: &Client, alias: &str, version: &mut pb::Version) -> Result<()> {
        let alias = alias.to_owned();
        let request = pb::SetAliasRequest {
            pipeline: self.name.clone(),
            alias: alias.clone(),
            version: version.version.to_string(),
            force: self.force,
        };
        call(client.registry().set_alias(request))?;
        if let Err(place) = version.aliases.binary_search(&alias) {
            version.aliases.insert(place, alias);
        }
        Ok(())
    }
}

/// Runs the use case in this process, which spares the rows their encoding.
fn fit_here(
    owner: &Owner,
    blueprint: Blueprint,
    order: FitOrder,
    rows: impl Iterator<Item = Result<FileRows>> + Send,
    sink: Option<&mut BacklogSink>,
) -> Result<(pb::Version, bool)> {
    let mut fitting = owner.work::<to::FitPipeline>()?.begin(blueprint, order)?;
    prefetch(rows, |rows| fitting.push(rows.batch))?;
    let kept = match sink {
        Some(sink) => fitting.finish_with_features(
            BATCH_CELLS,
            |features: Features| Ok(features.to_batch()),
            |batches| prefetch(batches, |batch| sink.write(&batch)),
        )?,
        None => fitting.finish()?,
    };
    Ok((kept.description.into(), kept.is_new))
}

/// Has a server run it.
fn fit_there(
    client: &Client,
    blueprint: &Blueprint,
    until: Option<Timestamp>,
    FitOrder { pipeline, lineage, .. }: FitOrder,
    rows: impl Iterator<Item = Result<FileRows>> + Send + 'static,
    mut sink: Option<&mut BacklogSink>,
) -> Result<(pb::Version, bool)> {
    let return_features = sink.is_some();
    let first = pb::FitRequest {
        pipeline,
        spec_text: blueprint.spec().to_json().to_string(),
        return_features,
        // The server cannot tell whether the features were written, so it holds a draft until they are.
        draft: return_features,
        source: lineage.source,
        source_fingerprint: lineage.source_fingerprint,
        decimal_comma: lineage.decimal_comma,
        labels: lineage.labels,
        until: until.map(to_timestamp),
        ..Default::default()
    };
    upload(
        messages(first, rows, |batch| pb::FitRequest { batch: Some(batch), ..Default::default() }),
        async |requests| {
            let mut replies = client.fit().fit(requests).await?.into_inner();
            while let Some(reply) = replies.message().await? {
                if let (Some(features), Some(sink)) = (reply.features, &mut sink) {
                    sink.write(&decode_arrow(features.arrow_ipc)?)?;
                }
                if let Some(version) = reply.version {
                    if !return_features {
                        return Ok((version, reply.created));
                    }
                    let draft =
                        pb::PublishDraftRequest { reference: format!("{}@{}", version.pipeline, version.digest) };
                    let published = client.registry().publish_draft(draft).await?.into_inner();
                    return Ok((published.version.unwrap_or_default(), published.created));
                }
            }
            Err(Reason::Unavailable.because("the server ended the fit without a version"))
        },
    )
}
