//! What is counted of text and of times, which have neither a dictionary nor training bins.
//!
//! Each value falls in one bin of each trait. The bins are fixed, so the counts always merge, never
//! grow, and hold no text. Stored counts are indexed by them, so they cannot change.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::counts::Counts;
use super::rows::Rows;
use super::summary::Summary;
use crate::error::Result;
use crate::frame::{Code, Texts, Time};

const HOURS_A_WEEK: usize = 7 * 24;
const YEAR_SECONDS: i64 = 31_556_952;
/// Years further than this from 1970 share the end bins.
const FURTHEST_YEARS: i64 = 200;
/// The last is for all text of about 55,000 bytes or more.
const LENGTH_TIERS: usize = u64::BITS as usize;

/// A column of text. The rows that it does not count were missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TextTraits {
    /// By the length in bytes, with four tiers to each doubling.
    pub lengths: Counts,
    /// By a hash of one word, which the whole text's hash picks. One from each row keeps the rows independent.
    pub words: Counts,
    /// By one byte of that word.
    pub bytes: Counts,
}

/// A column of times. The rows that it does not count were missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TimeTraits {
    /// By year, in order.
    pub years: Counts,
    /// By hour of the week, in UTC or on the time's own clock, from a midnight.
    pub hours: Counts,
}

impl Default for TextTraits {
    fn default() -> Self {
        Self { lengths: Counts::new(LENGTH_TIERS), words: Counts::new(256), bytes: Counts::new(256) }
    }
}

impl Default for TimeTraits {
    fn default() -> Self {
        Self { years: Counts::new(2 * FURTHEST_YEARS as usize + 1), hours: Counts::new(HOURS_A_WEEK) }
    }
}

impl TextTraits {
    /// The most bytes of a text in this `tier` of lengths.
    pub fn longest(tier: usize) -> u64 {
        (libm::exp2((tier + 1) as f64 / 4.0).ceil() - 1.0) as u64
    }

    pub(crate) fn add(&mut self, texts: &Texts) {
        // Codes and truths need neither trimming nor a search for their word, which would take most of the time.
        let are_words = texts.joined().bytes().fold(true, |all, byte| all & byte.is_ascii_graphic());
        for text in texts.iter().flatten().map(|text| if are_words { text } else { text.trim() }) {
            // Dates move on by themselves, so they all count as one.
            let text = if text.is_empty() || starts_with_date(text) { "0000-00-00" } else { text }.as_bytes();
            let picked = (XxHash3_64::oneshot(text) % text.len() as u64) as usize;
            let word = if are_words { text } else { word_at(text, picked) };
            let tier = (text.len() as u64).saturating_pow(4).ilog2();
            self.lengths.add([tier]);
            self.words.add([(XxHash3_64::oneshot_with_seed(1, word) % 256) as Code]);
            self.bytes.add([text[picked].into()]);
        }
    }
}

/// The word of `text` that the byte at `place` is in, or ends.
fn word_at(text: &[u8], place: usize) -> &[u8] {
    let start = text[..place].iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
    text[start..].split(u8::is_ascii_whitespace).next().unwrap_or_default()
}

/// Whether `text` starts as 2026-03-31, 3/31/26 or 31.03.2026 does.
fn starts_with_date(text: &str) -> bool {
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count();
    let mut parts = text.get(..text.len().min(10)).unwrap_or_default().splitn(3, ['-', '/', '.']);
    let (Some(first), Some(second), Some(third)) = (parts.next(), parts.next(), parts.next()) else { return false };
    [first, second].iter().all(|part| digits(part) == part.len())
        && matches!([first, second, third].map(digits), [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 2 | 4])
}

impl TimeTraits {
    pub(crate) fn add(&mut self, times: &[Time]) {
        let seconds = || times.iter().filter_map(|time| time.second());
        let year = |second: i64| second.div_euclid(YEAR_SECONDS).clamp(-FURTHEST_YEARS, FURTHEST_YEARS);
        self.years.add(seconds().map(|second| (year(second) + FURTHEST_YEARS) as Code));
        self.hours.add(seconds().map(|second| second.div_euclid(3600).rem_euclid(HOURS_A_WEEK as i64) as Code));
    }

    /// The rows in each hour of the day.
    pub fn by_hour_of_day(&self) -> [u64; 24] {
        std::array::from_fn(|hour| self.hours.by_code.iter().skip(hour).step_by(24).sum())
    }
}

impl Summary for TextTraits {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.add(rows.columns[0].texts());
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.lengths.merge(later.lengths);
        self.words.merge(later.words);
        self.bytes.merge(later.bytes);
    }
}

impl Summary for TimeTraits {
    fn accumulate(&mut self, rows: &Rows<'_>) -> Result<()> {
        self.add(rows.columns[0].times());
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.years.merge(later.years);
        self.hours.merge(later.hours);
    }
}
