//! A sheet's batches.

use std::panic::resume_unwind;
use std::thread::JoinHandle;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field};
use crossbeam_channel::Receiver;
use fitstore_core::error::{Context, Reason, Result};

use super::cell::SheetCell;
use super::column::ColumnType;
use super::table::SheetTable;
use super::workbook::{SheetRow, Workbook};
use crate::files::source::{Batches, Part, ReadOptions, Skipped, Wanted, batch_of, batch_rows};

/// A batch ends once its cells take this much.
const BATCH_BYTES: usize = 32 << 20;

/// A batch, and the [typed cells](Batches::typed_cells) of each column.
type SheetBatch = (RecordBatch, Vec<Option<BooleanArray>>);

/// A sheet's rows borrow from their workbook, so a thread holds both and sends the batches here.
pub(in crate::files) struct Sheet {
    batches: Receiver<SheetBatch>,
    thread: Option<JoinHandle<Result<()>>>,
    typed: Vec<Option<BooleanArray>>,
    skipped: Skipped,
    rows: usize,
    read: usize,
}

/// A wanted column.
struct Selected {
    place: usize,
    /// Only its name counts.
    field: Field,
    kind: ColumnType,
}

impl Sheet {
    pub fn open(part: &Part, wanted: &Wanted, options: &ReadOptions) -> Result<Self> {
        let mut workbook = Workbook::open(part, options.sheet.as_deref())?;
        let table = SheetTable::find(&mut workbook, wanted, options)?;
        let survey = table.survey(&mut workbook, options)?;
        let select = |place: usize| {
            let field = Field::new(&table.names()[place], DataType::Null, true);
            Selected { place, field, kind: survey.types[place] }
        };
        let columns: Vec<_> = wanted.select(table.names()).into_iter().map(select).collect();
        let sheets = if options.sheet.is_none() { workbook.others.clone() } else { Vec::new() };
        let rows = survey.rows;
        let (sender, batches) = crossbeam_channel::bounded(0);
        let send = move |batch| sender.send(batch).context(Reason::Cancelled, "the rows are no longer wanted");
        let thread = std::thread::spawn(move || read(&mut workbook, &table, rows, &columns, send));
        let skipped = Skipped { sheets, ..survey.skipped };
        Ok(Self { batches, thread: Some(thread), typed: Vec::new(), skipped, rows, read: 0 })
    }
}

impl Batches for Sheet {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Ok((batch, typed)) = self.batches.recv() else {
            let ended = self.thread.take().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            return ended.transpose().map(|_| None);
        };
        self.typed = typed;
        self.read += batch.num_rows();
        Ok(Some(batch))
    }

    fn progress(&self) -> f64 {
        self.read as f64 / self.rows.max(1) as f64
    }

    fn skipped(&self) -> Skipped {
        self.skipped.clone()
    }

    fn typed_cells(&self, column: usize) -> Option<&BooleanArray> {
        self.typed[column].as_ref()
    }
}

/// Sends the `columns` of a table's first `rows`.
fn read(
    workbook: &mut Workbook,
    table: &SheetTable,
    rows: usize,
    columns: &[Selected],
    send: impl Fn(SheetBatch) -> Result<()>,
) -> Result<()> {
    let mut held = Vec::new();
    let mut bytes = 0;
    let mut sent = 0;
    table.for_each_row(workbook, rows, |mut row| {
        if held.len() == batch_rows(columns.len()) || bytes > BATCH_BYTES {
            send(batch(&held, columns).map_err(|error| error.after_rows(sent))?)?;
            sent += std::mem::take(&mut held).len();
            bytes = 0;
        }
        row.cells.retain(|(at, _)| columns.binary_search_by_key(at, |column| column.place).is_ok());
        row.cells.shrink_to_fit();
        bytes += row.bytes();
        held.push(row);
        Ok(())
    })?;
    send(batch(&held, columns).map_err(|error| error.after_rows(sent))?)
}

fn batch(rows: &[SheetRow<'_>], columns: &[Selected]) -> Result<SheetBatch> {
    let mut arrays = Vec::new();
    let mut typed = Vec::new();
    for Selected { place, field, kind } in columns {
        let cells: Vec<_> = rows.iter().map(|row| row.get(*place).cloned()).collect();
        if let Some(row) = cells.iter().position(|cell| matches!(cell, Some(SheetCell::Uncomputed))) {
            return Err(Reason::InvalidValue
                .because("the cell holds a formula without its result")
                .in_column(field.name())
                .at_row(row)
                .remedy("Open the workbook in a spreadsheet, and save it"));
        }
        arrays.push((field, kind.array(&cells)));
        typed.push(kind.typed_cells(&cells));
    }
    Ok((batch_of(arrays.into_iter()).context(Reason::InvalidData, "cannot read the sheet")?, typed))
}
