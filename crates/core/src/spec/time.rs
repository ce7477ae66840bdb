//! A spec's `[time]`.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::stats::Timeline;

/// The options, with their defaults filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "WrittenTime")]
pub(crate) struct TimeSpec {
    pub column: String,
    every: String,
    /// A spec whose steps read labels must say, since no default is safe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_delay: Option<String>,
    hold: String,
    #[serde(skip)]
    pub timeline: Timeline,
}

impl TimeSpec {
    /// What a step is shown of it.
    pub fn in_scope(&self) -> (&str, Timeline) {
        (&self.column, self.timeline)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenTime {
    column: String,
    every: Option<String>,
    label_delay: Option<String>,
    hold: Option<String>,
}

impl TryFrom<WrittenTime> for TimeSpec {
    type Error = Error;

    fn try_from(WrittenTime { column, every, label_delay, hold }: WrittenTime) -> Result<Self> {
        let timeline = Timeline::new(every.as_deref().unwrap_or("1d"), label_delay.as_deref(), hold.as_deref())?;
        Ok(Self {
            column,
            every: timeline.duration(1),
            label_delay: label_delay.map(|_| timeline.duration(timeline.label_delay)),
            hold: timeline.duration(timeline.hold),
            timeline,
        })
    }
}
