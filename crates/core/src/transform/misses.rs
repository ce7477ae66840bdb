//! Counts the cells of a batch that were not training categories as they came.

use std::sync::{Arc, OnceLock};

use super::batch::ReadBatch;
use super::fit::Fit;
use super::graph::ValueId;
use crate::frame::{Code, Coder, MISSING, UNSEEN, ValueType};
use crate::stats::Counts;
use crate::steps::windows::History;

/// The most often that rows like those of training are called unexpected.
const FALSE_ALARMS: f64 = 0.001;
/// How much of the way from the expected share to all the rows is far over it.
const FAR: f64 = 0.25;

/// The cells that missed, by column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Misses {
    /// Each column that had categories unseen in training.
    pub unseen: Vec<UnseenCount>,
    /// Each column that had other spellings of training categories, and how many rows had one.
    pub respelled: Vec<(String, u64)>,
}

/// The unseen categories in one column.
#[derive(Debug, Clone, PartialEq)]
pub struct UnseenCount {
    /// The column.
    pub column: String,
    /// How many rows had one.
    pub rows: u64,
    /// Whether their share is far over what training leads one to expect.
    pub is_unexpected: bool,
}

/// Counts the misses of one fit's batches.
#[derive(Debug)]
pub(super) struct MissCounter {
    /// For each category input, the share of rows that should be unseen, once a batch has needed it.
    expected: Vec<OnceLock<f64>>,
    /// For each, whether any step does more than copy it. What is only copied is counted in the copy.
    is_counted: Vec<bool>,
}

impl MissCounter {
    pub fn new(fit: &Fit) -> Self {
        let mut is_counted = vec![false; fit.dictionaries.len()];
        for node in fit.graph.nodes.iter().filter(|node| !node.state.copies_categories()) {
            for read in &node.reads {
                if let ValueId::Input(ValueType::Category, at) = *read {
                    is_counted[at] = true;
                }
            }
        }
        Self { expected: vec![OnceLock::new(); is_counted.len()], is_counted }
    }

    pub fn count<C: Coder>(&self, fit: &Fit, read: &ReadBatch<'_, C>) -> Misses {
        let inputs = &fit.graph.inputs[ValueType::Category];
        let count_unseen = |at: usize| {
            let training = &fit.training.categories[at].counts;
            // Missing is one more category, so it too is unseen if training and updates had none.
            let was_brought =
                |history: &Arc<History>| read.inputs.codes[at].contains(&MISSING) && history.has_missing(at);
            let also =
                if training.of(MISSING) > 0 || fit.history().is_some_and(was_brought) { UNSEEN } else { MISSING };
            let codes = || read.inputs.codes[at].iter();
            let mut rows = codes().filter(|&&code| code == UNSEEN || code == also).count();
            // A key that an update has brought is not unseen.
            if let Some((newcomers, history)) = read.coders[at].newcomers().zip(fit.history()) {
                let are_new: Vec<bool> = newcomers.keys().map(|key| !history.has(at, key)).collect();
                let places = codes().filter_map(|code| code.checked_sub(fit.dictionaries[at].size() as Code));
                rows += places.filter(|&place| are_new[place as usize]).count();
            }
            (rows > 0).then(|| {
                let expected = *self.expected[at].get_or_init(|| expected_share(training));
                let is_unexpected = is_far_over(expected, rows, read.inputs.rows);
                UnseenCount { column: inputs[at].name.clone(), rows: rows as u64, is_unexpected }
            })
        };
        Misses {
            unseen: (0..inputs.len()).filter(|&at| self.is_counted[at]).filter_map(count_unseen).collect(),
            respelled: read.respelled.iter().map(|&(at, rows)| (inputs[at].name.clone(), rows as u64)).collect(),
        }
    }
}

/// Good and Turing's estimate, which is the share of categories seen once. Half a row more keeps it above 0.
fn expected_share(training: &Counts) -> f64 {
    let seen_once = training.by_code.iter().filter(|&&rows| rows == 1).count();
    (seen_once as f64 + 0.5) / (training.total() as f64 + 1.0)
}

/// Whether `unseen` of so many `rows` is both far over the `expected` share and, by Chernoff's bound, no accident.
/// One row is never enough.
fn is_far_over(expected: f64, unseen: usize, rows: usize) -> bool {
    let share = unseen as f64 / rows as f64;
    let term = |found: f64, expected: f64| if found > 0.0 { found * libm::log(found / expected) } else { 0.0 };
    let surprise = || rows as f64 * (term(share, expected) + term(1.0 - share, 1.0 - expected));
    unseen > 1 && share - expected > FAR * (1.0 - expected) && surprise() > -libm::log(FALSE_ALARMS)
}
