//! Follows the labels and the folds through the steps, so that what they touch is not misread.

use crate::steps::{Needs, Signature};

/// What lies behind a variable's values.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Ancestry {
    /// An out-of-fold step.
    pub out_of_fold: bool,
    /// The labels.
    pub labels: bool,
    /// A window, or any other step whose training values are not those that serving would give.
    pub is_unrepeatable: bool,
    /// The labels or an out-of-fold step, with no `bins` since. Serving then gives numbers that training never had, so
    /// as categories they would all be unseen.
    pub is_ungrouped: bool,
}

impl Ancestry {
    pub fn join(self, other: Self) -> Self {
        Self {
            out_of_fold: self.out_of_fold || other.out_of_fold,
            labels: self.labels || other.labels,
            is_unrepeatable: self.is_unrepeatable || other.is_unrepeatable,
            is_ungrouped: self.is_ungrouped || other.is_ungrouped,
        }
    }

    /// That of what a node writes, if this is that of what it reads.
    pub fn through(self, signature: &Signature, needs: &Needs) -> Self {
        let labels = encodes_labels(signature, needs);
        let joined = self.join(Self {
            out_of_fold: needs.out_of_fold,
            labels,
            is_unrepeatable: labels || needs.out_of_fold || needs.lookback.is_some(),
            is_ungrouped: labels || needs.out_of_fold,
        });
        Self { is_ungrouped: joined.is_ungrouped && !signature.groups, ..joined }
    }
}

/// A step that reads labels and works in place only selects features, and changes no value.
pub(super) fn encodes_labels(signature: &Signature, needs: &Needs) -> bool {
    needs.labels && !signature.form.is_in_place()
}
