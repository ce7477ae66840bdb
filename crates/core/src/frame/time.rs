//! One time.

use bytemuck::{Pod, Zeroable};
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

pub(super) const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// An instant, a reading of a clock whose zone is not known, or missing.
///
/// It is not a [`Timestamp`], which ends a day before the 9999-12-31 that warehouses write for "never".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Time {
    second: i64,
    nanosecond: i32,
    /// Which of the three it is. As an enum it could not be spilled as plain bytes.
    form: u32,
}

impl Time {
    /// No time.
    pub const MISSING: Self = Self { second: 0, nanosecond: 0, form: 0 };
    const WITHOUT_OFFSET: u32 = 1;
    const WITH_OFFSET: u32 = 2;

    /// A time that is the same instant everywhere.
    pub fn instant(since_epoch: SignedDuration) -> Self {
        Self { second: since_epoch.as_secs(), nanosecond: since_epoch.subsec_nanos(), form: Self::WITH_OFFSET }
    }

    /// How long after 1970 began it is, where a time without an offset is taken as UTC. `None` if it is missing.
    pub fn since_epoch(self) -> Option<SignedDuration> {
        (self != Self::MISSING).then(|| SignedDuration::new(self.second, self.nanosecond))
    }

    /// The second since 1970 began that it falls in. `None` if it is missing.
    #[inline]
    pub fn second(self) -> Option<i64> {
        (self != Self::MISSING).then(|| self.second - i64::from(self.nanosecond < 0))
    }

    /// What a clock in UTC reads then, or the time's own clock if it has no offset. `None` if it is missing.
    pub fn clock(self) -> Option<DateTime> {
        self.since_epoch().map(|since_epoch| EPOCH.saturating_add(since_epoch))
    }

    /// Whether it came with an offset or a zone.
    pub fn has_offset(self) -> bool {
        self.form == Self::WITH_OFFSET
    }

    pub(crate) fn without_offset(since_epoch: SignedDuration) -> Self {
        Self { form: Self::WITHOUT_OFFSET, ..Self::instant(since_epoch) }
    }

    /// An ISO 8601 date or time. The name of a zone is no use without its offset.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let offset = pieces.to_numeric_offset();
        (offset.is_some() || pieces.time_zone_annotation().is_none()).then(|| Self::at(clock, offset))
    }

    /// The time at which a clock with this `offset`, if it is known, reads so.
    pub(super) fn at(clock: DateTime, offset: Option<Offset>) -> Self {
        let on_its_clock = clock.duration_since(EPOCH);
        match offset {
            Some(offset) => Self::instant(on_its_clock - SignedDuration::from_secs(offset.seconds().into())),
            None => Self::without_offset(on_its_clock),
        }
    }
}

/// An ISO 8601 date or time. One without an offset is taken as UTC.
pub fn parse_instant(text: &str) -> Option<Timestamp> {
    Timestamp::from_duration(Time::parse(text)?.since_epoch()?).ok()
}
