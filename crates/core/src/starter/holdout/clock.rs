//! Finds the column that says when each row happened.

use crate::starter::columns::Field;

/// A time that is spread wider than this, and by which the file is not ordered, describes the row
/// as a birth date does.
const WIDEST_SECONDS: i64 = 8 * 365 * 86_400;

/// The rows' time.
#[derive(Debug)]
pub struct Clock {
    pub column: String,
    /// Whether each row is in the latest quarter, or as near to that as equal times allow.
    pub(super) is_latest: Vec<bool>,
}

impl Clock {
    /// For choice a time by which the file is ordered, and then the one that is latest.
    /// One that the user has `named` is the only candidate.
    pub(super) fn find(fields: &[Field], named: Option<&str>) -> Option<Self> {
        let candidates = fields.iter().filter(|field| field.is_used() && !field.times.is_empty());
        let candidates = candidates.filter(|field| named.is_none_or(|name| field.name == name));
        candidates
            .filter_map(|field| Self::of(field, named.is_some()))
            .max_by_key(|(_, merit)| *merit)
            .map(|(clock, _)| clock)
    }

    fn of(field: &Field, is_named: bool) -> Option<(Self, (bool, i64))> {
        let rows = field.times.len();
        let seconds = || field.times.iter().map(|time| Some(time.since_epoch()?.as_secs()));
        let mut present: Vec<i64> = seconds().flatten().collect();
        if rows < 100 || 10 * present.len() < 9 * rows {
            return None;
        }
        // Rows that are a tenth of the file apart show an order that is only rough, too.
        let apart = || present.iter().zip(&present[rows / 10..]);
        let rises = apart().filter(|(a, b)| a < b).count();
        let falls = apart().filter(|(a, b)| a > b).count();
        let is_ordered = 20 * rises.min(falls) < rises.max(falls);
        present.sort_unstable();
        let at = |twentieths: usize| present[twentieths * present.len() / 20];
        let start = at(15);
        let is_latest: Vec<bool> = seconds().map(|second| second >= Some(start)).collect();
        let is_split = 2 * is_latest.iter().filter(|&&is_latest| is_latest).count() <= rows;
        let is_clock = is_split && (is_named || is_ordered || at(19) - at(1) <= WIDEST_SECONDS);
        is_clock.then(|| (Self { column: field.name.clone(), is_latest }, (is_ordered, at(10))))
    }
}
