//! What a segment's records span, which is often all that a search or retention needs to know.

use std::collections::{BTreeMap, BTreeSet};

use fitstore_core::digest::Digest;
use fitstore_core::error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::numbers::NumberSet;
use super::record::Run;
use super::stored::StoredRecord;

/// A version that has answered a request.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Answerer {
    /// Its pipeline.
    pub pipeline: String,
    /// Its number; zero for a draft.
    pub version: u64,
    /// Its digest.
    pub digest: Digest,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Outline {
    /// The records that are there.
    pub numbers: NumberSet,
    /// The earliest and latest, in microseconds.
    pub times: Option<(i64, i64)>,
    pub answerers: BTreeSet<Answerer>,
    /// For each follower's run, the number after that of its last record here.
    pub received: BTreeMap<Run, u64>,
}

impl Outline {
    pub fn add(&mut self, number: u64, record: StoredRecord) -> Result<()> {
        self.numbers.add(number..number + 1);
        let (first, last) = self.times.unwrap_or((record.time, record.time));
        self.times = Some((first.min(record.time), last.max(record.time)));
        self.received.extend(record.origin().map(|origin| (origin.run, origin.number + 1)));
        self.answerers.insert(Answerer {
            digest: record.digest()?,
            pipeline: record.pipeline,
            version: record.version,
        });
        Ok(())
    }

    /// Whether every record is older than `time`.
    pub fn ends_before(&self, time: Timestamp) -> bool {
        self.times.is_none_or(|(_, last)| last < time.as_microsecond())
    }
}
