//! The order of categories.

use super::meaning::Meaning;

/// Where a category comes among others of its kind.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    /// The nearest float, and then the integer that tells apart those which share it.
    Number(f64, i128),
    Instant(i128),
    /// Such as `NA`, which comes last as missing does.
    Missing,
}

impl Rank {
    fn of(key: &str) -> Option<Self> {
        Some(match Meaning::of(key) {
            Some(Meaning::Missing) => Self::Missing,
            Some(Meaning::Instant(nanoseconds)) => Self::Instant(nanoseconds),
            Some(Meaning::Integer(integer)) => Self::Number(integer as f64, integer),
            _ => Self::Number(fast_float2::parse::<f64, _>(key).ok().filter(|x| x.is_finite())?, 0),
        })
    }
}

/// Sorts `items` by their categories: by value if all are numbers or all are instants, otherwise by bytes.
pub fn sort_categories<'a, T: Copy>(items: &mut [T], key: impl Fn(&T) -> &'a str) {
    let ranked: Option<Vec<(Rank, T)>> = items.iter().map(|item| Some((Rank::of(key(item))?, *item))).collect();
    let is_one_kind = |ranked: &Vec<(Rank, T)>| {
        ranked.iter().any(|(rank, _)| matches!(rank, Rank::Number(..)))
            != ranked.iter().any(|(rank, _)| matches!(rank, Rank::Instant(_)))
    };
    let Some(mut ranked) = ranked.filter(is_one_kind) else { return items.sort_unstable_by_key(|item| key(item)) };
    ranked.sort_unstable_by(|a, b| {
        a.0.partial_cmp(&b.0).expect("ranks are finite").then_with(|| key(&a.1).cmp(key(&b.1)))
    });
    items.iter_mut().zip(ranked).for_each(|(item, (_, next))| *item = next);
}
