//! Finds the calls that had a request id, and has each recomputed.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fitstore_core::error::{Reason, Result};
use fitstore_core::memory::{Job, Lease};

use super::recomputation::{Recomputation, Verdict, in_doubt};
use crate::store::journal::{FIRST_NUMBER, Filter, Record};
use crate::versions::{Reference, Versions};

/// A verification in progress: [`push`](Self::push) every batch, then [`finish`](Self::finish).
///
/// Request ids may repeat, so each call that had the id is checked. Nothing is journalled.
pub struct Verifier {
    job: Job,
    /// That of the features being compared.
    gathered: Lease,
    /// What the recomputations hold of it between batches.
    held_bytes: usize,
    recomputations: Vec<Recomputation>,
    rows: usize,
    /// Damage in the journal, which may have taken one of the request's records.
    damage: Option<String>,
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
        Ok(Self { gathered: job.lease(), held_bytes: 0, job, recomputations, rows: 0, damage })
    }

    /// Takes in the next rows of the request's input.
    pub fn push(&mut self, batch: &RecordBatch) {
        for recomputation in &mut self.recomputations {
            let others = self.held_bytes - recomputation.held_bytes();
            recomputation.push(batch, self.rows, |bytes| {
                self.job.cancel().check()?;
                self.gathered.resize(0, others + bytes)
            });
            self.held_bytes = others + recomputation.held_bytes();
        }
        self.gathered.try_resize(0, self.held_bytes);
        self.rows += batch.num_rows();
    }

    /// A verdict for each call. It is an error if no call's features could be recomputed at all.
    pub fn finish(self) -> Result<Vec<Verdict>> {
        // Having had no room says nothing of whether the features match.
        let mut failures = self.recomputations.iter().filter_map(Recomputation::failure);
        if let Some(error) = failures.find(|error| matches!(error.reason(), Reason::Overloaded | Reason::Cancelled)) {
            return Err(error.clone());
        }
        match self.recomputations.iter().map(Recomputation::failure).collect::<Option<Vec<_>>>() {
            Some(failures) => Err(failures[0].clone()),
            None => Ok(self
                .recomputations
                .into_iter()
                .map(|recomputation| recomputation.finish(self.damage.as_deref()))
                .collect()),
        }
    }
}

/// Roughly the memory that a record holds.
fn record_bytes(record: &Record) -> usize {
    let entities = record.entities.iter().map(|entities| entities.keys.bytes() + size_of_val(&entities.rows[..]));
    let text = [&record.request_id, &record.caller, &record.reference, &record.pipeline].map(String::len);
    size_of_val(record) + entities.chain(text).sum::<usize>()
}
