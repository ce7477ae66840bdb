//! `transform`.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use clap::Args;
use fitstore_core::error::Result;
use fitstore_core::frame::ValueType;
use fitstore_core::transform::Misses;

use super::calls::upload;
use super::connection::Global;
use super::input::{self, InputFile};
use super::messages::{encode, in_parts};
use super::misses::MissTotals;
use super::output::{self, BATCH_CELLS};
use super::progress::ProgressMeter;
use super::{phrase, print};
use crate::files::{FileRows, Metadata, Output, Wanted, prefetch};
use crate::grpc::{Client, decode_arrow, json, pb};
use crate::service::{Owner, TransformOrder, to};

#[derive(Debug, Args)]
pub(super) struct TransformCommand {
    /// The version to use
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    input: InputFile,
    /// Write here, in the format of its extension, and not to standard output as CSV
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Input columns to copy to the output, before the features
    #[arg(long, value_delimiter = ',', value_name = "COLS")]
    keep: Vec<String>,
    /// The id to journal [default: a new one]
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Journal this column's key and a fingerprint for each row, so that one row can be verified alone
    #[arg(long, value_name = "COL")]
    entity: Option<String>,
    /// Fail unless the version has this digest
    #[arg(long, value_name = "DIGEST")]
    expect_digest: Option<String>,
    /// Leave these rows out of the split `traffic`, as a backtest should. They are still journalled
    #[arg(long)]
    no_traffic: bool,
}

/// One answered batch.
struct Answer {
    kept: Option<RecordBatch>,
    features: RecordBatch,
    receipt: pb::Receipt,
    misses: Misses,
    stale_by: u32,
}

/// Writes answers, and totals them.
struct AnswerSink {
    output: Output,
    receipt: pb::Receipt,
    rows: u64,
    misses: MissTotals,
    stale_by: u32,
}

impl TransformCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let data = self.input.open()?;
        let output = output::create(self.output.as_deref(), &[&self.input.data])?;
        let connection = global.connect()?;
        let version = connection.signature(&self.reference)?;
        if version.source_fingerprint == data.fingerprint()? {
            print::note(format_args!(
                "note: {} is the file that {}@{} was trained on. Served target encodings have seen these rows' labels, \
                 so take training features from `fitstore fit -o`",
                data.name(),
                version.pipeline,
                version.version
            ));
        }

        let mut wanted = Wanted { kept: self.keep, ..input::wanted_by(&version) };
        wanted.required.extend(self.entity.iter().map(|column| (column.clone(), ValueType::Category)));
        let progress = ProgressMeter::new();
        let part = BATCH_CELLS / version.features.len().max(1);
        let rows = in_parts(self.input.rows(&data, &wanted, &progress)?, move |_| part);
        let order = TransformOrder {
            reference: self.reference,
            request_id: self.request_id.unwrap_or_default(),
            expected_digest: self.expect_digest.unwrap_or_default(),
            entity_column: self.entity.unwrap_or_default(),
            no_traffic: self.no_traffic,
        };
        let to_stdout = self.output.is_none_or(|path| path == Path::new("-"));
        if to_stdout && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            progress.clear();
        }
        let mut sink =
            AnswerSink { output, receipt: pb::Receipt::default(), rows: 0, misses: MissTotals::default(), stale_by: 0 };
        let transformed = match &connection.owner {
            Some(owner) => transform_here(owner, order, rows, &mut sink),
            None => transform_there(&connection.client, order, rows, &mut sink),
        };
        progress.clear();
        transformed?;

        let summary = if global.json { sink.json() } else { sink.summary(&version) };
        output::finish(sink.output, &metadata(&sink.receipt))?;
        if to_stdout {
            print::note(summary);
            return Ok(());
        }
        print::line(summary)
    }
}

/// Runs the use case in this process, which spares the rows their encoding.
fn transform_here(
    owner: &Owner,
    order: TransformOrder,
    rows: impl Iterator<Item = Result<FileRows>> + Send,
    sink: &mut AnswerSink,
) -> Result<()> {
    let mut transforming = owner.work::<to::TransformRows>()?.begin(order)?;
    let answer = move |rows: Result<FileRows>| {
        let FileRows { batch, kept, .. } = rows?;
        let served = transforming.answer_here(&batch)?;
        Ok(Answer {
            kept,
            features: served.features.to_batch(),
            receipt: (&transforming).into(),
            misses: served.misses,
            stale_by: served.stale_by.unsigned_abs(),
        })
    };
    // What was answered before an error is in the journal too, and must reach the disk.
    let written = prefetch(rows.map(answer), |answer| sink.write(answer));
    written.and(owner.close())
}

/// Has a server run it.
fn transform_there(
    client: &Client,
    order: TransformOrder,
    rows: impl Iterator<Item = Result<FileRows>> + Send + 'static,
    sink: &mut AnswerSink,
) -> Result<()> {
    let TransformOrder { reference, request_id, expected_digest, entity_column, no_traffic } = order;
    let mut first = Some(pb::TransformStreamRequest {
        reference,
        request_id,
        expected_digest,
        entity_column,
        no_traffic,
        batch: None,
    });
    let (send_kept, kept) = crossbeam_channel::unbounded();
    let message = move |(rows, batch): (FileRows, pb::Batch)| {
        send_kept.send(rows.kept).ok();
        pb::TransformStreamRequest { batch: Some(batch), ..first.take().unwrap_or_default() }
    };
    upload(encode(rows).scan(message, |message, encoded| Some(encoded.map(message))), async |requests| {
        let mut replies = client.transform().transform_stream(requests).await?.into_inner();
        while let Some(reply) = replies.message().await? {
            sink.write(Answer {
                kept: kept.try_recv().ok().flatten(),
                features: decode_arrow(reply.features.unwrap_or_default().arrow_ipc)?,
                receipt: reply.receipt.unwrap_or_default(),
                stale_by: reply.stale_by,
                misses: Misses {
                    unseen: reply.unseen.into_iter().map(Into::into).collect(),
                    respelled: reply.respelled.into_iter().map(|count| (count.column, count.rows)).collect(),
                },
            })?;
        }
        Ok(())
    })
}

impl AnswerSink {
    fn write(&mut self, answer: Answer) -> Result<()> {
        self.output.write(answer.kept.as_ref(), &answer.features, &metadata(&answer.receipt))?;
        self.receipt = answer.receipt;
        self.rows += answer.features.num_rows() as u64;
        self.misses.add(answer.misses);
        self.stale_by = self.stale_by.max(answer.stale_by);
        Ok(())
    }

    fn json(&self) -> String {
        let mut value = json::to_json(&self.receipt);
        value["rows"] = self.rows.into();
        value["stale_by"] = self.stale_by.into();
        for (name, totals) in serde_json::json!(self.misses).as_object().into_iter().flatten() {
            value[name] = totals.clone();
        }
        value.to_string()
    }

    fn summary(&self, version: &pb::GetSignatureResponse) -> String {
        let pb::Receipt { request_id, pipeline, version: number, digest } = &self.receipt;
        let rows = phrase::count(self.rows, "row");
        let name = phrase::name(pipeline, *number, digest);
        let mut lines = vec![format!("transformed {rows} with {name} as request {}", print::harmless(request_id))];
        lines.extend(self.misses.lines());
        if self.stale_by > 0 {
            let periods = phrase::count(self.stale_by.into(), "period");
            lines.push(format!("The windows are stale by {periods}. `fitstore update` gives them newer rows."));
        }
        lines.extend(
            (!version.labels_used.is_empty())
                .then(|| format!("The version {}.", phrase::used_labels(&version.labels_used))),
        );
        lines.join("\n")
    }
}

fn metadata(receipt: &pb::Receipt) -> Metadata {
    let mut metadata = output::metadata(&receipt.pipeline, receipt.version, &receipt.digest);
    metadata.insert("fitstore.request_id".to_owned(), receipt.request_id.clone());
    metadata
}
