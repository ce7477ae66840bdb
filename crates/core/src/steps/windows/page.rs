//! The sums of one period, or running totals, for every track. A page names its keys by their text, so
//! it needs no other page, and never changes.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::measure::Track;
use super::sums::Sums;
use crate::error::Result;
use crate::frame::{Code, Dictionary, Keys, MISSING, Respeller};
use crate::steps::refusals::require_finite;

/// No sum may be larger, so that no window can overflow.
const LARGEST: f64 = 1e290;

/// The text of a code of a category input.
pub type KeyOf<'a> = dyn Fn(usize, Code) -> &'a str + Sync + 'a;

/// One immutable part of a history.
#[derive(Debug, Default)]
pub struct Page {
    /// How many rows its period has.
    pub rows: u64,
    /// How many of their labels it holds.
    pub labels: u64,
    /// By category input.
    pub(super) keys: BTreeMap<usize, PageKeys>,
    /// For each track, the cell of all its keys and then one for each code. Empty if it has no rows.
    pub(super) cells: Vec<Vec<f64>>,
}

#[derive(Debug)]
pub(super) struct PageKeys {
    pub dictionary: Arc<Dictionary>,
    /// For a column of other things, and for one of truths. Only a key that no page has needs them.
    respellers: [OnceLock<Respeller>; 2],
}

impl From<Keys> for PageKeys {
    fn from(keys: Keys) -> Self {
        Self { dictionary: Arc::new(keys.into()), respellers: Default::default() }
    }
}

impl PageKeys {
    pub fn respeller(&self, are_truths: bool) -> &Respeller {
        let index = || Respeller::of_part(are_truths, self.dictionary.clone(), false);
        self.respellers[usize::from(are_truths)].get_or_init(index)
    }
}

impl Page {
    /// The page with these settled `sums` for each of `tracks`. It leaves out keys that have added nothing,
    /// and takes in the keys that are `also` to be known, by input.
    pub fn of(
        tracks: &[Track],
        sums: &[Option<&Sums>],
        mut also: BTreeMap<usize, Vec<Code>>,
        key_of: &KeyOf<'_>,
    ) -> Result<Self> {
        let sums: Vec<_> = sums.iter().map(|sums| sums.filter(|sums| sums.total[0] > 0.0)).collect();
        for (track, sums) in tracks.iter().zip(&sums).filter_map(|(track, sums)| Some((track, (*sums)?))) {
            require_finite(sums.cells.iter().chain(&sums.total).all(|sum| sum.abs() < LARGEST))?;
            let used = sums.iter(track.measure).filter(|(_, cell)| cell[0] > 0.0);
            also.entry(track.input).or_default().extend(used.map(|(code, _)| code));
        }
        let mut page = Self::default();
        for (&input, codes) in &mut also {
            codes.push(MISSING);
            codes.sort();
            codes.dedup();
            let mut keys = Keys::default();
            codes[1..].iter().try_for_each(|&code| keys.push(key_of(input, code)).map(drop))?;
            page.keys.insert(input, keys.into());
        }
        let cells = |(track, sums): (&Track, Option<&Sums>)| {
            let Some(sums) = sums else { return Vec::new() };
            let width = track.measure.width();
            let codes = &also[&track.input];
            let mut cells = vec![0.0; (1 + codes.len()) * width];
            cells[..width].copy_from_slice(&sums.total);
            let mut places = codes.iter().zip(cells[width..].chunks_exact_mut(width));
            for (code, cell) in sums.iter(track.measure).filter(|(_, cell)| cell[0] > 0.0) {
                places.find(|&(&listed, _)| listed == code).expect("both lists rise").1.copy_from_slice(cell);
            }
            cells
        };
        page.cells = tracks.iter().zip(sums).map(cells).collect();
        Ok(page)
    }

    /// Whether it has the shape that these `tracks` need, as one that was imported may not.
    pub(super) fn suits(&self, tracks: &[Track]) -> bool {
        let suits = |(track, cells): (&Track, &Vec<f64>)| {
            let size = self.keys.get(&track.input).map(|keys| (1 + keys.dictionary.size()) * track.measure.width());
            cells.is_empty() || Some(cells.len()) == size
        };
        self.cells.len() == tracks.len() && tracks.iter().zip(&self.cells).all(suits)
    }

    /// The cell of `key` on the track at this place, or that of all its keys, if it has rows.
    #[inline]
    pub(super) fn cell(&self, at: usize, track: &Track, key: Option<&str>) -> Option<&[f64]> {
        let cells = Some(&self.cells[at]).filter(|cells| !cells.is_empty())?;
        let place = match key {
            Some(key) => 1 + self.keys.get(&track.input)?.dictionary.find(key)? as usize,
            None => 0,
        };
        Some(&cells[place * track.measure.width()..][..track.measure.width()]).filter(|cell| cell[0] > 0.0)
    }

    /// Each key that has rows on the track at this place, with its cell.
    pub(super) fn entries(&self, at: usize, track: &Track) -> impl Iterator<Item = (&str, &[f64])> {
        let keys = self.keys.get(&track.input).into_iter().flat_map(|keys| keys.dictionary.keys());
        keys.zip(self.cells[at].chunks_exact(track.measure.width()).skip(1)).filter(|(_, cell)| cell[0] > 0.0)
    }

    /// The sums of the track at this place, settled under the codes that `code_of` gives.
    pub fn sums(
        &self,
        at: usize,
        track: &Track,
        mut code_of: impl FnMut(&str) -> Result<Code>,
    ) -> Result<Option<Sums>> {
        let Some(total) = self.cell(at, track, None) else { return Ok(None) };
        let mut sums = Sums::default();
        self.entries(at, track).try_for_each(|(key, cell)| code_of(key).map(|code| sums.push(code, cell)))?;
        Ok(Some(Sums { total: total.to_vec(), ..sums.settled(track.measure) }))
    }

    /// Whether `other` could be of the same rows in another order.
    pub fn is_like(&self, other: &Self, tracks: &[Track]) -> bool {
        let is_like = |(at, track): (usize, &Track)| {
            let has = |(key, cell)| {
                other.cell(at, track, Some(key)).is_some_and(|theirs| track.measure.are_alike(cell, theirs))
            };
            self.entries(at, track).count() == other.entries(at, track).count() && self.entries(at, track).all(has)
        };
        (self.rows, self.labels) == (other.rows, other.labels) && tracks.iter().enumerate().all(is_like)
    }

    /// How many keys it has.
    pub(super) fn size(&self) -> usize {
        self.keys.values().map(|keys| keys.dictionary.size()).sum()
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let keys: usize = self.keys.values().map(|keys| keys.dictionary.bytes()).sum();
        keys + self.cells.iter().map(|cells| size_of_val(&cells[..])).sum::<usize>()
    }
}
