//! Accounts for every number that the journal should hold: in a check, a repair and a backup.

use std::collections::BTreeSet;
use std::ops::Range;

use fitstore_core::error::Result;

use super::gaps::{Cause, Gap};
use super::numbers::{FIRST_NUMBER, NumberSet, Records};
use super::outline::{Answerer, Outline};
use super::segment::Segment;
use super::segments::Journal;
use super::stored::StoredRecord;
use crate::store::disk;

/// What reading the journal found.
#[derive(Debug, Default)]
pub struct Soundness {
    /// The whole records.
    pub records: u64,
    /// Writes that were cut short. Their requests failed, so nothing is lost.
    pub torn: u64,
    /// The records that are missing.
    pub damage: Vec<String>,
    /// The losses that a repair has recorded.
    pub losses: Vec<String>,
    /// Every version that has answered.
    pub answerers: BTreeSet<Answerer>,
}

impl Journal {
    /// Reads every record.
    pub fn check(&self) -> Result<Soundness> {
        let (soundness, missing) = self.read_all()?;
        Ok(Soundness { damage: self.damage(&missing), losses: self.losses(), ..soundness })
    }

    /// Records the loss of whatever is missing, which is then no longer damage. Returns what it recorded.
    pub fn record_losses(&self) -> Result<Vec<String>> {
        let (_, missing) = self.read_all()?;
        let own = self.unexcused(&missing).into_iter().map(|numbers| Gap::new(None, numbers, Cause::Lost));
        let undelivered = self.gaps.all().into_iter().filter(|gap| gap.cause == Cause::Undelivered);
        let gaps: Vec<Gap> = own.chain(undelivered.map(|gap| Gap::new(gap.run, gap.numbers, Cause::Lost))).collect();
        let recorded = gaps.iter().map(ToString::to_string).collect();
        self.gaps.add(gaps).map(|()| recorded)
    }

    /// Gives `copy` the name and bytes of each segment's files. Returns the journal's end, before
    /// which the copy should hold everything, and what is missing.
    pub(in crate::store) fn back_up(
        &self,
        mut copy: impl FnMut(&str, Vec<u8>) -> Result<()>,
    ) -> Result<(u64, Vec<String>)> {
        let (segments, end) = self.segments()?;
        let mut found = NumberSet::default();
        for segment in &segments {
            segment.read()?.numbers().ranges().iter().for_each(|range| found.add(range.clone()));
            for path in [segment.log(), segment.packed()] {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                disk::read(&path)?.map_or(Ok(()), |bytes| copy(&name, bytes))?;
            }
        }
        Ok((end, self.damage(&found.lacking(FIRST_NUMBER..end).collect())))
    }

    /// Names what is `missing` with no excuse, and what followers could not deliver.
    pub(super) fn damage(&self, missing: &NumberSet) -> Vec<String> {
        let segments = Segment::list(&self.directory.journal(), u64::MAX).unwrap_or_default();
        let describe = |numbers: Range<u64>| {
            let around = segments.iter().rfind(|segment| segment.numbers.start <= numbers.start);
            let place = around.map(|segment| if segment.has_log { segment.log() } else { segment.packed() });
            let place = place.map(|path| format!(", in or after {}", path.display())).unwrap_or_default();
            format!("the journal lacks {}{place}", Records(&numbers))
        };
        self.unexcused(missing).into_iter().map(describe).chain(self.describe(Cause::Undelivered)).collect()
    }

    pub(super) fn losses(&self) -> Vec<String> {
        self.describe(Cause::Lost)
    }

    fn describe(&self, cause: Cause) -> Vec<String> {
        self.gaps.all().iter().filter(|gap| gap.cause == cause).map(ToString::to_string).collect()
    }

    /// Retention notes a gap before it makes one, so this must come after the reading that found `missing`.
    fn unexcused(&self, missing: &NumberSet) -> Vec<Range<u64>> {
        let excused = self.gaps.excused();
        missing.ranges().iter().flat_map(|range| excused.lacking(range.clone())).collect()
    }

    fn read_all(&self) -> Result<(Soundness, NumberSet)> {
        let (segments, end) = self.segments()?;
        let mut soundness = Soundness::default();
        let mut outline = Outline::default();
        for segment in segments {
            let contents = segment.read()?;
            soundness.records += contents.records.len() as u64;
            soundness.torn += contents.torn;
            contents.records.iter().try_for_each(|(number, bytes)| outline.add(*number, StoredRecord::read(bytes)?))?;
        }
        let missing = outline.numbers.lacking(FIRST_NUMBER..end).collect();
        Ok((Soundness { answerers: outline.answerers, ..soundness }, missing))
    }
}
