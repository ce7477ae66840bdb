//! `show --table`.

use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use clap::Args;
use fitstore_core::error::Result;
use serde_json::{Map, Value, json};

use super::calls::{RUNTIME, call};
use super::connection::Global;
use super::{output, phrase, print};
use crate::files::Metadata;
use crate::grpc::pb;

#[derive(Debug, Args)]
pub(super) struct TableOptions {
    /// List what a step learned for each category of this column
    #[arg(long = "table", value_name = "COLUMN")]
    pub column: Option<String>,
    /// The number of that step, if several read the column
    #[arg(long, value_name = "N", requires = "column", value_parser = clap::value_parser!(u32).range(1..))]
    step: Option<u32>,
    /// Write the table here, in the format of its extension. `-` is standard output, as CSV
    #[arg(short, long, value_name = "FILE", requires = "column")]
    output: Option<PathBuf>,
}

impl TableOptions {
    pub fn run(self, reference: String, global: &Global) -> Result<()> {
        let mut file = self.output.as_deref().map(|path| output::create(Some(path), &[])).transpose()?;
        let column = self.column.unwrap_or_default();
        let request = pb::GetTableRequest { reference, column, step: self.step.unwrap_or(0), arrow: true };
        let connection = global.connect()?;
        let mut replies = call(connection.client.registry().get_table(request))?;
        let mut last = pb::GetTableResponse::default();
        let mut rows = 0;
        while let Some(mut reply) = RUNTIME.block_on(replies.message())? {
            let batch = reply.rows.take().unwrap_or_default().into_rows()?;
            match &mut file {
                Some(file) => file.write(None, &batch, &metadata(&reply))?,
                None if global.json => print_objects(&batch)?,
                None => print_aligned(&batch, (rows == 0).then(|| source(&reply)))?,
            }
            rows += batch.num_rows() as u64;
            last = reply;
        }
        let Some(file) = file else { return Ok(()) };
        output::finish(file, &metadata(&last))?;
        let summary = if global.json {
            let pb::GetTableResponse { pipeline, version, digest, step, kind, .. } = last;
            json!({"pipeline": pipeline, "version": version, "digest": digest, "step": step, "kind": kind, "rows": rows})
                .to_string()
        } else {
            format!("wrote {} from {}", phrase::count(rows, "row"), source(&last))
        };
        if self.output.as_deref() == Some(Path::new("-")) {
            print::note(summary);
            return Ok(());
        }
        print::line(summary)
    }
}

fn source(reply: &pb::GetTableResponse) -> String {
    format!("step {} ({}) of {}", reply.step, reply.kind, phrase::name(&reply.pipeline, reply.version, &reply.digest))
}

fn metadata(reply: &pb::GetTableResponse) -> Metadata {
    let mut metadata = output::metadata(&reply.pipeline, reply.version, &reply.digest);
    metadata.insert("fitstore.step".to_owned(), reply.step.to_string());
    metadata
}

/// The first batch has a `title`.
fn print_aligned(batch: &RecordBatch, title: Option<String>) -> Result<()> {
    title.iter().try_for_each(|title| print::line(format_args!("{title}\n")))?;
    // A class's name keeps its case.
    let heading = |name: &String| {
        let (statistic, class) = name.split_at(name.find('=').unwrap_or(name.len()));
        statistic.to_uppercase() + class
    };
    let header = batch.schema_ref().fields().iter().map(|field| heading(field.name())).filter(|_| title.is_some());
    let word = |cell: Value| if cell.is_null() { "(missing)".to_owned() } else { phrase::value(&cell) };
    print::columns(header, (0..batch.num_rows()).map(|row| cells(batch, row).map(word)))
}

fn print_objects(batch: &RecordBatch) -> Result<()> {
    let names = || batch.schema_ref().fields().iter().map(|field| field.name().clone());
    let object = |row| Value::Object(names().zip(cells(batch, row)).collect::<Map<_, _>>()).to_string();
    let lines: Vec<String> = (0..batch.num_rows()).map(object).collect();
    if lines.is_empty() { Ok(()) } else { print::line(lines.join("\n")) }
}

fn cells(batch: &RecordBatch, row: usize) -> impl Iterator<Item = Value> {
    batch.columns().iter().map(move |column| {
        if let Some(numbers) = column.as_primitive_opt::<Float64Type>() {
            numbers.value(row).into()
        } else if let Some(integers) = column.as_primitive_opt::<Int64Type>() {
            integers.value(row).into()
        } else {
            column.is_valid(row).then(|| column.as_string::<i32>().value(row)).into()
        }
    })
}
