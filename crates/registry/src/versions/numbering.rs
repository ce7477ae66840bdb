//! Keeps a number naming one fit for ever, across restores too.
//!
//! A restored store cannot know how far its original went on, in any pipeline, nor how far an
//! earlier restore of the same backup did. So it numbers from the time of its restore, in
//! milliseconds. No store has reached that, since storing a version takes longer than one.

use std::ops::Range;

use fitstore_core::error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::keys;
use crate::store::{Edit, Store};

/// A clock that says less than this, in milliseconds, is wrong.
const EARLIEST_CLOCK: u64 = 1_700_000_000_000;
/// If the clock is of no use, numbers skip by a random amount in this range.
const BLIND_SKIP: Range<u64> = 1 << 30..1 << 38;

/// How a restore came to be known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notice {
    /// The store found that it is a copy, or has forgotten a version.
    Found,
    /// An operator said so.
    Told,
}

/// The store's latest restore.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Restored {
    /// When it was first changed afterwards.
    pub time: Timestamp,
    /// The lowest number that it has given out since, or will.
    pub first_number: u64,
    pub notice: Notice,
}

impl Restored {
    pub fn read(store: &Store) -> Result<Option<Self>> {
        store.catalog.read_json(keys::RESTORED)
    }

    /// Notes a restore now, of a store whose `highest` number is known.
    pub(super) fn note(store: &Store, highest: u64, notice: Notice) -> Result<Self> {
        let time = Timestamp::now();
        let highest = Self::read(store)?.map_or(highest, |earlier| earlier.first_number.max(highest));
        let first_number = match u64::try_from(time.as_millisecond()) {
            Ok(now) if now > highest.max(EARLIEST_CLOCK) => now,
            _ => highest + fastrand::u64(BLIND_SKIP),
        };
        let restored = Self { time, first_number, notice };
        store.claim(Edit::Put(keys::RESTORED.to_owned(), &keys::to_json(&restored)))?;
        tracing::warn!(
            "this store is a copy or was restored, so its new versions are numbered from {first_number}, \
             which its original cannot have reached"
        );
        Ok(restored)
    }
}
