//! pandas' periods. A Parquet file has only their counts since 1970, and everything else has their text.

use arrow_array::{Int64Array, LargeStringArray};
use jiff::SignedDuration;
use serde_json::Value;

use super::time::EPOCH;
use crate::error::{Reason, Result};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Each period as pandas prints it, given the extension type's `metadata`.
pub(super) fn spell_periods(counts: &Int64Array, metadata: &str) -> Result<LargeStringArray> {
    let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
    let frequency = metadata["freq"].as_str().unwrap_or_default();
    let spell_row = |(row, count): (usize, Option<i64>)| {
        let refusal = || {
            let error = Reason::InvalidValue.because(format_args!("cannot read this pandas period of {frequency:?}"));
            error.at_row(row).remedy("Write the column as text, with `astype(str)`")
        };
        count.map(|count| spell(count, frequency).ok_or_else(refusal)).transpose()
    };
    counts.iter().enumerate().map(spell_row).collect()
}

/// A `frequency` is a multiple, a unit and an anchor, as in `2W-SUN`. The count is of single units.
fn spell(count: i64, frequency: &str) -> Option<String> {
    let frequency = frequency.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let (unit, anchor) = frequency.split_once('-').unwrap_or((frequency, ""));
    let year = |in_a_year: i64| count.div_euclid(in_a_year).checked_add(EPOCH.year().into());
    let start = |count: i64, unit: SignedDuration, format: &str| {
        let since_epoch = SignedDuration::try_from_nanos_i128(i128::from(count) * unit.as_nanos())?;
        Some(EPOCH.checked_add(since_epoch).ok()?.strftime(format).to_string())
    };
    match unit {
        "Y" | "A" => Some(year(1)?.to_string()),
        "Q" => Some(format!("{}Q{}", year(4)?, count.rem_euclid(4) + 1)),
        "M" => Some(format!("{}-{:02}", year(12)?, count.rem_euclid(12) + 1)),
        "W" => {
            // The week with the count 0 that ends on a Sunday does so four days before 1970.
            let weekday = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"].iter().position(|&day| day == anchor)?;
            let first = count.checked_mul(7)?.checked_add(weekday as i64 - 10)?;
            Some(format!("{}/{}", start(first, DAY, "%F")?, start(first + 6, DAY, "%F")?))
        }
        "D" => start(count, DAY, "%F"),
        "h" | "H" => start(count, SignedDuration::from_hours(1), "%F %H:%M"),
        "min" | "T" => start(count, SignedDuration::from_mins(1), "%F %H:%M"),
        "s" | "S" => start(count, SignedDuration::from_secs(1), "%F %T"),
        "ms" | "L" => start(count, SignedDuration::from_millis(1), "%F %T%.3f"),
        "us" | "U" => start(count, SignedDuration::from_micros(1), "%F %T%.6f"),
        "ns" | "N" => start(count, SignedDuration::from_nanos(1), "%F %T%.9f"),
        _ => None,
    }
}
