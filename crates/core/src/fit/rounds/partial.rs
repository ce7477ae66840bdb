//! What partitions send to be merged, and the checks that each is counted once.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::error::{Reason, Result};
use crate::fit::folds::ROW_HASH;
use crate::format::Format;
use crate::stats::Summaries;

const PARTIAL: Format = Format { name: "partial", magic: *b"FITSTORE.PRT", number: 2 };

/// What some partitions contributed to one round.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial {
    /// Identifies the spec and the round, or the fit being observed.
    pub(crate) round: Digest,
    pub(crate) partitions: BTreeSet<u64>,
    pub(crate) tally: Tally,
    pub(crate) summaries: Summaries,
}

/// Enough of some rows to notice if they change. Rows with other hashes would change folds, and be
/// encoded with their own labels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    rows: u64,
    /// The sum of each [`ROW_HASH`]'s upper half, which Spark too can add up without overflow.
    checksum: i64,
}

impl Tally {
    pub(super) fn of(batch: &RecordBatch) -> Self {
        let hashes = batch.column_by_name(ROW_HASH).and_then(|hashes| hashes.as_primitive_opt::<Int64Type>());
        let checksum = hashes.map_or(0, |hashes| hashes.values().iter().map(|hash| hash >> 32).sum());
        Self { rows: batch.num_rows() as u64, checksum }
    }

    pub(super) fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.checksum = self.checksum.wrapping_add(more.checksum);
    }
}

impl Partial {
    /// The form that it travels in.
    pub fn to_bytes(&self) -> Vec<u8> {
        PARTIAL.encode(self)
    }

    /// Reads that form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        PARTIAL.decode(bytes)
    }

    /// The total of `partials` without its summaries, and theirs in order. One from another round
    /// is an error, and a repeated one counts once.
    pub(crate) fn gather(round: Digest, mut partials: Vec<Self>) -> Result<(Self, Vec<Summaries>)> {
        partials.sort_by_key(|partial| (partial.partitions.first().copied(), Reverse(partial.partitions.len())));
        let mut total =
            Self { round, partitions: BTreeSet::new(), tally: Tally::default(), summaries: Summaries::new() };
        let mut parts = Vec::new();
        for partial in partials {
            if partial.round != round {
                return Err(
                    Reason::InvalidRequest.because("some partial statistics are from another spec, round or version")
                );
            } else if partial.partitions.is_disjoint(&total.partitions) {
                total.partitions.extend(partial.partitions);
                total.tally.add(partial.tally);
                parts.push(partial.summaries);
            } else if !partial.partitions.is_subset(&total.partitions) {
                return Err(Reason::InvalidRequest
                    .because("two sets of partial statistics overlap, so neither can be left out"));
            }
        }
        Ok((total, parts))
    }
}
