//! The records that the journal knows that it lacks, and why. They are kept in the catalog.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use fitstore_core::error::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::numbers::{NumberSet, Records};
use super::record::Run;
use crate::store::catalog::{Catalog, Edit};

const GAPS: &str = "gap/";

/// Some records that are not in the journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::store) struct Gap {
    /// The follower's run whose numbers these are, unless they are this journal's own.
    pub run: Option<Run>,
    pub numbers: Range<u64>,
    pub cause: Cause,
    /// When that was noted.
    pub time: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::store) enum Cause {
    Retention,
    /// The follower no longer had them. This is damage until a repair records it.
    Undelivered,
    /// A repair has recorded their loss.
    Lost,
}

impl Gap {
    pub fn new(run: Option<Run>, numbers: Range<u64>, cause: Cause) -> Self {
        Self { run, numbers, cause, time: Timestamp::now() }
    }

    /// Its key and value in the catalog.
    pub fn entry(&self) -> (String, Vec<u8>) {
        let owner = self.run.map_or("own".to_owned(), |run| format!("{}/{:016x}", run.follower, run.id));
        let key = format!(
            "{GAPS}{owner}/{:020}{}",
            self.numbers.start,
            if self.cause == Cause::Retention { "/retention" } else { "" }
        );
        (key, serde_json::to_vec(self).expect("a gap is plain data"))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the journal lacks {}", Records(&self.numbers))?;
        self.run.iter().try_for_each(|run| write!(f, " of the follower {}", run.follower))?;
        match self.cause {
            Cause::Retention => f.write_str(", which retention removed"),
            Cause::Undelivered => f.write_str(", which no longer has them"),
            Cause::Lost => write!(f, ", whose loss was recorded at {:.0}", self.time),
        }
    }
}

#[derive(Debug)]
pub(super) struct KnownGaps {
    catalog: Arc<Catalog>,
    known: Mutex<Vec<Gap>>,
}

impl KnownGaps {
    pub fn open(catalog: Arc<Catalog>) -> Result<Self> {
        Ok(Self { known: Mutex::new(catalog.read_all(GAPS)?), catalog })
    }

    pub fn all(&self) -> Vec<Gap> {
        self.known.lock().clone()
    }

    /// This journal's own numbers that are accounted for.
    pub fn excused(&self) -> NumberSet {
        self.known.lock().iter().filter(|gap| gap.run.is_none()).map(|gap| gap.numbers.clone()).collect()
    }

    /// Adds `gaps`, each in place of any that starts where it does. What retention removes joins
    /// what it removed before, so that their number stays small. This works on a full disk.
    pub fn add(&self, mut gaps: Vec<Gap>) -> Result<()> {
        let mut known = self.known.lock();
        for gap in gaps.iter_mut().filter(|gap| gap.cause == Cause::Retention) {
            let is_before =
                |old: &&Gap| (old.run, old.cause, old.numbers.end) == (gap.run, gap.cause, gap.numbers.start);
            gap.numbers.start = known.iter().find(is_before).map_or(gap.numbers.start, |old| old.numbers.start);
        }
        let entries: Vec<_> = gaps.iter().map(Gap::entry).collect();
        self.catalog
            .commit_urgently(&Vec::from_iter(entries.iter().map(|(key, value)| Edit::Put(key.clone(), value))))?;
        let identity = |gap: &Gap| (gap.run, gap.numbers.start, gap.cause == Cause::Retention);
        known.retain(|old| gaps.iter().all(|gap| identity(gap) != identity(old)));
        known.extend(gaps);
        Ok(())
    }
}
