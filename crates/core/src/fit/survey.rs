//! What reading the rows teaches, which the partitions of a distributed fit agree on in its first round.

use arrow_array::LargeStringArray;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::folds::FoldCensus;
use super::labels::LabelReader;
use crate::error::{Error, Reason, Result, first_error};
use crate::frame::{Code, Dictionary, Missing};
use crate::spec::Spec;
use crate::stats::PeriodCensus;

/// The count of some rows, and the categories, classes and folds that they have.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Survey {
    pub rows: usize,
    pub dictionaries: Vec<Dictionary>,
    /// For each text input, whether it has a number with a leading zero.
    pub leading_zeros: Vec<bool>,
    pub classes: Dictionary,
    pub folds: FoldCensus,
    pub periods: PeriodCensus,
    /// Whether any row has a weight above zero, or rows have no weights.
    pub has_weight: bool,
}

/// The first round of a distributed fit, in which each partition has numbered things its own way.
#[derive(Debug)]
pub(super) struct Unsettled {
    /// For each category input and each part being merged, what the part's codes are here.
    pub recodings: Vec<Vec<Vec<Code>>>,
    /// Whether labels are numbered too, or it is not yet known where they end, so that what reads them must wait a round.
    pub has_numbered_labels: bool,
    /// The same for folds.
    pub has_numbered_folds: bool,
}

impl Survey {
    /// Its key in an exchange.
    pub const KEY: &str = "survey";

    /// Takes in the survey of other rows, and gives what each of their dictionaries' codes are here.
    /// Their classes are checked as if those rows came next.
    pub fn merge(&mut self, other: Self, spec: &Spec) -> Result<Vec<Vec<Code>>> {
        self.rows += other.rows;
        self.leading_zeros.iter_mut().zip(other.leading_zeros).for_each(|(ours, theirs)| *ours |= theirs);
        self.has_weight |= other.has_weight;
        if let Some(target) = &spec.target {
            let mut reader = LabelReader::resume(target, std::mem::take(&mut self.classes));
            reader
                .read(&LargeStringArray::from_iter_values(other.classes.keys().skip(1)), &Missing::default())
                .map_err(Error::without_row)?;
            self.classes = reader.classes().clone();
        }
        self.periods.merge(&other.periods);
        self.folds.merge(&other.folds)?;
        let pairs = self.dictionaries.par_iter_mut().zip(&other.dictionaries);
        first_error(pairs.map(|(ours, theirs)| ours.absorb(theirs)).collect())
    }

    /// Refuses rows that nothing could be fitted to.
    pub fn check(&self, needs_folds: bool) -> Result<()> {
        if self.rows == 0 {
            Err(Reason::CannotFit.because("there are no rows to fit").remedy("Send at least one row"))
        } else if needs_folds && self.folds.extent() < 2 {
            Err(Reason::CannotFit
                .because("all the rows fall in one fold, and at least two are needed")
                .remedy("Fit on more rows or groups, or check [folds]"))
        } else if !self.has_weight {
            Err(Reason::CannotFit.because("every row's weight is 0").remedy("Check `target.weight`"))
        } else {
            Ok(())
        }
    }

    /// How many categories, classes and folds it knows. A later round must not add to them.
    pub fn extent(&self) -> usize {
        self.dictionaries.iter().chain([&self.classes]).map(Dictionary::size).sum::<usize>() + self.folds.extent()
    }
}

/// The error for rows that are not those of an earlier round.
pub(super) fn changed_rows() -> Error {
    Reason::InvalidData
        .because("the rows changed between two passes of the fit")
        .remedy("Checkpoint a frame that is sampled, random or still being written, and drop any column such as current_timestamp()")
}
