//! Finds rows that are copies of each other, as oversampling and careless joins leave them.
//!
//! A copy in another fold would tell a row its own label. But rows can also be alike by chance, and
//! keeping those together would hide from the encoders just what they should learn.

use super::key::number;
use crate::frame::Code;
use crate::starter::columns::{Field, Labels};

/// Fewer groups of copies than this prove nothing.
const FEWEST_GROUPS: usize = 10;

/// Rows that must share a fold.
#[derive(Debug)]
pub struct Copies {
    /// The columns in which they agree.
    pub columns: Vec<String>,
    /// The share of the sampled rows that repeat another.
    pub share: f64,
    pub(super) groups: Vec<Code>,
}

impl Copies {
    /// Those among rows that are this `share_sampled` of their file, if there are enough to matter.
    pub(super) fn find(fields: &[Field], labels: &Labels, share_sampled: f64) -> Option<Self> {
        let fields: Vec<&Field> = fields.iter().filter(|field| field.is_used() && field.is_nameable).collect();
        let rows = labels.values.len();
        let refine = |groups: Vec<Code>, field: &&Field| number(groups.iter().zip(&field.codes)).0;
        let groups = fields.iter().fold(vec![0; rows], refine);
        let (copies, distinct) = number(groups.iter().zip(labels.values.iter().map(|y| y.to_bits())));
        let share = 1.0 - distinct as f64 / rows as f64;
        let repeated = sizes(&copies).into_iter().filter(|&size| size > 1).count();
        if share < 0.02 * share_sampled || repeated < FEWEST_GROUPS || sizes(&groups).len() < 5 * FEWEST_GROUPS {
            return None;
        }

        // Copies agree in their labels too, and are far more than independent columns would give.
        let by_chance: f64 = fields.iter().map(|field| likeness(&field.codes)).product();
        let labels_by_chance = likeness(&number(labels.values.iter().map(|y| y.to_bits())).0);
        let disagreement = 1.0 - likeness(&copies) / likeness(&groups);
        let are_beyond_chance = disagreement <= 0.1 * (1.0 - labels_by_chance) && likeness(&groups) > 5.0 * by_chance;
        let columns = fields.iter().map(|field| field.name.clone()).collect();
        (are_beyond_chance || are_multiplied(&copies, labels)).then_some(Self { columns, share, groups })
    }
}

/// How many rows have each code.
fn sizes(codes: &[Code]) -> Vec<usize> {
    let mut sizes = vec![0; codes.iter().max().map_or(0, |&last| last as usize + 1)];
    codes.iter().for_each(|&code| sizes[code as usize] += 1);
    sizes
}

/// The chance that two different rows have the same code.
fn likeness(codes: &[Code]) -> f64 {
    let pairs = |rows: usize| (rows * rows.saturating_sub(1)) as f64;
    sizes(codes).into_iter().map(pairs).sum::<f64>() / pairs(codes.len())
}

/// Whether the rows of some class, or of all, come only in multiples of one number.
fn are_multiplied(copies: &[Code], labels: &Labels) -> bool {
    let mut classes = vec![0; copies.len()];
    if !labels.classes.is_empty() {
        copies.iter().zip(&labels.values).for_each(|(&copy, &class)| classes[copy as usize] = class as usize);
    }
    let mut by_class = vec![Vec::new(); labels.classes.len().max(1)];
    sizes(copies).into_iter().zip(classes).for_each(|(size, class)| by_class[class].push(size));
    by_class.iter().filter(|sizes| sizes.len() >= 2 * FEWEST_GROUPS).any(|sizes| {
        let least = sizes.iter().copied().min().unwrap_or(1);
        least > 1 && sizes.iter().all(|size| size % least == 0)
    })
}
