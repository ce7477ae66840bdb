//! What the journal keeps of a transform. It never holds an input value.

use fitstore_core::digest::Digest;
use fitstore_core::frame::{Code, Dictionary, Features};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use twox_hash::{XxHash3_64, XxHash3_128};
use uuid::Uuid;

/// One answered batch.
#[derive(Debug, Clone)]
pub struct Record {
    /// Its place in this journal, from 1. The journal gives it as the record is added.
    pub number: u64,
    /// When it was answered.
    pub time: Timestamp,
    /// The caller's id for the request, or one made for it.
    pub request_id: String,
    /// Who asked.
    pub caller: String,
    /// The reference as it was asked for.
    pub reference: String,
    /// The pipeline that answered.
    pub pipeline: String,
    /// The version that answered; zero for a draft.
    pub version: u64,
    /// That version's digest.
    pub digest: Digest,
    /// Shared by the batches of one stream, and tells apart calls that reuse a request id.
    pub call: u64,
    /// How many rows the stream had before this batch.
    pub first_row: u64,
    /// How many rows the batch had.
    pub rows: u64,
    /// See [`fingerprint_batch`].
    pub fingerprint: [u8; 16],
    /// Each row's key, if the caller named a column of them.
    pub entities: Option<Entities>,
    /// Set for a record that a follower wrote.
    pub origin: Option<Origin>,
}

/// One process's time with a follower's store. Copies of that store share only the runs that they
/// were copied with, so their later records are never taken for each other's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    /// The follower's store.
    pub follower: Uuid,
    /// Chosen at random.
    pub id: u64,
}

/// Where a forwarded record came from. Because the record itself says so, a hub always knows
/// exactly how much of each run it has, however it last stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The run that wrote it.
    pub run: Run,
    /// It rises within the run: the record's number on the follower or, from format 1, its offset.
    pub number: u64,
}

/// The entity key and the fingerprint of each row in a batch.
#[derive(Debug, Clone)]
pub struct Entities {
    /// The input column that held the keys.
    pub column: String,
    /// The distinct keys.
    pub keys: Dictionary,
    /// Each row's key, and its [`fingerprint_rows`].
    pub rows: Vec<(Code, [u8; 8])>,
}

impl Record {
    /// The place in the batch and the fingerprint of each row with this canonical entity `key`.
    pub fn rows_of(&self, key: &str) -> impl Iterator<Item = (u64, [u8; 8])> {
        let found = self.entities.as_ref().and_then(|entities| Some((entities, entities.keys.find(key)?)));
        found.into_iter().flat_map(|(entities, wanted)| {
            (0..)
                .zip(&entities.rows)
                .filter(move |(_, (code, _))| *code == wanted)
                .map(|(row, &(_, print))| (row, print))
        })
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "fingerprints hash floats as they lie in memory");

/// XXH3-128 of a batch's features, one column after another.
pub fn fingerprint_batch(column_major: &[f64]) -> [u8; 16] {
    XxHash3_128::oneshot(bytemuck::cast_slice(column_major)).to_be_bytes()
}

/// XXH3-64 of each row's features.
pub fn fingerprint_rows(features: &Features) -> Vec<[u8; 8]> {
    let matrix = features.row_major();
    matrix
        .chunks_exact(features.names().count())
        .map(|row| XxHash3_64::oneshot(bytemuck::cast_slice(row)).to_be_bytes())
        .collect()
}
