//! Removes old records, a whole segment at a time, and accounts for each removal.

use std::collections::BTreeSet;
use std::time::Duration;

use fitstore_core::error::Result;
use jiff::Timestamp;

use super::gaps::{Cause, Gap};
use super::numbers::Records;
use super::outline::{Answerer, Outline};
use super::search::Filter;
use super::segment::Segment;
use super::segments::Journal;

/// When old records are removed. By default, never.
#[derive(Debug, Clone, Copy, Default)]
pub struct Retention {
    /// Records older than this may go.
    pub age: Option<Duration>,
    /// The oldest records go once the journal passes this many bytes.
    pub bytes: Option<u64>,
}

impl Journal {
    /// Applies `retention` as of `now`. Records from the number `keep_from` on stay, whatever their
    /// age or size. This works on a full disk.
    pub fn retain(&self, retention: Retention, now: Timestamp, keep_from: u64) -> Result<()> {
        let _maintaining = self.maintaining.lock();
        let ago = |age: Duration| now.saturating_sub(age).unwrap_or(Timestamp::MIN);
        if let Some(age) = retention.age {
            // Only a closed segment can go, so a quiet journal must not keep one open for long.
            self.close_log_begun_before(ago(age.min(Duration::from_hours(24))))?;
        }
        let mut bytes: u64 = self.segments()?.0.iter().map(Segment::disk_bytes).sum();
        for segment in self.closed_segments()?.iter().filter(|segment| segment.numbers.end <= keep_from) {
            let is_excess = retention.bytes.is_some_and(|most| bytes > most);
            if !is_excess && retention.age.is_none() {
                break;
            }
            let outline = self.outline(segment)?;
            if is_excess || retention.age.is_some_and(|age| outline.ends_before(ago(age))) {
                bytes = bytes.saturating_sub(segment.disk_bytes());
                self.remove(segment, outline, if is_excess { "--retain-size" } else { "--retain-for" })?;
            }
        }
        Ok(())
    }

    /// Every version that a kept record names.
    pub fn answerers(&self) -> Result<BTreeSet<Answerer>> {
        let _maintaining = self.maintaining.lock();
        let mut answerers = BTreeSet::new();
        for segment in self.segments()?.0 {
            answerers.extend(self.outline(&segment)?.answerers);
        }
        Ok(answerers)
    }

    fn close_log_begun_before(&self, time: Timestamp) -> Result<()> {
        let Some(first) = self.extent().open else { return Ok(()) };
        let segment = Segment::new(&self.directory.journal(), first..self.end());
        let begun = match segment.first_record() {
            Some(record) => Some(record.time),
            None => {
                self.search(&Filter::default(), first, 1)?.records.first().map(|record| record.time.as_microsecond())
            }
        };
        if begun.is_some_and(|begun| begun < time.as_microsecond()) {
            self.writer()?.close_log_if(|numbers, _| numbers.start == first);
        }
        Ok(())
    }

    fn remove(&self, segment: &Segment, outline: Outline, option: &str) -> Result<()> {
        let Some((numbers, (_, latest))) = outline.numbers.span().zip(outline.times) else { return segment.remove() };
        // How far each follower had got is remembered, or it would send the removed records again.
        let known = self.gaps.all();
        let is_news = |gap: &Gap| !known.iter().any(|old| old.run == gap.run && old.numbers.end >= gap.numbers.end);
        let received = outline.received.into_iter().map(|(run, end)| Gap::new(Some(run), 0..end, Cause::Retention));
        self.gaps.add(received.filter(is_news).chain([Gap::new(None, numbers.clone(), Cause::Retention)]).collect())?;
        segment.remove()?;
        let latest = Timestamp::from_microsecond(latest).unwrap_or_default();
        tracing::info!("`{option}` removed {} from the journal, the latest from {latest:.0}", Records(&numbers));
        Ok(())
    }
}
