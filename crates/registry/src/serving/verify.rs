//! Recomputes a journalled request from its inputs, and compares the fingerprints.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use fitstore_core::error::{Context, Error, Reason, Result};
use fitstore_core::frame::{Features, header, loose_name};
use fitstore_core::memory::{Job, Lease, Leased};
use fitstore_core::transform::Plan;

use super::session::read_entities;
use crate::store::journal::{FIRST_NUMBER, Filter, Record, fingerprint_batch, fingerprint_rows};
use crate::versions::{Reference, Versions};

const PART_CELLS: usize = 1 << 21;

/// A verification in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
///
/// Request ids may repeat, so each call that had the id is checked. Nothing is journalled.
pub struct Verifier {
    job: Job,
    /// That of the features being compared.
    gathered: Lease,
    recomputations: Vec<Recomputation>,
    rows: usize,
    /// Damage in the journal, which may have taken one of the request's records.
    damage: Option<String>,
}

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

struct Recomputation {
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

impl Verifier {
    /// Starts to verify the request `request_id`, or only its rows with a canonical `entity` key.
    pub fn start(versions: &Versions, job: Job, request_id: &str, entity: Option<&str>) -> Result<Self> {
        let filter =
            Filter { request_id: Some(request_id.to_owned()), entity: entity.map(str::to_owned), ..Filter::default() };
        let mut calls: Vec<Vec<Record>> = Vec::new();
        let mut places = HashMap::new();
        let mut next = Some(FIRST_NUMBER);
        let mut damage = None;
        while let Some(from) = next {
            let page = versions.store.journal.search(&filter, from, usize::MAX)?;
            damage = damage.or(page.damage.into_iter().next());
            let mut bytes = 0;
            for record in page.records {
                let record = if entity.is_some() { record } else { Record { entities: None, ..record } };
                bytes += record_bytes(&record);
                let place = *places.entry(record.call).or_insert(calls.len());
                calls.resize_with(calls.len().max(place + 1), Vec::new);
                calls[place].push(record);
            }
            job.need(bytes)?.keep();
            next = page.next;
        }
        if calls.is_empty() {
            let with = entity.map(|key| format!(" with the entity {key:?}")).unwrap_or_default();
            let reason = if damage.is_some() { Reason::Damaged } else { Reason::NotFound };
            let absent = format!("the journal has no request {request_id:?}{with}");
            return Err(reason.because(in_doubt(absent, damage.as_deref())));
        }
        let mut plans = HashMap::new();
        let mut recomputations = Vec::new();
        for records in calls {
            let Record { pipeline, digest, .. } = &records[0];
            let plan = plans.entry(format!("{pipeline}@{digest}")).or_insert_with_key(|reference| {
                versions.plan_for(&job, &versions.resolve(Reference::parse(reference)?)?).map(Arc::new)
            });
            recomputations.push(Recomputation::new(plan.clone(), records, entity));
        }
        Ok(Self { gathered: job.lease(), job, recomputations, rows: 0, damage })
    }
}

/// Roughly the memory that a record holds.
fn record_bytes(record: &Record) -> usize {
    let entities = record.entities.iter().map(|entities| entities.keys.bytes() + size_of_val(&entities.rows[..]));
    let text = [&record.request_id, &record.caller, &record.reference, &record.pipeline].map(String::len);
    size_of_val(record) + entities.chain(text).sum::<usize>()
}

impl Recomputation {
    fn new(plan: Result<Arc<Leased<Arc<Plan>>>>, records: Vec<Record>, entity: Option<&str>) -> Self {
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
    fn held_bytes(&self) -> usize {
        self.bytes(0) / 2
    }
}

impl Verifier {
    /// Takes in the next rows of the request's input.
    pub fn push(&mut self, batch: &RecordBatch) {
        let held: usize = self.recomputations.iter().map(Recomputation::held_bytes).sum();
        for recomputation in self.recomputations.iter_mut().filter(|recomputation| recomputation.failure.is_none()) {
            // A part at a time, since a batch's features can be far larger than the batch.
            let part = recomputation.plan.as_ref().map_or(1, |plan| (PART_CELLS / plan.names().count()).max(1));
            let push = |first: usize| {
                let rows = part.min(batch.num_rows() - first);
                self.job.cancel().check()?;
                self.gathered.resize(0, held + recomputation.bytes(rows))?;
                recomputation.push(&batch.slice(first, rows)).map_err(|error| error.after_rows(self.rows + first))
            };
            recomputation.failure = (0..batch.num_rows().max(1)).step_by(part).try_for_each(push).err();
        }
        self.gathered.try_resize(0, self.recomputations.iter().map(Recomputation::held_bytes).sum());
        self.rows += batch.num_rows();
    }

    /// A verdict for each call. It is an error if no call's features could be recomputed at all.
    pub fn finish(self) -> Result<Vec<Verdict>> {
        // Having had no room says nothing of whether the features match.
        let mut failures = self.recomputations.iter().filter_map(|recomputation| recomputation.failure.as_ref());
        if let Some(error) = failures.find(|error| matches!(error.reason(), Reason::Overloaded | Reason::Cancelled)) {
            return Err(error.clone());
        }
        match self.recomputations.iter().map(|recomputation| recomputation.failure.as_ref()).collect::<Option<Vec<_>>>()
        {
            Some(failures) => Err(failures[0].clone()),
            None => Ok(self
                .recomputations
                .into_iter()
                .map(|recomputation| recomputation.finish(self.damage.as_deref()))
                .collect()),
        }
    }
}

impl Recomputation {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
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

    fn finish(self, damage: Option<&str>) -> Verdict {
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
fn in_doubt(finding: String, damage: Option<&str>) -> String {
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
