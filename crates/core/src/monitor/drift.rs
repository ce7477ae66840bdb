//! Compares a split with training, column by column.

use crate::frame::{Code, MISSING, ValueType};
use crate::stats::{
    Bin, CategoryProfile, Comparison, Counts, Distribution, Divergence, NumberProfile, Outcome, TargetProfile,
    TargetType,
};
use crate::transform::Plan;

/// How many of a column's categories are reported as having moved most.
const MOVES: usize = 5;

/// How far one column is from training. Rates are shares of the rows.
#[derive(Debug, Clone)]
pub struct ColumnDrift {
    /// The column's name.
    pub column: String,
    /// How it is read.
    pub kind: ValueType,
    /// Whether it is the target.
    pub is_target: bool,
    /// The distance between its distributions.
    pub divergence: Divergence,
    /// Missing in training, and in the split.
    pub missing: (f64, f64),
    /// The mean in training, and in the split.
    pub means: Option<(f64, f64)>,
    /// The difference of the means, in training standard deviations.
    pub mean_shift: Option<f64>,
    /// Outside the training range.
    pub outside: Option<f64>,
    /// Unseen in fresh rows like those of training, as estimated from the categories seen just
    /// once, and unseen in the split.
    pub unseen: Option<(f64, f64)>,
    /// The categories whose share changed most.
    pub moves: Vec<CategoryMove>,
}

/// One category's share of the rows.
#[derive(Debug, Clone)]
pub struct CategoryMove {
    /// The category; blank for missing.
    pub category: String,
    /// Its rows in training, and in the split.
    pub rows: Bin,
    /// Its share in training, and in the split.
    pub shares: (f64, f64),
}

/// Compares `split`, which has at least one row, with the training rows of `plan`: each input
/// column, and the target if the split has labels. Worst first.
pub fn drift(plan: &Plan, split: &Distribution) -> Vec<ColumnDrift> {
    let fit = plan.fit();
    let training = plan.fit().training();
    let sizes = Bin(training.rows, split.rows);
    let live_numbers = fit.number_inputs().filter(|&(at, _)| plan.requires(ValueType::Number, at));
    let mut columns: Vec<_> =
        live_numbers.map(|(at, name)| numbers(name, sizes, &training.numbers[at], &split.numbers[at])).collect();
    for (at, name, dictionary) in fit.category_inputs().filter(|&(at, ..)| plan.requires(ValueType::Category, at)) {
        let column: &CategoryProfile = &split.categories[at];
        columns.push(categories(name, &training.categories[at].counts, &column.counts, |code| {
            column.key(code, dictionary).to_owned()
        }));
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

fn shares(bin: Bin, sizes: Bin) -> (f64, f64) {
    (bin.0 as f64 / sizes.0 as f64, bin.1 as f64 / sizes.1 as f64)
}

fn numbers(name: &str, sizes: Bin, training: &NumberProfile, split: &NumberProfile) -> ColumnDrift {
    let before = training.moments;
    let after = split.moments;
    let missing = Bin(sizes.0 - before.count, sizes.1 - after.count);
    let mut comparison = Comparison::new(sizes);
    comparison.push(missing);
    comparison.push_ordered(training.histogram.counts().iter().zip(split.histogram.counts()).map(|(&a, &b)| Bin(a, b)));
    let means = (before.count > 0 && after.count > 0).then_some((before.mean, after.mean));
    ColumnDrift {
        column: name.to_owned(),
        kind: ValueType::Number,
        is_target: false,
        divergence: comparison.divergence(),
        missing: shares(missing, sizes),
        means,
        mean_shift: means.filter(|_| !before.is_constant()).map(|(from, to)| (to - from) / before.deviation),
        outside: Some(split.histogram.outside() as f64 / sizes.1 as f64),
        unseen: None,
        moves: Vec::new(),
    }
}

/// Large categories are bins of their own. The rest are `rare` if training had them and `new` if
/// not. Training has no new rows, so each of its rows is judged against the others alone: a
/// category seen once counts as new. That is Good and Turing's estimate of how many rows of a
/// fresh sample would be unseen, and it keeps a long tail from looking like drift.
fn categories(name: &str, training: &Counts, split: &Counts, key: impl Fn(Code) -> String) -> ColumnDrift {
    let sizes = Bin(training.total(), split.total());
    let mut comparison = Comparison::new(sizes);
    let mut rare = Bin::default();
    let mut new = Bin(0, split.beyond);
    let mut unseen = Bin(0, split.beyond);
    let mut moves: Vec<(f64, Code)> = Vec::new();
    for code in 0..training.by_code.len().max(split.by_code.len()) as Code {
        let bin = Bin(training.of(code), split.of(code));
        let novel = Bin(u64::from(bin.0 == 1), if bin.0 == 0 { bin.1 } else { 0 });
        unseen += novel;
        if comparison.is_large(bin) {
            comparison.push(bin);
        } else {
            new += novel;
            rare += Bin(bin.0 - novel.0, bin.1 - novel.1);
        }
        let (from, to) = shares(bin, sizes);
        let change = (to - from).abs();
        if change > moves.get(MOVES - 1).map_or(0.0, |least| least.0) {
            moves.insert(moves.partition_point(|larger| larger.0 >= change), (change, code));
            moves.truncate(MOVES);
        }
    }
    comparison.push(rare);
    comparison.push(new);
    let describe = |(_, code): (f64, Code)| {
        let rows = Bin(training.of(code), split.of(code));
        CategoryMove { category: key(code), rows, shares: shares(rows, sizes) }
    };
    ColumnDrift {
        column: name.to_owned(),
        kind: ValueType::Category,
        is_target: false,
        divergence: comparison.divergence(),
        missing: shares(Bin(training.of(MISSING), split.of(MISSING)), sizes),
        means: None,
        mean_shift: None,
        outside: None,
        unseen: Some(shares(unseen, sizes)),
        moves: moves.into_iter().map(describe).collect(),
    }
}

fn target(name: &str, outcome: &Outcome, training: &TargetProfile, split: &TargetProfile) -> Option<ColumnDrift> {
    let sizes = Bin(training.rows(), split.rows());
    let column = match (training, split) {
        (TargetProfile::Numbers(before), TargetProfile::Numbers(after)) => numbers(name, sizes, before, after),
        (TargetProfile::Classes(before), TargetProfile::Classes(after)) => {
            let means = (outcome.kind == TargetType::Binary).then(|| shares(Bin(before.of(1), after.of(1)), sizes));
            let mean_shift =
                means.map(|(from, to)| (to - from) / (from * (1.0 - from)).sqrt()).filter(|shift| shift.is_finite());
            let classes = categories(name, before, after, |label| outcome.label_name(label as usize).to_owned());
            ColumnDrift { missing: (0.0, 0.0), unseen: None, means, mean_shift, ..classes }
        }
        _ => return None,
    };
    Some(ColumnDrift { is_target: true, ..column })
}
