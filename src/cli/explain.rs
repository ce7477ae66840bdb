//! `explain`.

use std::num::NonZeroUsize;

use clap::Args;
use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::{ColumnSet, header};
use serde_json::Value;

use super::calls::call;
use super::connection::Global;
use super::input::{self, InputFile};
use super::messages::encode;
use super::progress::ProgressMeter;
use super::{phrase, print};
use crate::files::{FileRows, Wanted};
use crate::grpc::{json, pb};

#[derive(Debug, Args)]
pub(super) struct ExplainCommand {
    /// The version
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    input: InputFile,
    /// The row to trace, from 1 and without the header
    #[arg(long, default_value = "1", value_name = "N")]
    row: NonZeroUsize,
}

impl ExplainCommand {
    pub fn run(self, global: &Global) -> Result<()> {
        let data = self.input.open()?;
        let connection = global.connect()?;
        let wanted = input::wanted_by(&connection.signature(&self.reference)?);
        let rows_before = self.row.get() - 1;
        let progress = ProgressMeter::new();
        let row = find_row(self.input.rows(&data, &wanted, &progress)?, &wanted, rows_before);
        progress.clear();
        let batch = encode([row].into_iter()).next().transpose()?.map(|(_, batch)| batch);
        let request = pb::ExplainRequest { reference: self.reference, batch, rows_before: rows_before as u64 };
        let reply = call(connection.client.transform().explain(request))?;
        if global.json {
            return print::json(&reply);
        }
        print::line(format_args!("row {} through {}@{} ({})", self.row, reply.pipeline, reply.version, reply.digest))?;
        if !reply.labels_used.is_empty() {
            print::line(format_args!("The version {}.", phrase::used_labels(&reply.labels_used)))?;
        }
        print::line("")?;
        print::table(
            ["FEATURE", "STEP", "COLUMN", "INPUT", "STATISTICS", "OUTPUT"],
            reply.features.iter().flat_map(trace_rows),
        )
    }
}

/// The row that has `rows_before` others before it.
fn find_row(all: impl Iterator<Item = Result<FileRows>>, wanted: &Wanted, rows_before: usize) -> Result<FileRows> {
    let mut seen = 0;
    let mut columns = ColumnSet::default();
    wanted.required.iter().for_each(|(name, _)| _ = columns.add(name));
    for rows in all {
        let rows = rows?;
        // A text file that lacks a column is read as having no rows, which must not be the error.
        columns.locate(&header(&rows.batch)?)?;
        if rows_before - seen < rows.batch.num_rows() {
            return Ok(FileRows { batch: rows.batch.slice(rows_before - seen, 1), ..rows });
        }
        seen += rows.batch.num_rows();
    }
    Err(Reason::InvalidRequest.because(format_args!("there is no row {}; the input has {seen}", rows_before + 1)))
}

fn trace_rows(feature: &pb::FeatureTrace) -> impl Iterator<Item = [String; 6]> {
    let cell = |value: &Value| if value.is_null() { "missing".to_owned() } else { phrase::value(value) };
    feature.steps.iter().enumerate().map(move |(place, step)| {
        let name = if place == 0 { feature.name.clone() } else { String::new() };
        let fields = json::to_json(step);
        [
            name,
            format!("{} {}", step.step, step.kind),
            step.column.clone(),
            cell(&fields["input"]),
            phrase::value(&fields["statistics"]),
            cell(&fields["output"]),
        ]
    })
}
