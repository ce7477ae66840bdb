//! Gives out version numbers, so that one names one fit for ever, across restores too.
//!
//! A restored store cannot know how far its original went on, in any pipeline, nor how far an
//! earlier restore of the same backup did. So it numbers from the time of its restore, in
//! milliseconds. No store has reached that, since storing a version takes longer than one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pipeline::Pipeline;
use super::{Registry, keys};
use crate::error::Result;
use crate::store::{BIRTH, Edit};

/// Numbers skip at least this many, in case the clock is far behind.
const LEAST_SKIP: u64 = 1_000_000;

/// The store's latest restore.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Restored {
    /// When it was first changed afterwards.
    pub time: Timestamp,
    /// The lowest number that it has given out since, or will.
    pub first_number: u64,
}

impl Registry {
    /// The number for a new version of `pipeline`.
    pub(super) fn next_number(&self, pipeline: &Pipeline) -> Result<u64> {
        Ok((pipeline.highest_number() + 1).max(self.restored()?.map_or(1, |restored| restored.first_number)))
    }

    pub(super) fn restored(&self) -> Result<Option<Restored>> {
        self.catalog.read_json(keys::RESTORED)
    }

    /// Notes a restore if the store is a copy. The caller holds the writer's lock.
    pub(super) fn notice_restore(&self) -> Result<()> {
        match self.catalog.get(BIRTH)? {
            Some(birth) if birth == self.directory().birth().as_bytes() => Ok(()),
            _ => self.note_restore().map(drop),
        }
    }

    /// Skips every number that the store may have forgotten. The caller holds the writer's lock.
    pub(super) fn note_restore(&self) -> Result<Restored> {
        let time = Timestamp::now();
        let numbers = self.pipelines().into_iter().map(|(_, pipeline)| pipeline.highest_number());
        let highest = numbers.chain(self.restored()?.map(|earlier| earlier.first_number)).max().unwrap_or(0);
        let first_number = u64::try_from(time.as_millisecond()).unwrap_or(0).max(highest + LEAST_SKIP);
        let restored = Restored { time, first_number };
        self.catalog.commit_urgently(&[
            Edit::Put(keys::RESTORED.to_owned(), &keys::to_json(&restored)),
            Edit::Put(BIRTH.to_owned(), self.directory().birth().as_bytes()),
        ])?;
        tracing::warn!(
            "this store is a copy or was restored, so its new versions are numbered from {first_number}, \
             which its original cannot have reached"
        );
        Ok(restored)
    }
}
