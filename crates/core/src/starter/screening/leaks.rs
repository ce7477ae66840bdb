//! Finds numbers that together are the target, as its parts or its factors are.

use crate::frame::{add_scaled, dot};
use crate::starter::columns::Field;
use crate::starter::quoting::quote;

/// Columns that leave less than this share of the target's variance are not predicting it.
const LEFT: f64 = 5e-4;
const MOST_PARTS: usize = 12;

type Scale = fn(f64) -> f64;

/// The scales on which the target and the columns may add up.
const SCALES: [(Scale, Scale); 4] = [(|y| y, |x| x), (libm::log, libm::log), (libm::exp, |x| x), (|y| y, libm::log)];

/// Leaves out each set of `fields` that gives these continuous `labels`.
pub(super) fn leave_out_parts(fields: &mut [Field], labels: &[f64]) {
    for scale in SCALES {
        while let Some(parts) = find_parts(fields, labels, scale) {
            let names: Vec<String> = parts.iter().map(|&at| quote(&fields[at].name)).collect();
            for (place, &at) in parts.iter().enumerate() {
                let others: Vec<&str> =
                    (0..names.len()).filter(|&other| other != place).map(|other| &names[other][..]).collect();
                fields[at].object(match &others[..] {
                    [] => "it gives the target away: it is the target on another scale".to_owned(),
                    _ => format!("it gives the target away: together with {}, it is the target", others.join(", ")),
                });
            }
        }
    }
}

fn find_parts(fields: &[Field], labels: &[f64], (of_label, of_cell): (Scale, Scale)) -> Option<Vec<usize>> {
    let finite = |values: &[f64]| values.iter().filter(|x| x.abs() < 1e100).count();
    let target: Vec<f64> = labels.iter().map(|&y| of_label(y)).collect();
    if 10 * finite(&target) < 9 * labels.len() {
        return None;
    }
    let numbers = fields.iter().enumerate().filter(|(_, field)| field.is_used() && !field.numbers.is_empty());
    let columns: Vec<(usize, Vec<f64>)> =
        numbers.map(|(at, field)| (at, field.numbers.iter().map(|&x| of_cell(x)).collect())).collect();

    // A blank part may stand for 0, or for a value that was lost.
    let is_usual = |values: &&Vec<f64>| 10 * finite(values) >= 8 * labels.len();
    let usual: Vec<&Vec<f64>> = columns.iter().map(|(_, values)| values).filter(is_usual).collect();
    let labelled: Vec<usize> = (0..labels.len()).filter(|&row| target[row].abs() < 1e100).collect();
    let whole: Vec<usize> =
        labelled.iter().copied().filter(|&row| usual.iter().all(|values| values[row].is_finite())).collect();
    let row_sets = [Some(&whole), (whole.len() < labelled.len()).then_some(&labelled)];
    row_sets.into_iter().flatten().find_map(|rows| {
        let target = centred(&target, rows);
        let columns: Vec<(usize, Vec<f64>)> = columns.iter().map(|(at, values)| (*at, centred(values, rows))).collect();
        let mut parts = select(columns.clone(), &target)?;
        // One that was chosen early may have only stood in for those that came later.
        for part in parts.clone() {
            let others = columns.iter().filter(|(at, _)| *at != part && parts.contains(at)).cloned().collect();
            let all = columns.iter().filter(|(at, _)| parts.contains(at)).cloned().collect();
            if left_by(others, &target).1 <= 2.0 * left_by(all, &target).1 + 1e-12 {
                parts.retain(|&at| at != part);
            }
        }
        Some(parts).filter(|parts| !parts.is_empty())
    })
}

fn centred(values: &[f64], rows: &[usize]) -> Vec<f64> {
    let values = rows.iter().map(|&row| if values[row].is_finite() { values[row] } else { 0.0 });
    let mean = values.clone().sum::<f64>() / rows.len() as f64;
    values.map(|x| x - mean).collect()
}

/// Some of `columns` that leave next to nothing of `target`.
fn select(columns: Vec<(usize, Vec<f64>)>, target: &[f64]) -> Option<Vec<usize>> {
    let (chosen, left) = left_by(columns, target);
    (left < LEFT).then_some(chosen)
}

/// Chooses one column after another, each for what it explains beyond those before. Gives them, and
/// the share of the target's variance that they leave.
fn left_by(mut columns: Vec<(usize, Vec<f64>)>, target: &[f64]) -> (Vec<usize>, f64) {
    let total = dot(target, target);
    let mut rest = target.to_vec();
    let mut chosen = Vec::new();
    while chosen.len() < MOST_PARTS.min(target.len() / 10) {
        let gain =
            |values: &[f64]| Some(dot(values, &rest).powi(2) / dot(values, values)).filter(|gain| gain.is_finite());
        let gains = columns.iter().enumerate().filter_map(|(place, (_, values))| Some((place, gain(values)?)));
        let best = gains.max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((place, _)) = best.filter(|&(_, gain)| gain > 0.05 * dot(&rest, &rest) && gain > 1e-12 * total) else {
            break;
        };
        let (at, best) = columns.remove(place);
        let square = dot(&best, &best);
        for values in columns.iter_mut().map(|(_, values)| values).chain([&mut rest]) {
            let share = dot(values, &best) / square;
            add_scaled(values, -share, &best);
        }
        chosen.push(at);
    }
    chosen.sort_unstable();
    (chosen, dot(&rest, &rest) / total)
}
