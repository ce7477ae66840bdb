//! A record as it is stored: tagged fields, apart from the type that the rest of fitstore uses.
//!
//! A field can be added under a new tag without a new format. The message is flat, and has only
//! varints and bytes, because a [`block`](super::block) packs each tag as a column.

use fitstore_core::digest::Digest;
use fitstore_core::error::{Context, Error, Reason, Result};
use fitstore_core::frame::Dictionary;
use jiff::Timestamp;
use prost::Message;
use uuid::Uuid;

use super::record::{Entities, Origin, Record, Run};

#[derive(Clone, Message)]
pub(super) struct StoredRecord {
    /// In microseconds from 1970.
    #[prost(int64, tag = "1")]
    pub time: i64,
    #[prost(string, tag = "2")]
    pub request_id: String,
    #[prost(string, tag = "3")]
    caller: String,
    #[prost(string, tag = "4")]
    reference: String,
    #[prost(string, tag = "5")]
    pub pipeline: String,
    #[prost(uint64, tag = "6")]
    pub version: u64,
    #[prost(bytes = "vec", tag = "7")]
    digest: Vec<u8>,
    #[prost(uint64, tag = "8")]
    call: u64,
    #[prost(uint64, tag = "9")]
    first_row: u64,
    #[prost(uint64, tag = "10")]
    rows: u64,
    #[prost(bytes = "vec", tag = "11")]
    fingerprint: Vec<u8>,
    #[prost(string, optional, tag = "12")]
    entity_column: Option<String>,
    /// The distinct keys, the blank one aside, end to end; and the length of each.
    #[prost(string, tag = "13")]
    entity_text: String,
    #[prost(uint32, repeated, tag = "14")]
    entity_lengths: Vec<u32>,
    /// Each row's key, from 1, or 0 for the blank one; and eight bytes for each row.
    #[prost(uint32, repeated, tag = "15")]
    entity_codes: Vec<u32>,
    #[prost(bytes = "vec", tag = "16")]
    entity_fingerprints: Vec<u8>,
    /// An [`Origin`], unless the follower is empty.
    #[prost(bytes = "vec", tag = "17")]
    origin_follower: Vec<u8>,
    #[prost(uint64, tag = "18")]
    origin_run: u64,
    #[prost(uint64, tag = "19")]
    origin_number: u64,
}

impl StoredRecord {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).context(Reason::Damaged, "cannot read a journal record")
    }

    pub fn digest(&self) -> Result<Digest> {
        self.digest[..].try_into().map(Digest::from_bytes).map_err(|_| malformed())
    }

    pub fn origin(&self) -> Option<Origin> {
        let run = Run { follower: Uuid::from_slice(&self.origin_follower).ok()?, id: self.origin_run };
        Some(Origin { run, number: self.origin_number })
    }

    pub fn set_origin(&mut self, origin: Origin) {
        self.origin_follower = origin.run.follower.as_bytes().to_vec();
        self.origin_run = origin.run.id;
        self.origin_number = origin.number;
    }

    pub fn entity_keys(&self) -> impl Iterator<Item = &str> {
        self.entity_lengths.iter().scan(self.entity_text.as_str(), |rest, &length| {
            let key;
            (key, *rest) = rest.split_at_checked(length as usize)?;
            Some(key)
        })
    }

    pub fn into_record(mut self, number: u64) -> Result<Record> {
        let entities = |column| {
            let rows = self.entity_codes.iter().copied().zip(self.entity_fingerprints.as_chunks().0.iter().copied());
            Ok::<_, Error>(Entities { column, keys: Dictionary::of(self.entity_keys())?, rows: rows.collect() })
        };
        let entities = self.entity_column.clone().map(entities).transpose()?;
        Ok(Record {
            number,
            time: Timestamp::from_microsecond(self.time).map_err(|_| malformed())?,
            digest: self.digest()?,
            origin: self.origin(),
            fingerprint: std::mem::take(&mut self.fingerprint).try_into().map_err(|_| malformed())?,
            request_id: self.request_id,
            caller: self.caller,
            reference: self.reference,
            pipeline: self.pipeline,
            version: self.version,
            call: self.call,
            first_row: self.first_row,
            rows: self.rows,
            entities,
        })
    }
}

impl From<Record> for StoredRecord {
    fn from(record: Record) -> Self {
        let mut stored = Self {
            time: record.time.as_microsecond(),
            request_id: record.request_id,
            caller: record.caller,
            reference: record.reference,
            pipeline: record.pipeline,
            version: record.version,
            digest: record.digest.as_bytes().to_vec(),
            call: record.call,
            first_row: record.first_row,
            rows: record.rows,
            fingerprint: record.fingerprint.to_vec(),
            ..Self::default()
        };
        if let Some(Entities { column, keys, rows }) = record.entities {
            stored.entity_column = Some(column);
            stored.entity_text = keys.keys().collect();
            stored.entity_lengths = keys.keys().skip(1).map(|key| key.len() as u32).collect();
            stored.entity_codes = rows.iter().map(|&(code, _)| code).collect();
            stored.entity_fingerprints = rows.into_iter().map(|(_, print)| print).collect::<Vec<_>>().into_flattened();
        }
        record.origin.into_iter().for_each(|origin| stored.set_origin(origin));
        stored
    }
}

fn malformed() -> Error {
    Reason::Damaged.because("a journal record is malformed")
}
