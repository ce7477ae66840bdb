//! Running totals: what periods leave behind for windows with no start, once they are too old to be held.
//!
//! They are a stack of pages, in which the newest that has a key has its total. So retiring a period writes
//! only its own keys. Pages of like size are then merged, which keeps the stack's height logarithmic.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::measure::{Measure, Track};
use super::page::Page;
use super::sums::Sums;
use crate::error::Result;
use crate::frame::{Code, Dictionary};

/// The total of `key` on the track at this place, or that of all its keys.
#[inline]
pub(super) fn total<'a>(stack: &'a [Arc<Page>], at: usize, track: &Track, key: Option<&str>) -> Option<&'a [f64]> {
    stack.iter().rev().find_map(|page| page.cell(at, track, key))
}

/// The totals of `periods`, oldest first.
pub(super) fn add_up<'a>(measure: Measure, periods: impl Iterator<Item = &'a Sums> + Clone) -> Sums {
    combine(measure, periods, |whole, cell| measure.absorb(whole, cell))
}

/// Adds the pages of some `periods`, oldest first, to a `stack`.
pub(super) fn retire(stack: &mut Vec<Arc<Page>>, periods: &[Arc<Page>], tracks: &[Track]) -> Result<()> {
    let page = rewrite(periods, tracks, |at, track, keys, periods| {
        let before = |key| total(stack, at, track, key);
        let mut earlier = Sums { total: before(None).unwrap_or_default().to_vec(), ..Sums::default() };
        keys.keys()
            .zip(0..)
            .filter_map(|(key, code)| Some((code, before(Some(key))?)))
            .for_each(|(code, cell)| earlier.push(code, cell));
        add_up(track.measure, [&earlier].into_iter().chain(periods))
    })?;
    stack.extend((page.size() > 0).then(|| Arc::new(page)));
    while let [.., older, newer] = &stack[..]
        && 2 * newer.size() >= older.size()
    {
        let pair = stack.split_off(stack.len() - 2);
        let newest_of = |_, track: &Track, _: &Dictionary, pair: &[Sums]| {
            combine(track.measure, pair.iter(), <[f64]>::copy_from_slice)
        };
        stack.push(Arc::new(rewrite(&pair, tracks, newest_of)?));
    }
    Ok(())
}

/// One page from several. `make` is given each running track that has rows in them, its keys, and its sums in each.
fn rewrite(
    pages: &[Arc<Page>],
    tracks: &[Track],
    make: impl Fn(usize, &Track, &Dictionary, &[Sums]) -> Sums,
) -> Result<Page> {
    let mut dictionaries: BTreeMap<usize, Dictionary> = BTreeMap::new();
    let mut made = Vec::new();
    for (at, track) in tracks.iter().enumerate() {
        let keys = dictionaries.entry(track.input).or_default();
        let read = pages.iter().filter(|_| track.runs).map(|page| page.sums(at, track, |key| keys.intern(key)));
        let sums: Vec<Sums> = read.filter_map(Result::transpose).collect::<Result<_>>()?;
        made.push((!sums.is_empty()).then(|| make(at, track, keys, &sums)));
    }
    let sums: Vec<_> = made.iter().map(Option::as_ref).collect();
    Page::of(tracks, &sums, BTreeMap::new(), &|input, code| dictionaries[&input].key(code).unwrap_or_default())
}

/// Gives each key's cells in `parts` to `take`, in order.
fn combine<'a>(
    measure: Measure,
    parts: impl Iterator<Item = &'a Sums> + Clone,
    take: impl Fn(&mut [f64], &[f64]),
) -> Sums {
    let width = measure.width();
    let keys = parts.clone().filter_map(|sums| sums.codes.last()).max().map_or(0, |&last| last + 1);
    let mut whole = Sums {
        codes: (0..keys).collect::<Vec<Code>>(),
        cells: vec![0.0; keys as usize * width],
        total: vec![0.0; width],
    };
    for sums in parts {
        sums.iter(measure).for_each(|(code, cell)| take(&mut whole.cells[code as usize * width..][..width], cell));
        take(&mut whole.total, &sums.total);
    }
    whole
}
