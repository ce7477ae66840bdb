//! Answers transforms: compute, write the journal, then reply.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use fitstore_core::digest::Digest;
use fitstore_core::error::{Reason, Result};
use fitstore_core::frame::{Code, ColumnSet, Dictionary, Features, Missing, header, read_categories};
use fitstore_core::limits;
use fitstore_core::stats::Period;
use fitstore_core::transform::{Misses, Plan, Transformed};
use jiff::Timestamp;
use uuid::Uuid;

use crate::splits::Traffic;
use crate::store::journal::{Entities, Record, fingerprint_batch, fingerprint_rows};
use crate::versions::{Reference, Version, check_digits};

/// The next call's id. Ids start at random, so that no two processes share one, and then count, so
/// that they take no room in a packed journal.
static NEXT_CALL: LazyLock<AtomicU64> = LazyLock::new(|| Uuid::now_v7().as_u64_pair().1.into());

/// What a caller asks for, once for a whole call or stream. Blank text means not given.
#[derive(Debug, Clone, Default)]
pub struct Call {
    /// The version to use.
    pub reference: String,
    /// The id to journal. One is made if it is blank.
    pub request_id: String,
    /// The digest that the version, or the fit that it is an update of, must have. Its first digits will do.
    pub expected_digest: String,
    /// The input column whose keys are journalled with each row's fingerprint.
    pub entity_column: String,
    /// Whether to leave the rows out of the split `traffic`. They are journalled all the same.
    pub no_traffic: bool,
    /// Who is asking.
    pub caller: String,
}

/// One call or stream, which uses one version however aliases move.
pub struct Session {
    /// It leads to the versions and the journal too, so that a call counts one reference and not three.
    traffic: Arc<Traffic>,
    version: Arc<Version>,
    /// Held from first use, so that a stream outlasts its version's deletion.
    plan: Option<Arc<Plan>>,
    call: Call,
    id: u64,
    rows: usize,
}

/// One answered batch.
#[derive(Debug)]
pub struct Served {
    /// The features.
    pub features: Features,
    /// The cells that were unseen or respelled.
    pub misses: Misses,
    /// See [`Transformed::stale_by`].
    pub stale_by: Period,
}

impl Session {
    pub(crate) fn begin(traffic: Arc<Traffic>, mut call: Call) -> Result<Self> {
        limits::REQUEST_ID_BYTES.check(call.request_id.len())?;
        let version = traffic.versions.resolve(Reference::parse(&call.reference)?)?;
        let expected = &call.expected_digest;
        let record = &version.record;
        // An update has the features of the fit that it descends from, and serves the same model.
        let is_known_by = |digits| {
            record.digest.starts_with(digits) || record.predecessor().is_some_and(|it| it.origin.starts_with(digits))
        };
        if !expected.is_empty() && !is_known_by(check_digits(expected.trim_start_matches(Digest::PREFIX))?) {
            return Err(Reason::DigestMismatch
                .because(format_args!(
                    "{} is {record} with the digest {}, not {expected}",
                    call.reference, record.digest
                ))
                .remedy("Ask for the version that the model was trained on"));
        }
        if call.request_id.is_empty() {
            call.request_id = Uuid::now_v7().hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned();
        }
        let plan = version.loaded_plan();
        let id = NEXT_CALL.fetch_add(1, Relaxed);
        Ok(Self { traffic, version, plan, call, id, rows: 0 })
    }

    /// The version in use.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// The request id, the caller's or the one made for it.
    pub fn request_id(&self) -> &str {
        &self.call.request_id
    }

    /// Whether the plan is in memory, so that nothing below reads the disk.
    pub fn is_ready(&self) -> bool {
        self.plan.is_some()
    }

    /// The version's plan.
    pub fn plan(&mut self) -> Result<Arc<Plan>> {
        self.traffic.versions.touch(&self.version);
        match &self.plan {
            Some(plan) => Ok(plan.clone()),
            None => Ok(self.plan.insert(self.traffic.versions.plan(&self.version)?).clone()),
        }
    }

    /// Transforms the next batch. If its record cannot be written, it fails.
    pub fn transform(&mut self, batch: &RecordBatch) -> Result<Served> {
        let plan = self.plan()?;
        let record = &self.version.record;
        let _span = tracing::debug_span!("transform", request_id = self.call.request_id, version = %record).entered();
        let numbered = |error: fitstore_core::error::Error| error.after_rows(self.rows);
        let Transformed { features, misses, stale_by, inputs } = plan.transform(batch).map_err(numbered)?;
        let entities = self.entities(batch, &features).map_err(numbered)?;
        let time = Timestamp::now();
        self.traffic.versions.store.journal.append(Record {
            number: 0,
            time,
            request_id: self.call.request_id.clone(),
            caller: self.call.caller.clone(),
            reference: self.call.reference.clone(),
            pipeline: record.pipeline.clone(),
            version: record.number,
            digest: record.digest,
            call: self.id,
            first_row: self.rows as u64,
            rows: features.rows() as u64,
            fingerprint: fingerprint_batch(features.column_major()),
            entities,
            origin: None,
        })?;
        if !self.call.no_traffic && !self.version.is_draft() && features.rows() > 0 {
            self.traffic.offer(self.version.clone(), plan, time, inputs);
        }
        self.rows += features.rows();
        self.version.usage.note(features.rows(), time, stale_by);
        tracing::debug!(rows = features.rows(), "answered");
        Ok(Served { features, misses, stale_by })
    }

    fn entities(&self, batch: &RecordBatch, features: &Features) -> Result<Option<Entities>> {
        let column = &self.call.entity_column;
        if column.is_empty() {
            return Ok(None);
        }
        let (keys, codes) = read_entities(batch, column)?;
        Ok(Some(Entities {
            column: column.clone(),
            keys,
            rows: codes.into_iter().zip(fingerprint_rows(features)).collect(),
        }))
    }
}

/// A batch's entity keys, spelled as categories are, so that 7 and "7" are one customer.
pub(super) fn read_entities(batch: &RecordBatch, column: &str) -> Result<(Dictionary, Vec<Code>)> {
    let cells = batch.column(ColumnSet::locate_one(column, &header(batch)?)?);
    let mut keys = Dictionary::default();
    let codes = read_categories(cells, &Missing::default(), &mut &mut keys).map_err(|error| error.in_column(column))?;
    Ok((keys, codes))
}

/// The caller that a command is recorded as when it holds the store itself.
pub fn local_caller() -> String {
    format!("local:uid={}", rustix::process::getuid().as_raw())
}
