//! Goes through the columns that a plan reads.

use super::categories::categories;
use super::column::ColumnDrift;
use super::numbers::numbers;
use super::traits::{texts, times};
use crate::frame::ValueType;
use crate::stats::{Bin, CategoryProfile, Distribution, Outcome, TargetProfile, TargetType};
use crate::transform::Plan;

/// Compares `split`, which has at least one row, with the training rows of `plan`: each input
/// column, and the target if the split has labels. Worst first.
pub fn drift(plan: &Plan, split: &Distribution) -> Vec<ColumnDrift> {
    let fit = plan.fit();
    let training = plan.fit().training();
    let sizes = Bin(training.rows, split.rows);
    let live = |kind| fit.inputs(kind).filter(move |&(at, _)| plan.requires(kind, at));
    let mut columns: Vec<_> = live(ValueType::Number)
        .map(|(at, name)| numbers(name, sizes, &training.numbers[at], &split.numbers[at]))
        .collect();
    for (at, name, dictionary) in fit.category_inputs().filter(|&(at, ..)| plan.requires(ValueType::Category, at)) {
        let column: &CategoryProfile = &split.categories[at];
        columns.push(categories(name, &training.categories[at].counts, &column.counts, |code| {
            column.key(code, dictionary).to_owned()
        }));
    }
    let texts = live(ValueType::Text).map(|(at, name)| texts(name, sizes, &training.texts[at], &split.texts[at]));
    let times = live(ValueType::Time).map(|(at, name)| times(name, sizes, &training.times[at], &split.times[at]));
    // A column that is also read in another way has one line, with the worse figure.
    for column in times.chain(texts) {
        match columns.iter_mut().find(|other| other.column == column.column) {
            Some(other) => other.divergence = other.divergence.or_worse(column.divergence),
            None => columns.push(column),
        }
    }
    if let (Some(name), Some(outcome), Some(before), Some(after)) =
        (fit.spec.target_column(), fit.outcome(), &training.target, &split.target)
    {
        columns.extend(target(name, outcome, before, after));
    }
    columns.sort_by(|ColumnDrift { divergence: a, .. }, ColumnDrift { divergence: b, .. }| {
        b.psi.total_cmp(&a.psi).then(b.raw_psi.total_cmp(&a.raw_psi))
    });
    columns
}

fn target(name: &str, outcome: &Outcome, training: &TargetProfile, split: &TargetProfile) -> Option<ColumnDrift> {
    let sizes = Bin(training.rows(), split.rows());
    let column = match (training, split) {
        (TargetProfile::Numbers(before), TargetProfile::Numbers(after)) => numbers(name, sizes, before, after),
        (TargetProfile::Classes(before), TargetProfile::Classes(after)) => {
            let means = (outcome.kind == TargetType::Binary).then(|| Bin(before.of(1), after.of(1)).shares(sizes));
            let mean_shift =
                means.map(|(from, to)| (to - from) / (from * (1.0 - from)).sqrt()).filter(|shift| shift.is_finite());
            let classes = categories(name, before, after, |label| outcome.label_name(label as usize).to_owned());
            ColumnDrift { missing: (0.0, 0.0), unseen: None, means, mean_shift, ..classes }
        }
        _ => return None,
    };
    Some(ColumnDrift { is_target: true, ..column })
}
