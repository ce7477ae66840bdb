//! Finds columns that are one under two names.

use hashbrown::HashMap;

use crate::frame::Code;
use crate::starter::columns::{Field, Role};
use crate::starter::quoting::quote;
use crate::stats::Moments;

/// Numbers that differ by less than this many standard deviations, in every row, are the same but
/// for their unit and rounding.
const CLOSE: f64 = 0.01;
/// In fewer rows than this, columns agree by chance.
const FEWEST_ROWS: usize = 20;

/// Leaves out all but one of each set of twins.
pub fn leave_out_twins(fields: &mut [Field]) {
    for (twin, kept, how) in renamings(fields).into_iter().chain(rescalings(fields)) {
        if fields[kept].is_used() {
            let objection = format!("it is {} {how}", quote(&fields[kept].name));
            fields[twin].object(objection);
        }
    }
}

type Twin = (usize, usize, &'static str);

/// Columns that part the rows alike. Words are kept before numbers, and long words before short.
fn renamings(fields: &[Field]) -> Vec<Twin> {
    let mut places: Vec<usize> = (0..fields.len()).filter(|&at| is_telling(&fields[at])).collect();
    let length =
        |field: &Field| if field.is_code || !field.numbers.is_empty() { 0 } else { field.dictionary.stored_bytes() };
    places.sort_by_key(|&at| (fields[at].times.is_empty(), std::cmp::Reverse(length(&fields[at]))));
    let mut alike: HashMap<&[Code], Vec<usize>> = HashMap::new();
    let mut twins = Vec::new();
    for at in places {
        let field = &fields[at];
        let others = alike.entry(&field.codes).or_default();
        let is_same = |other: &Field| {
            other.times == field.times && (!field.times.is_empty() || other.texts.iter().eq(field.texts.iter()))
        };
        // Two columns in which no value recurs part the rows alike whatever they hold.
        let recurs = 2 * field.distinct() <= field.codes.len();
        let has_no_order = |field: &Field| field.role == Role::Category;
        let twin = others.iter().take(100).find_map(|&other| match &fields[other] {
            kept if is_same(kept) => Some((at, other, "again")),
            kept if recurs
                && has_no_order(kept)
                && (has_no_order(field) || field.has_few)
                && field.times.is_empty() =>
            {
                Some((at, other, "under other names"))
            }
            _ => None,
        });
        match twin {
            Some(twin) => twins.push(twin),
            None => others.push(at),
        }
    }
    twins
}

/// Numbers of which one is a multiple of the other, plus a constant.
fn rescalings(fields: &[Field]) -> Vec<Twin> {
    let mut kept: Vec<(usize, Vec<f64>)> = Vec::new();
    let mut twins = Vec::new();
    for (at, field) in fields.iter().enumerate().filter(|(_, field)| is_telling(field) && !field.numbers.is_empty()) {
        let Moments { mean, deviation, .. } = Moments::of(&field.numbers);
        let scores: Vec<f64> = field.numbers.iter().map(|x| (x - mean) / deviation).collect();
        let agree = |other: &[f64], sign: f64| {
            scores.iter().zip(other).all(|(a, b)| (a - sign * b).abs() < CLOSE || (a.is_nan() && b.is_nan()))
        };
        match kept.iter().find(|(_, other)| agree(other, 1.0) || agree(other, -1.0)) {
            _ if deviation == 0.0 => {}
            Some(&(other, _)) => twins.push((at, other, "in another unit")),
            None => kept.push((at, scores)),
        }
    }
    twins
}

/// Whether the sample varies enough in it for agreement to mean something.
fn is_telling(field: &Field) -> bool {
    let mut counts = vec![0; field.dictionary.size()];
    field.codes.iter().for_each(|&code| counts[code as usize] += 1);
    let commonest = counts.into_iter().max().unwrap_or(0);
    field.is_used() && field.codes.len() >= FEWEST_ROWS && field.codes.len() - commonest >= 5
}
