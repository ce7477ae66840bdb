//! The parts that a time can be split into.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::zone::LocalTime;

const DAY_SECONDS: f64 = 86_400.0;

/// One part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Year,
    Month,
    Day,
    Weekday,
    Yearday,
    Hour,
    Minute,
    Epoch,
}

impl Part {
    pub const ALL: [Self; 8] =
        [Self::Year, Self::Month, Self::Day, Self::Weekday, Self::Yearday, Self::Hour, Self::Minute, Self::Epoch];

    /// What specs, features and stored states call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::Weekday => "weekday",
            Self::Yearday => "yearday",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Epoch => "epoch",
        }
    }

    /// Whether it comes round again, and so has a sine and a cosine.
    pub fn recurs(self) -> bool {
        !matches!(self, Self::Year | Self::Epoch)
    }

    /// Its value at `time`.
    pub fn of(self, LocalTime { clock, since_epoch }: &LocalTime) -> f64 {
        match self {
            Self::Year => clock.year().into(),
            Self::Month => clock.month().into(),
            Self::Day => clock.day().into(),
            Self::Weekday => clock.weekday().to_monday_one_offset().into(),
            Self::Yearday => clock.day_of_year().into(),
            Self::Hour => clock.hour().into(),
            Self::Minute => clock.minute().into(),
            Self::Epoch => since_epoch.as_secs_f64() / DAY_SECONDS,
        }
    }

    /// How far round its cycle it is at `time`, in radians. The end of a cycle is exactly 0.
    pub fn angle(self, time: &LocalTime) -> f64 {
        let period = match self {
            Self::Month => 12.0,
            Self::Day => time.clock.days_in_month().into(),
            Self::Weekday => 7.0,
            Self::Yearday => time.clock.days_in_year().into(),
            Self::Hour => 24.0,
            Self::Minute => 60.0,
            Self::Year | Self::Epoch => f64::NAN,
        };
        let value = self.of(time);
        if value == period { 0.0 } else { TAU * value / period }
    }
}
