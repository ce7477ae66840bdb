//! Moves records from a follower's journal to its hub's, each exactly once.
//!
//! A follower's records belong to [`Run`]s, and are delivered in order. The hub knows how far it has
//! got in each run, from its own journal. So sending twice is harmless, a restored hub is given
//! what it lacks, and a number that is passed over is a hole that the hub can name.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use fitstore_core::error::{Reason, Result};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use uuid::Uuid;

use super::gaps::{Cause, Gap};
use super::numbers::{FIRST_NUMBER, NumberSet};
use super::record::{Origin, Run};
use super::search::Filter;
use super::segment::draft_frame;
use super::segments::Journal;
use super::stored::StoredRecord;
use crate::store::catalog::Edit;

const RUNS: &str = "run/";
/// A delivery ends once its records take this many bytes.
const DELIVERY_BYTES: usize = 4 << 20;

/// Where one of this journal's runs begins. It ends where the next one does.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::store) struct RunStart {
    pub run: Run,
    pub first: u64,
    /// Records from format 1 have origins of their own, which are not consecutive. They are all below this.
    pub origins_end: Option<u64>,
}

impl RunStart {
    /// Its key and value in the catalog.
    pub fn entry(&self) -> (String, Vec<u8>) {
        (key(self.first), serde_json::to_vec(self).expect("a run is plain data"))
    }
}

fn key(first: u64) -> String {
    format!("{RUNS}{first:020}")
}

/// Some records of one run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Delivery {
    /// How far the hub said that it had got. If it has less, it has been restored since.
    after: Option<Origin>,
    run: Run,
    /// The numbers that this accounts for. Those without a record are gone.
    numbers: Range<u64>,
    records: Vec<(u64, ByteBuf)>,
}

/// A follower's place in its journal: what the hub has, and what to deliver next.
#[derive(Debug)]
pub struct Outbox {
    runs: Vec<RunStart>,
    /// The hub has accounted for every record before this number.
    pub delivered: u64,
    /// The same, in the hub's terms.
    reached: Option<Origin>,
}

impl Outbox {
    /// Every run, oldest first, to ask the hub about.
    pub fn runs(&self) -> Vec<Run> {
        self.runs.iter().map(|start| start.run).collect()
    }

    /// Goes on from what the hub's [`Journal::reached`] gave.
    pub fn resume(&mut self, reached: Option<Origin>) {
        let known =
            reached.and_then(|reached| Some((self.runs.iter().position(|start| start.run == reached.run)?, reached)));
        self.reached = reached;
        self.delivered = known.map_or(FIRST_NUMBER, |(place, reached)| {
            let start = self.runs[place];
            let end = self.runs.get(place + 1).map_or(u64::MAX, |next| next.first);
            match start.origins_end {
                Some(origins_end) if reached.number < origins_end => start.first,
                Some(_) => end,
                // A copy of this store may have gone on with the run.
                None => end.min(reached.number),
            }
        });
    }

    /// Gives `send` every record that the hub lacks. It must return what [`Journal::receive`] does.
    pub fn deliver(&mut self, journal: &Journal, send: impl Fn(Delivery) -> Result<Option<Origin>>) -> Result<()> {
        // A record that a power cut could still undo here would leave its number to another.
        journal.sync()?;
        let synced = journal.extent().synced;
        while self.delivered < synced {
            let place = self.runs.partition_point(|start| start.first <= self.delivered);
            let mut end = self.runs.get(place).map_or(synced, |next| next.first.min(synced));
            let Some(start) = self.runs[..place].last() else {
                self.delivered = end;
                continue;
            };
            let mut records = Vec::new();
            let mut bytes = 0;
            journal.scan(&Filter::default(), self.delivered, |(number, record)| {
                if number >= end || bytes >= DELIVERY_BYTES {
                    end = end.min(number);
                    return Ok(ControlFlow::Break(()));
                }
                bytes += record.len();
                records.push((number, ByteBuf::from(Vec::from(record))));
                Ok(ControlFlow::Continue(()))
            })?;
            let mut numbers = self.delivered..end;
            if start.origins_end.is_some() {
                // The hub cannot see a hole among those origins, so each is sent under a run of its own.
                let held: NumberSet = records.iter().map(|&(number, _)| number..number + 1).collect();
                for numbers in held.lacking(std::mem::take(&mut numbers)) {
                    let run = Run { id: !start.run.id, ..start.run };
                    send(Delivery { after: self.reached, run, numbers, records: Vec::new() })?;
                }
            }
            self.reached = send(Delivery { after: self.reached, run: start.run, numbers, records })?.or(self.reached);
            self.delivered = end;
        }
        Ok(())
    }
}

impl Journal {
    /// Starts a run of the store `follower`, which every record from now on belongs to.
    pub fn begin_run(&self, follower: Uuid) -> Result<()> {
        let run = Run { follower, id: Uuid::now_v7().as_u64_pair().1 };
        let (key, value) = RunStart { run, first: self.end(), origins_end: None }.entry();
        // A run that wrote nothing, or whose records a power cut undid, gives way.
        let later = self.catalog.keys(RUNS)?.into_iter().filter(|other| *other > key).map(Edit::Remove);
        self.catalog.commit_urgently(&Vec::from_iter(later.chain([Edit::Put(key.clone(), &value)])))?;
        self.run.set(run).map_err(|_| Reason::Internal.because("a process has only one run"))
    }

    /// This process's run, if the store is a follower's.
    pub fn run(&self) -> Option<Run> {
        self.run.get().copied()
    }

    /// The outbox of a follower, which must [`resume`](Outbox::resume) before it delivers.
    pub fn outbox(&self) -> Result<Outbox> {
        Ok(Outbox { runs: self.catalog.read_all(RUNS)?, delivered: FIRST_NUMBER, reached: None })
    }

    /// The last of a follower's `runs` that this hub has any of, and the number after its last.
    pub fn reached(&self, runs: &[Run]) -> Result<Option<Origin>> {
        self.with_received(|received| Ok(runs.iter().rev().find_map(|&run| reached_in(received, run))))
    }

    /// Takes in a delivery, and says how far it now is in that run. Once this returns, all of it is on disk.
    pub fn receive(&self, Delivery { after, run, numbers, records }: Delivery) -> Result<Option<Origin>> {
        let reached = self.with_received(|received| {
            if after.is_some_and(|after| received.get(&after.run).is_none_or(|&end| end < after.number)) {
                return Err(Reason::Unavailable.because("the hub has fewer of this follower's records than it had"));
            }
            let note_hole = |received: &mut BTreeMap<Run, u64>, end: u64| {
                let hole =
                    received.get(&run).map_or(numbers.start, |&had| had.max(numbers.start))..end.min(numbers.end);
                if !hole.is_empty() {
                    let gap = Gap::new(Some(run), hole.clone(), Cause::Undelivered);
                    tracing::error!("{gap}");
                    // A hole says that everything before it has come.
                    self.sync()?;
                    self.gaps.add(vec![gap])?;
                    received.insert(run, hole.end);
                }
                Ok::<_, fitstore_core::error::Error>(())
            };
            for (number, bytes) in records {
                note_hole(received, number)?;
                let mut record = StoredRecord::read(&bytes)?;
                let number = record.origin().map_or(number, |origin| origin.number);
                if received.get(&run).is_none_or(|&end| end <= number) {
                    record.clone().into_record(number)?;
                    record.set_origin(Origin { run, number });
                    self.writer()?.append(&mut draft_frame(&record))?;
                    received.insert(run, number.saturating_add(1));
                }
            }
            note_hole(received, numbers.end)?;
            Ok(reached_in(received, run))
        })?;
        self.sync().map(|()| reached)
    }

    fn with_received<T>(&self, work: impl FnOnce(&mut BTreeMap<Run, u64>) -> Result<T>) -> Result<T> {
        let mut received = self.received.lock();
        if received.is_none() {
            let mut ends = Vec::new();
            for segment in self.segments()?.0 {
                ends.extend(self.outline(&segment)?.received);
            }
            ends.extend(self.gaps.all().into_iter().filter_map(|gap| Some((gap.run?, gap.numbers.end))));
            // The highest of each run comes last, and so stands.
            ends.sort_unstable();
            *received = Some(ends.into_iter().collect());
        }
        work(received.get_or_insert_default())
    }
}

fn reached_in(received: &BTreeMap<Run, u64>, run: Run) -> Option<Origin> {
    received.get(&run).map(|&number| Origin { run, number })
}
