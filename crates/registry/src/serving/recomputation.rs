//! Recomputes one journalled call from its inputs, and compares the fingerprints.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use fitstore_core::error::{Context, Error, Reason, Result};
use fitstore_core::frame::{Features, header, loose_name};
use fitstore_core::memory::Leased;
use fitstore_core::transform::Plan;

use super::session::read_entities;
use crate::store::journal::{Record, fingerprint_batch, fingerprint_rows};

const PART_CELLS: usize = 1 << 21;

/// The result for one call.
#[derive(Debug)]
pub struct Verdict {
    /// The call's first matching record.
    pub record: Record,
    /// The rows that were recomputed and compared.
    pub rows: u64,
    /// How they differ from the record; `None` if they match.
    pub difference: Option<String>,
}

pub(super) struct Recomputation {
    plan: Option<Arc<Leased<Arc<Plan>>>>,
    expected: Expected,
    verdict: Verdict,
    /// Why the features could not be recomputed.
    failure: Option<Error>,
}

enum Expected {
    /// The records still to be compared, and the features so far of the first, by column. The
    /// inputs may come in other batches than they did then.
    Batches { records: VecDeque<Record>, columns: Vec<Vec<f64>>, total: u64 },
    Entity {
        key: String,
        column: String,
        /// How many times each row's fingerprint is still to be seen.
        fingerprints: HashMap<[u8; 8], u64>,
        total: u64,
    },
}

impl Recomputation {
    pub fn new(plan: Result<Arc<Leased<Arc<Plan>>>>, records: Vec<Record>, entity: Option<&str>) -> Self {
        let record = records[0].clone();
        let expected = match (entity, &record.entities) {
            (Some(key), Some(entities)) => {
                let mut fingerprints = HashMap::new();
                for (_, print) in records.iter().flat_map(|record| record.rows_of(key)) {
                    *fingerprints.entry(print).or_default() += 1;
                }
                let column = entities.column.clone();
                Expected::Entity { key: key.to_owned(), column, total: fingerprints.values().sum(), fingerprints }
            }
            _ => Expected::Batches {
                total: records.iter().map(|record| record.rows).sum(),
                records: records.into(),
                columns: Vec::new(),
            },
        };
        Self {
            failure: plan.as_ref().err().cloned(),
            plan: plan.ok(),
            expected,
            verdict: Verdict { record, rows: 0, difference: None },
        }
    }

    /// About the memory that it takes to compare so many more `rows`.
    fn bytes(&self, rows: usize) -> usize {
        let Some(plan) = &self.plan else { return 0 };
        let gathered = match &self.expected {
            Expected::Batches { columns, .. } => columns.first().map_or(0, Vec::len),
            Expected::Entity { .. } => 0,
        };
        // A record's features are gathered, and then copied to be hashed.
        (rows * plan.input_count() + 2 * (gathered + rows) * plan.names().count()) * size_of::<f64>()
    }

    /// The memory that it holds between batches.
    pub fn held_bytes(&self) -> usize {
        self.bytes(0) / 2
    }

    /// Why the features could not be recomputed, if they could not.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Compares the next `batch`, which follows `rows_before` others. Before each part of it,
    /// `make_room` is told the memory that this will take.
    pub fn push(&mut self, batch: &RecordBatch, rows_before: usize, mut make_room: impl FnMut(usize) -> Result<()>) {
        let (Some(plan), None) = (&self.plan, &self.failure) else { return };
        // A part at a time, since a batch's features can be far larger than the batch.
        let part = (PART_CELLS / plan.names().count()).max(1);
        let compare = |first: usize| {
            let rows = part.min(batch.num_rows() - first);
            make_room(self.bytes(rows))?;
            self.compare(&batch.slice(first, rows)).map_err(|error| error.after_rows(rows_before + first))
        };
        self.failure = (0..batch.num_rows().max(1)).step_by(part).try_for_each(compare).err();
    }

    fn compare(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some(plan) = &self.plan else { return Ok(()) };
        let verdict = &mut self.verdict;
        match &mut self.expected {
            Expected::Batches { records, columns, .. } => {
                let features = plan.transform(batch)?.features;
                verdict.rows += features.rows() as u64;
                let difference = compare_batches(&features, records, columns);
                verdict.difference = verdict.difference.take().or(difference);
            }
            Expected::Entity { key, column, fingerprints, .. } => {
                for print in fingerprint_rows(&plan.transform(&rows_of(batch, column, key)?)?.features) {
                    verdict.rows += 1;
                    match fingerprints.get_mut(&print) {
                        Some(left @ 1..) => *left -= 1,
                        _ => verdict.difference = Some(format!("the features of {key:?} differ from those served")),
                    }
                }
            }
        }
        Ok(())
    }

    pub fn finish(self, damage: Option<&str>) -> Verdict {
        let rows = self.verdict.rows;
        let difference = match (self.failure, self.expected) {
            (Some(error), _) => Some(error.to_string()),
            (_, Expected::Batches { total, .. }) if total != rows => {
                Some(format!("the request had {total} rows, and this input has {rows}"))
            }
            (_, Expected::Entity { key, .. }) if rows == 0 => Some(format!("this input has no row for {key:?}")),
            (_, Expected::Entity { key, total, .. }) if total != rows => {
                Some(format!("the request had {total} rows for {key:?}, and this input has {rows}"))
            }
            _ => self.verdict.difference,
        };
        Verdict { difference: difference.map(|difference| in_doubt(difference, damage)), ..self.verdict }
    }
}

/// Adds to a finding that a lost record could explain it.
pub(super) fn in_doubt(finding: String, damage: Option<&str>) -> String {
    match damage {
        Some(damage) => format!("{finding}, but a record may be lost: {damage}"),
        None => finding,
    }
}

/// Deals `features` out to `records`, and describes the first full one that differs.
fn compare_batches(features: &Features, records: &mut VecDeque<Record>, columns: &mut Vec<Vec<f64>>) -> Option<String> {
    let mut first = 0;
    let mut difference = None;
    columns.resize(features.names().count(), Vec::new());
    while let Some(record) = records.front() {
        let taken = (record.rows as usize - columns[0].len()).min(features.rows() - first);
        columns
            .iter_mut()
            .enumerate()
            .for_each(|(at, column)| column.extend(&features.column(at)[first..first + taken]));
        first += taken;
        if columns[0].len() < record.rows as usize {
            break;
        }
        if fingerprint_batch(&columns.concat()) != record.fingerprint {
            let from = record.first_row + 1;
            let to = record.first_row + record.rows;
            difference.get_or_insert(format!("the features differ from those served, within rows {from} to {to}"));
        }
        columns.fill(Vec::new());
        records.pop_front();
    }
    difference
}

/// The rows whose `column` holds `key`. A batch without that column is taken to be all theirs.
fn rows_of(batch: &RecordBatch, column: &str, key: &str) -> Result<RecordBatch> {
    if !header(batch)?.iter().any(|name| loose_name(name) == loose_name(column)) {
        return Ok(batch.clone());
    }
    let (keys, codes) = read_entities(batch, column)?;
    let wanted = keys.find(key);
    let mask: BooleanArray = codes.into_iter().map(|code| Some(Some(code) == wanted)).collect();
    arrow_select::filter::filter_record_batch(batch, &mask)
        .context(Reason::InvalidData, "cannot select the entity's rows")
}
