//! Judges each column alone against the labels.

use rayon::prelude::*;

use super::leaks::leave_out_parts;
use crate::starter::columns::{FEW, Field, Role};
use crate::starter::holdout::{Holdout, Key};

/// Numbers are judged by how well this many quantile bins of them predict.
const BINS: usize = 32;
/// A column that alone explains this share of the target is remarked on.
const SUSPECT: f64 = 0.9;

/// The share of the target's variance that a column explains alone, out of fold.
pub type Strength = f64;

/// Reads as codes the whole numbers that predict only as such, and leaves out what gives the target
/// away. Gives each field's strength.
pub fn screen(fields: &mut [Field], holdout: &Holdout) -> Vec<Strength> {
    if !holdout.has_classes() {
        leave_out_parts(fields, holdout.labels());
    }
    fields.par_iter_mut().map(|field| screen_one(field, holdout)).collect()
}

fn screen_one(field: &mut Field, holdout: &Holdout) -> Strength {
    let as_categories = |field: &Field| holdout.explained_by(&holdout.encode(&Key::of(field.codes.iter())));
    let strength = match field.role {
        _ if !field.is_used() => return 0.0,
        Role::Category => as_categories(field),
        Role::Number | Role::Amount(_) if field.distinct() <= BINS => as_categories(field),
        Role::Number | Role::Amount(_) => {
            let in_order = holdout.explained_by_bins(&field.numbers, BINS);
            let unordered = if field.could_be_codes() { as_categories(field) } else { 0.0 };
            let noise = 30.0 / holdout.learned() as f64;
            // An id may predict nothing over the whole time, and much by its recent rows.
            let could_be_key = holdout.has_windows && field.distinct() > 20 * FEW;
            if field.could_be_codes()
                && (unordered > 2.0 * in_order.max(0.0) + noise
                    || (in_order < noise && (could_be_key || is_lumpy(field))))
            {
                field.read_as_codes();
            }
            if field.is_code { unordered } else { in_order }
        }
        Role::Text | Role::Time(_) | Role::Unusable => 0.0,
    };
    let alone = format!("alone it explains {:.0}% of", 100.0 * strength);
    if strength >= if holdout.has_classes() { 0.95 } else { 0.98 } {
        field.object(format!("it gives the target away: {alone} it"));
    } else if strength >= SUSPECT {
        field.note += &format!("; {alone} the target, so check that it is known in time");
    }
    strength
}

/// Whether many large and irregular values recur, and the numbers next to them do not. Amounts
/// thin out evenly, or gather on round numbers.
fn is_lumpy(field: &Field) -> bool {
    let mut counts: hashbrown::HashMap<i64, usize> = hashbrown::HashMap::new();
    field.numbers.iter().filter(|x| !x.is_nan()).for_each(|&x| *counts.entry(x as i64).or_default() += 1);
    let count = |value: i64| counts.get(&value).copied().unwrap_or(0);
    let is_lump = |(&value, &rows): (&i64, &usize)| {
        let is_irregular = value >= 1000 && value % 5 != 0 && value % 10 != 9;
        is_irregular && rows >= 8 && rows > 4 * count(value - 1).max(count(value.saturating_add(1)))
    };
    let lumps: Vec<usize> = counts.iter().filter(|&entry| is_lump(entry)).map(|(_, &rows)| rows).collect();
    lumps.len() > 2 * FEW && 10 * lumps.iter().sum::<usize>() >= field.numbers.len()
}
